import { expect, test } from 'vitest';
import { HoldLostError, Mutex, ReentrantLock, Semaphore, type Client } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test.each<[string, (zk: Client, signal: AbortSignal) => Promise<{ release(): Promise<void> }>]>([
  ['Mutex', (zk, signal) => new Mutex(zk, '/inner').lock({ signal })],
  ['ReentrantLock', (zk, signal) => new ReentrantLock(zk, '/inner').lock({ signal })],
  ['Semaphore', (zk, signal) => new Semaphore(zk, '/inner', 1).acquire(1, { signal })],
])('a call on a %s that notices a lapse, which aborts its own signal, rejects with the loss', (_, take) =>
  Laboratory.run(async (laboratory) => {
    const { zk, machine } = await laboratory.connect();
    const { signal } = await new Mutex(zk, '/outer').lock();
    // The event loop was blocked for a session timeout, and no timer has fired since.
    machine.missedMs -= zk.sessionTimeout;
    expect(signal.aborted).toBe(false);

    await expect(take(zk, signal)).rejects.toThrow(HoldLostError);
    await (await take(zk, new AbortController().signal)).release();
  }),
);
