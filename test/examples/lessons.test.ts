import { describe, expect, test } from 'vitest';
import { explore, MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { LESSONS } from '../../examples/lessons/index.js';
import { contend } from '../../examples/lessons/lock-by-hand/contend.js';
import { herd, line, type HandMadeLock } from '../../examples/lessons/lock-by-hand/locks.js';
import { failureOn, readSeeds, stale } from '../../examples/lessons/seeds.js';
import { launch, outputOf } from './launch.js';

describe.for(Object.entries(LESSONS))('%s', ([name, lesson]) => {
  test('breaks on its seed, for the reason that it gives', async () => {
    const seed = readSeeds()[name];

    expect(await failureOn(lesson, seed), stale(name, seed)).toMatchObject({
      seed,
      cause: { code: 'ERR_ASSERTION' },
    });
  });

  test('has a fix that passes the runs which break the program', async () => {
    const options = { faults: lesson.faults, runs: Math.max(50, readSeeds()[name]) };

    await expect(explore(lesson.broken, options)).rejects.toMatchObject({ cause: { code: 'ERR_ASSERTION' } });
    await expect(explore(lesson.fixed, options)).resolves.toBeUndefined();
  });
});

test.for(Object.entries(LESSONS).filter(([, { faults }]) => faults.length > 0))(
  '%s needs its fault to break',
  async ([, { broken }]) => {
    await expect(explore(broken, { runs: 10 })).resolves.toBeUndefined();
  },
);

test('the example command shows the failure, its trace, and then the fix', async () => {
  const output = await outputOf('run.ts reply-is-lost');

  expect(output).toMatch(
    /cast 3 votes.*setData.*The fix writes a receipt.*The fix passes 200 runs with the same faults: cut/s,
  );
});

test('a reader that stops early causes no error', async () => {
  const pipeline = '"$0" --import tsx examples/run.ts lock-by-hand | true';

  expect(await launch('bash', ['-o', 'pipefail', '-c', pipeline, process.execPath])).toEqual({
    stdout: '',
    stderr: '',
  });
});

describe('the hand-made lock', () => {
  /** The different totals of wake-ups that the runs give. */
  async function wakeUps(lock: HandMadeLock, contenders: number): Promise<number[]> {
    const totals = new Set<number>();
    await explore(
      async (world) => {
        const clients = await Promise.all(Array.from({ length: contenders }, () => world.connect()));
        await clients[0].create('/lock');
        totals.add(await contend(clients, lock, () => {}));
      },
      { runs: 3 },
    );
    return [...totals];
  }

  test.for([6, 12])('wakes a herd of %i n(n-1)/2 times, and a line n-1 times', async (n) => {
    expect(await wakeUps(herd, n)).toEqual([(n * (n - 1)) / 2]);
    expect(await wakeUps(line, n)).toEqual([n - 1]);
  });

  test("has two holders after a waiter's session expires, as the lesson warns", async () => {
    const ensemble = new MemoryEnsemble();
    await using ann = await ensemble.connect();
    await using ben = await ensemble.connect();
    await ann.create('/lock');
    const held = await line(ann, () => {});
    const bens = line(ben, () => {});
    await expect.poll(() => ben.getChildren('/lock')).toHaveLength(2);

    ensemble.expire(ben);
    await ann.delete(held);

    expect(await Promise.all([bens, line(ann, () => {})])).toEqual([
      '/lock/ticket-0000000001',
      '/lock/ticket-0000000002',
    ]);
  });

  test('runs from the example command', async () => {
    const output = await outputOf('run.ts lock-by-hand');

    expect(output.match(/^\w+ holds the lock; wake-ups: \d+$/gm)).toHaveLength(12);
    expect(output).toMatch(
      /With the herd.*wake-ups in all: \d+.*In a line.*wake-ups in all: \d+.*It still lacks/s,
    );
  });
});
