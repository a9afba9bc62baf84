import { expect, test } from 'vitest';
import { Mutex } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test.each([
  { writers: 1, bytes: 900_000, share: 0.12 },
  { writers: 3, bytes: 900_000, share: 0.33 },
  { writers: 8, bytes: 120_000, share: 0.075 },
  { writers: 16, bytes: 30_000, share: 0.016 },
])('$writers writers of $bytes bytes on a slow link cost no hold', ({ writers, bytes, share }) =>
  Laboratory.run(async (lab) => {
    const { zk } = await lab.connect();
    const data = Buffer.alloc(bytes);
    await zk.create('/large');
    const hold = await new Mutex(zk, '/lock').lock();
    // Each write takes that share of the session timeout.
    lab.bytesPerMs = bytes / (share * zk.sessionTimeout);

    const untilMs = lab.nowMs + 3 * zk.sessionTimeout;
    const write = async () => {
      while (lab.nowMs < untilMs && !hold.signal.aborted) await zk.setData('/large', data);
    };
    await Promise.allSettled(Array.from({ length: writers }, write));

    expect(hold.signal.reason).toBeUndefined();
    expect(lab.nowMs).toBeGreaterThanOrEqual(untilMs);
  }),
);
