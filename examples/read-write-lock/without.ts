// Nothing keeps the auditors out during a transfer, so they miss the money on its way. Every total should be 100.
export * from 'zookeeper-concurrent';

export class ReentrantReadWriteLock {
  readLock = () => this;
  writeLock = () => this;
  withLock = <T>(fn: () => Promise<T>) => fn();
}
