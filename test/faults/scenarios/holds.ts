import { expect } from 'vitest';
import { Mutex, ReentrantLock, Semaphore, withLocks } from 'zookeeper-concurrent';
import { runtimeOf } from '../../../src/client/runtime.js';
import { evict } from '../../../src/cli/eviction.js';
import { aborted, hang } from '../../contract/scoped.js';
import { track, untilInLine } from '../../support/waiting.js';
import { until } from '../../support/world.js';
import { Gauge, repeat } from '../calls.js';
import type { Scenario } from './stage.js';

export const holds: Record<string, Scenario> = {
  async 'several locks'({ path, observer, each }) {
    const gauge = new Gauge(observer);
    const all = each((zk) => [new Mutex(zk, `${path}/x`), new ReentrantLock(zk, `${path}/y`)]);
    await repeat(2, (i) => withLocks(i ? all[i]! : all[i]!.toReversed(), () => gauge.use()));
    expect(gauge.peak).toBe(1);
  },

  async 'a maxHold, and a timeout that names the holder'({ path, each }) {
    const [a, b] = each((zk) => new Semaphore(zk, path, 1));
    const hold = (await a.tryHold({ label: 'first' }))!;
    const { code, holders, cause } = await track(b.withPermits(1, hang, { timeout: 20 })).outcome;
    expect([code, holders.map(({ label }) => label)]).toEqual(['TIMEOUT', cause ? [] : ['first']]);
    await hold.release();
    const job = a.withPermits(1, ({ signal }) => aborted(signal).then(() => 'late'), { maxHold: 5 });
    await expect(job).rejects.toMatchObject({ code: 'HOLD_LOST', result: 'late' });
    expect(await b.withPermits(1, () => 'next')).toBe('next');
  },

  async 'a long hold that is evicted'({ path, observer, each }) {
    const [mutex] = each((zk) => new Mutex(zk, path));
    const [, site] = each((zk) => ({ runtime: runtimeOf(zk), path }));
    let isRunning = false;
    const job = track(mutex.withLock(({ signal }) => ((isRunning = true), aborted(signal))));
    await until(() => isRunning);
    expect(await evict(site, { timeoutMs: 20_000 })).toMatchObject({ asked: [{ name: 'a' }], stayed: [] });
    expect((await job.outcome).message).toContain('evicted');
    await untilInLine(observer, path, 0);
  },
};
