// Nothing keeps the auditors out during a transfer, so they miss the money on its way. Every total should be 100.
class ReentrantReadWriteLock {
  ReentrantReadWriteLock readLock() { return this; }
  ReentrantReadWriteLock writeLock() { return this; }
  void lock() {}
  void unlock() {}
}
