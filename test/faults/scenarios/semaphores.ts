import { expect } from 'vitest';
import { Semaphore, Task, TimeUnit } from 'zookeeper-concurrent';
import { until } from '../../support/world.js';
import { lineAt, untilInLine } from '../../support/waiting.js';
import { Gauge, repeat, started } from '../calls.js';
import { type Scenario } from './stage.js';

const { MINUTES } = TimeUnit;

export const semaphores: Record<string, Scenario> = {
  async 'leased permits, released in part and drained'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 3));
    await a.acquire(3);
    const two = started(b.acquire(2));
    await untilInLine(observer, path, 2);
    await a.release(1);
    await until(async () => (await seen.availablePermits()) === 1);
    expect([await b.getQueueLength(), two.settled]).toEqual([1, false]);
    await a.release(1);
    await two.result;
    expect(await lineAt(observer, path)).toHaveLength(2);
    await a.release(1);
    await b.release(2);
    await untilInLine(observer, path, 0);
    expect(await a.drainPermits()).toBe(3);
    expect(await b.tryAcquire()).toBe(false);
    await a.release(3);
    await a.destroy();
  },

  async 'busy leased permits'({ path, observer, each }) {
    const gauge = new Gauge(observer);
    const all = each((zk) => new Semaphore(zk, path, 3, { fair: true }));
    await repeat(6, (i) => all[i % 3]!.withPermits(1 + (i % 2), () => gauge.use(1 + (i % 2))));
    expect(gauge.peak).toBeLessThanOrEqual(3);
    await until(async () => (await all[2].availablePermits()) === 3);
    await all[2].destroy();
  },

  async 'a resize'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 2));
    await seen.availablePermits();
    const held = await a.acquire(2);
    const waiter = started(b.acquire());
    await untilInLine(observer, path, 2);
    await a.reducePermits(1);
    expect([await seen.availablePermits(), waiter.settled]).toEqual([-1, false]);
    await a.setPermits(4);
    const admitted = await waiter.result;
    expect(await seen.availablePermits()).toBe(1);
    await Promise.all([held.release(), admitted.release()]);
    await seen.destroy();
  },

  async 'ownerless permits that are taken past a waiter'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 2, { leased: false }));
    const task = new Task();
    const waiter = started(task.run(() => b.acquire(3)));
    await untilInLine(observer, `${path}/~waiters-*`, 1);
    await until(async () => (await b.getQueuedThreads()).includes(task));
    expect([await a.tryAcquire(), await a.acquire(), await a.tryAcquire()]).toEqual([true, undefined, false]);
    await a.release(4);
    expect(String(a)).toContain('Permits = 4');
    await waiter.result;
    expect(await seen.availablePermits()).toBe(1);
    await seen.destroy();
  },

  async 'ownerless permits'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 2, { leased: false }));
    await a.acquire();
    const waiter = started(b.acquire(2));
    await untilInLine(observer, `${path}/~waiters-*`, 1);
    await a.release(5);
    await waiter.result;
    await b.withPermits(1, async () => expect(await seen.availablePermits()).toBe(3));
    await a.reducePermits(1);
    await b.setPermits(2);
    expect(await b.tryAcquire(1, MINUTES)).toBe(true);
    expect([await a.drainPermits(), await seen.availablePermits()]).toEqual([3, 0]);
    await a.destroy();
  },
};
