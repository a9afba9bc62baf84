import { expect, test } from 'vitest';
import { AtomicLong } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test('in an outage each call gives up a session timeout after it began, whichever others it overlaps', () =>
  Laboratory.run(async (lab) => {
    const { zk } = await lab.connect();
    const counter = new AtomicLong(zk, '/counter');
    await counter.set(1);
    lab.ensemble.elect(10 * zk.sessionTimeout);
    const failure = async (delayMs: number) => {
      await lab.sleep(delayMs);
      const sinceMs = lab.nowMs;
      const code = await counter.incrementAndGet().catch((error) => error.code);
      return { code, lateMs: Math.floor((lab.nowMs - sinceMs - zk.sessionTimeout) / 10) * 10 };
    };

    const failures = await Promise.all([100, 100, 20_000, 30_100, 45_000, 70_000].map(failure));

    expect(failures).toEqual(Array(6).fill({ code: 'CONNECTION', lateMs: 0 }));
  }));
