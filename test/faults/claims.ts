/** Every way of holding something alone, so that a fault can be tried on each. */
import {
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  type AbortOptions,
  type Client,
  type Hold,
} from 'zookeeper-concurrent';

export type Take = (zk: Client, path: string, options?: AbortOptions) => Promise<Hold>;

const lock: Take = (zk, path, options) => new ReentrantLock(zk, path).lock(options);
const fairLock: Take = (zk, path, options) => new ReentrantLock(zk, path, { fair: true }).lock(options);
const read: Take = (zk, path, options) => new ReadWriteLock(zk, path).readLock().lock(options);
const write: Take = (zk, path, options) => new ReadWriteLock(zk, path).writeLock().lock(options);
const permits: Take = (zk, path, options) => new Semaphore(zk, path, 3).acquire(2, options);

/** While `take` holds, `rival` must wait, and the other way round. */
export const CLAIMS = [
  { kind: 'a lock', take: lock, rival: lock },
  { kind: 'a fair lock', take: fairLock, rival: fairLock },
  { kind: 'a read lock', take: read, rival: write },
  { kind: 'a write lock', take: write, rival: read },
  { kind: 'permits', take: permits, rival: permits },
];
