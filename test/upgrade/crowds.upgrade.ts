/** Batched locks and long fair lines exclude the other version's, and the tokens rise across both. */
import { expect, test } from 'vitest';
import { Gauge, repeat } from '../faults/calls.js';
import { inBothOrders } from './releases.js';

inBothOrders((meet) => {
  test.each([
    { what: 'many locks at once', locks: 40, tasks: 1 },
    { what: 'a long fair line', locks: 1, tasks: 20 },
  ])('$what', async ({ locks, tasks }) => {
    const { path, first, second } = await meet();
    await repeat(locks, async (i) => {
      const gauge = new Gauge(first.zk);
      const tokens: bigint[] = [];
      await repeat(2 * tasks, async (task) => {
        const { ReentrantLock, zk } = task % 2 ? second : first;
        const lock = new ReentrantLock(zk, `${path}/${i}`, { fair: true });
        for (let round = 0; round < 5; round++)
          await lock.withLock((hold) => (tokens.push(hold.fencingToken), gauge.use()));
      });
      expect(gauge.peak).toBe(1);
      expect(tokens.filter((token, n) => token > (tokens[n - 1] ?? 0n))).toHaveLength(10 * tasks);
    });
  });
});
