/** The ways to hold a lock while a function runs. */
import { Task } from 'zookeeper-concurrent';

export async function lockAround(lock, fn) {
  const hold = await lock.lock();
  try {
    return await fn(hold);
  } finally {
    await lock.unlock();
  }
}

/** Those that can re-enter. */
export const OWNERS = [
  { how: 'withLock', holding: (lock, fn) => lock.withLock(fn) },
  { how: 'a Task', holding: (lock, fn) => Task.run(() => lockAround(lock, fn)) },
];

export const HOLDS = [...OWNERS, { how: 'an anonymous lock()', holding: lockAround }];
