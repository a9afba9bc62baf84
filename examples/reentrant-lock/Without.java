// Nothing keeps the tellers apart, so they write over each other's deposits. The balance should reach 1110.
class ReentrantLock {
  void lock() {}
  void unlock() {}
  boolean isLocked() { return false; }
}
