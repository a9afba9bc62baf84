import { figure, progress } from '../report.js';
import { statusField } from '../rig/zookeeper.js';
import { oneTable } from './section.js';

const HEAD = ['Measurement', 'Heap in use after garbage collection'];
const WAITERS = 10_000;
const PATHS = 10_000;
const TIMEOUTS = 1000;
const SLOWEST_CYCLES_PER_SECOND = 1000;

const kilobytes = (bytes: number): string => `${figure(bytes / 1024)} KB`;

export const memory = oneTable('memory', HEAD, async (rig) => {
  const { cycles } = rig.options;
  const rows: string[][] = [];

  /** Each probe has a process of its own, which stays connected until its watches have been counted. */
  async function probe(
    name: string,
    count: number,
    title: string,
    describe: (heaps: number[], watches: string) => string,
  ): Promise<void> {
    progress(`memory: ${title}`);
    const child = rig.startNode('heap-probe', '--expose-gc');
    const command = [name, count, rig.zooKeeper.connectString, await rig.newRoot()];
    const { heaps } = await child.ask<{ heaps: number[] }>(command, count / SLOWEST_CYCLES_PER_SECOND);
    const [watches] = await statusField(rig.zooKeeper, 'mntr', 'zk_watch_count');
    await child.stop();
    rows.push([title, describe(heaps, watches!)]);
  }

  const perWaiter = ([before, during]: number[]): string => {
    const bytes = (during! - before!) / WAITERS;
    return `${kilobytes(bytes)} each`;
  };
  const leftOver = ([before, after]: number[], watches: string): string =>
    `${kilobytes(before!)} before, ${kilobytes(after!)} after; watches left on the server: ${watches}`;

  await probe('waiters', WAITERS, `${figure(WAITERS)} local waiters in \`lock()\``, perWaiter);
  await probe('scopedWaiters', WAITERS, `${figure(WAITERS)} local waiters in \`withLock\``, perWaiter);
  await probe('subscriptions', PATHS, `Subscribing and unsubscribing on ${figure(PATHS)} paths`, leftOver);
  await probe('timeouts', TIMEOUTS, `${figure(TIMEOUTS)} acquires that time out`, leftOver);
  await probe(
    'cycles',
    cycles,
    `${figure(cycles)} lock cycles on new paths in \`MemoryEnsemble\``,
    (heaps) => `After each fifth: ${heaps.map(kilobytes).join(', ')}`,
  );
  return rows;
});
