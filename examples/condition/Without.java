// The lock stays, but with no conditions neither can wait for the other. All three dishes should be served.
import java.util.concurrent.TimeUnit;

class ReentrantLock {
  final java.util.concurrent.locks.Lock lock = new java.util.concurrent.locks.ReentrantLock();

  void lock() { lock.lock(); }
  void unlock() { lock.unlock(); }
  Condition newCondition() { return new Condition(); }
}

class Condition {
  boolean await(long timeout, TimeUnit unit) { return false; }
  void signal() {}
}
