import { expect } from 'vitest';
import { Mutex } from 'zookeeper-concurrent';
import { lineAt, untilInLine } from '../../support/waiting.js';
import { Gauge, repeat, started } from '../calls.js';
import { type Scenario } from './stage.js';

const LOCKS = 6;

/** With this many requests in flight, a client batches what follows. */
const crowd = (zk, path) => repeat(16, () => zk.exists(path));

export const crowds: Record<string, Scenario> = {
  async 'a batch of locks'({ path, observer, each }) {
    const [a] = each((zk) => zk);
    const paths = Array.from({ length: LOCKS }, (_, i) => `${path}/${i}`);
    const before = await repeat(LOCKS, (i) => new Mutex(observer, paths[i]).lock());
    const [, holds] = await Promise.all([
      crowd(a, path),
      repeat(LOCKS, (i) => new Mutex(a, paths[i]).lock()),
      repeat(LOCKS, (i) => untilInLine(observer, paths[i], 2).then(() => before[i].release())),
    ]);
    for (const [i, hold] of holds.entries()) {
      expect(hold.fencingToken).toBeGreaterThan(before[i].fencingToken);
      expect(await lineAt(observer, paths[i])).toHaveLength(1);
    }
    await Promise.all([crowd(a, path), ...holds.map((hold) => hold.release())]);
  },

  async "one client's waiters in a fair line"({ path, observer, each }) {
    const [a, b, gate] = each((zk) => new Mutex(zk, path, { fair: true }));
    const gauge = new Gauge(observer);
    const served: number[] = [];
    const hold = await gate.lock();
    const calls: Promise<unknown>[] = [];
    for (const [i, lock] of [a, a, b, a, b].entries()) {
      calls.push(started(lock.withLock(() => (served.push(i), gauge.use()))).result);
      await untilInLine(observer, path, i + 2);
    }
    expect(served).toEqual([]);
    await Promise.all([hold.release(), ...calls]);
    expect([served, gauge.peak]).toEqual([[0, 1, 2, 3, 4], 1]);
  },
};
