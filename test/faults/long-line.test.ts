/** A line that grows by one caller at a time, so that no two of them share a listing. */
import { expect, test } from 'vitest';
import { Mutex } from 'zookeeper-concurrent';
import { survivors } from '../support/garbage-collection.js';
import { useMemoryWorld } from '../support/world.js';

const world = useMemoryWorld();

async function heapBytes(): Promise<number> {
  await survivors([]);
  return process.memoryUsage().heapUsed;
}

test('its waiters do not each keep a copy of all who are ahead', async () => {
  const zk = await world.connect();
  const lock = new Mutex(zk, world.path(), { fair: true });
  const hold = await lock.lock();
  const before = await heapBytes();
  const waiters: Promise<void>[] = [];
  for (let i = 0; i < 1000; i++) {
    waiters.push(lock.withLock(() => undefined));
    await zk.exists('/');
  }
  const bytesEach = ((await heapBytes()) - before) / waiters.length;
  await hold.release();
  await Promise.all(waiters);
  expect(bytesEach).toBeLessThan(30_000);
});
