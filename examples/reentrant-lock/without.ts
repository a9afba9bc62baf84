// Nothing keeps the tellers apart, so they write over each other's deposits. The balance should reach 1110.
export * from 'zookeeper-concurrent';

export class ReentrantLock {
  withLock = <T>(fn: () => Promise<T>) => fn();
  isLocked = async () => false;
}
