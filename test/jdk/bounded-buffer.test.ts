import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { bundled } from '../support/bundled.js';
import { useRealWorld } from '../support/world.js';

const WORKER = bundled('bounded-buffer/worker.ts', import.meta.url);
const ITEMS = 1000;
/** Each role has two processes of two Tasks. */
const PER_TASK = ITEMS / 4;

const world = useRealWorld();
const ascending = (items) => items.toSorted((a, b) => a - b);

test(
  'a bounded buffer moves 1,000 items between processes, none lost or doubled',
  { timeout: 240_000 },
  async () => {
    const zk = await world.connect();
    const path = world.path();
    await zk.create(path, '[]', { parents: true });
    const finished = new AbortController();
    onTestFinished(() => finished.abort());

    // In each role one process is fair and the other is not.
    async function run(role, index) {
      const { connectString } = world.server;
      const firsts = [2 * index * PER_TASK, (2 * index + 1) * PER_TASK];
      const job = JSON.stringify({
        connectString,
        path,
        capacity: 3,
        fair: index === 0,
        role,
        firsts,
        count: PER_TASK,
      });
      const { signal } = finished;
      const { stdout } = await promisify(execFile)(process.execPath, [WORKER, job], {
        signal,
      });
      return JSON.parse(stdout);
    }
    const [producers, consumers] = await Promise.all(
      ['producer', 'consumer'].map((role) => Promise.all([run(role, 0), run(role, 1)])),
    );

    const taken = consumers.flatMap(({ moved }) => moved);
    expect(ascending(taken.flat())).toEqual(Array.from({ length: ITEMS }, (_, item) => item));
    for (const produced of producers.flatMap(({ moved }) => moved)) {
      const shares = taken.map((items) => items.filter((item) => produced.includes(item)));
      expect(shares, "a producer's items arrive in its order").toEqual(shares.map(ascending));
    }
    for (const [one, other] of [producers, consumers]) {
      expect(one.waits + other.waits, 'both conditions were waited on').toBeGreaterThan(0);
    }
    expect((await zk.getData(path))!.data.toString()).toBe('[]');
  },
);
