/** Locks and permits behind one set of names, for the suites about what they have in common. */
import { ReentrantLock, ReentrantReadWriteLock, Semaphore } from 'zookeeper-concurrent';
import { MODES } from '../support/waiting.js';

const fromLock = (lock) => ({
  primitive: lock,
  take: (...args) => lock.lock(...args),
  attempt: (...args) => lock.tryLock(...args),
  tryHold: (...args) => lock.tryHold(...args),
  scoped: (...args) => lock.withLock(...args),
  giveBack: () => lock.unlock(),
});

const fromSemaphore = (semaphore) => ({
  primitive: semaphore,
  take: (...args) => semaphore.acquire(...args),
  attempt: (...args) => semaphore.tryAcquire(...args),
  tryHold: (...args) => semaphore.tryHold(...args),
  scoped: (...args) => semaphore.withPermits(1, ...args),
  giveBack: () => semaphore.release(),
});

const lock = (zk, path, options) => fromLock(new ReentrantLock(zk, path, options));
const writer = (zk, path, options) => fromLock(new ReentrantReadWriteLock(zk, path, options).writeLock());
const reader = (zk, path, options) => fromLock(new ReentrantReadWriteLock(zk, path, options).readLock());
const permit = (zk, path, options) => fromSemaphore(new Semaphore(zk, path, 1, options));

/** `make` gives the thing under test, and `makeRival` one that excludes it. */
export const HOLDABLES = [
  { kind: 'lock', own: lock, rival: lock, exclusive: true },
  { kind: 'write lock', own: writer, rival: reader, exclusive: true },
  { kind: 'read lock', own: reader, rival: writer, exclusive: false },
  { kind: 'semaphore', own: permit, rival: permit, exclusive: true },
].flatMap(({ kind, own, rival, exclusive }) =>
  MODES.map(({ mode, fair }) => ({
    name: `${mode} ${kind}`,
    fair,
    exclusive,
    make: (zk, path) => own(zk, path, { fair }),
    makeRival: (zk, path) => rival(zk, path, { fair }),
  })),
);
