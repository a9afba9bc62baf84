import { afterAll, beforeAll, describe, test } from 'vitest';
import { connect } from 'zookeeper-concurrent';
import { startZooKeeper, type ZooKeeperServer } from 'zookeeper-concurrent/testing';
import { Ensemble } from '../chaos/ensemble.js';
import { outputOf, SLOW } from './launch.js';

/** What one process printed. The order of lines holds only within a process. */
const linesOf = (output: string, name: string) =>
  output.match(new RegExp(`(?<=^${name} +\\| ).*`, 'gm')) ?? [];

describe('whole programs', SLOW, () => {
  let server: ZooKeeperServer;
  beforeAll(async () => void (server = await startZooKeeper()));
  afterAll(() => server.stop());
  const run = (name: string, connectString = server.connectString) =>
    outputOf(`run.ts ${name}`, { ZOOKEEPER_CONNECT: connectString });

  test('gather: a non-member starts when three have come through three servers', async ({ expect }) => {
    await using trio = await Ensemble.start();
    const [first, second, third] = trio.servers.map(({ connectString }) => connectString);

    const starter = linesOf(await run('gather', `${first},${second},${third}`), 'starter');

    expect(starter[0]).toBe('0 of 3 are here');
    expect(starter.slice(-4)).toEqual([
      `ann came through ${first}`,
      `ben came through ${second}`,
      `chloe came through ${third}`,
      'everyone is here: starting',
    ]);
    await using zk = await connect(first!);
    expect(await zk.getChildren('/')).toEqual(['zookeeper']);
  });

  test('task-centre: every job is done although a worker is killed', async ({ expect }) => {
    const output = await run('task-centre');

    const cutShort = linesOf(output, 'worker-1').findLast((line) => line.startsWith('took'))!;
    const others = [...linesOf(output, 'worker-2'), ...linesOf(output, 'worker-3')];
    expect(others).toContain(cutShort.replace('attempt 1', 'attempt 2'));
    expect(others).toContainEqual(expect.stringMatching(/^reports \d+ waiting$/));
    expect(linesOf(output, 'main')).toEqual([
      'kill -9 worker-1',
      '24 jobs done; their results add up to 4900',
      'the others exited with 0 and 0',
    ]);
  });

  test('replicas: one migrates, the cap holds, and SIGTERM cuts off nothing', async ({ expect }) => {
    const output = await run('replicas');

    expect([1, 2, 3].map((i) => linesOf(output, `replica-${i}`).join('; ')).sort()).toEqual([
      'migrating the schema; migrated; stopped cleanly',
      'the schema is up to date; stopped cleanly',
      'the schema is up to date; stopped cleanly',
    ]);
    expect(output).toContain('exit codes 0, 0, 0; 2 of 2 permits are free');
    expect(output).toContain('at most 2 at once, 0 cut off');
  });

  test("fencing: the store refuses a paused holder's late write", async ({ expect }) => {
    const output = await run('fencing');

    expect(linesOf(output, 'ben').at(-1)).toBe('its write was accepted');
    expect(linesOf(output, 'ann').slice(1)).toEqual([
      'freezes',
      'wakes; isValid() is false, but it writes regardless',
      'its write was refused',
      'withLock rejected with HoldLostError',
    ]);
    expect(linesOf(output, 'store').at(-1)).toBe("keeps ben's report");
  });
});
