import { expect } from 'vitest';
import { RateLimiter, TimeUnit } from 'zookeeper-concurrent';
import type { Scenario } from './stage.js';

export const limiter: Record<string, Scenario> = {
  /** Nothing drains meanwhile, so each permit must count exactly once. */
  async 'a rate limiter'({ path, each }) {
    const [a, b, seen] = each((zk) => new RateLimiter(zk, path, 0.001, { burst: 5 }));
    expect(await Promise.all([a.acquire(2), b.tryAcquire()])).toEqual([0, true]);
    expect([await b.tryAcquire(3), await b.tryAcquire(2), await seen.tryAcquire()]).toEqual([
      false,
      true,
      false,
    ]);
    await a.setRate(100);
    expect([await b.tryAcquire(6, 1, TimeUnit.MINUTES), await seen.getRate()]).toEqual([true, 100]);
    await a.destroy();
  },
};
