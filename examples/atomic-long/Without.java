// An increment is a read, a moment's delay and a write, so tills draw the same number. There should be 60 different ones.
import java.util.concurrent.locks.LockSupport;

class AtomicLong {
  volatile long value;

  long get() { return value; }

  long incrementAndGet() {
    long next = value + 1;
    LockSupport.parkNanos(10_000_000);
    return value = next;
  }

  boolean compareAndSet(long expected, long next) {
    if (value != expected) return false;
    value = next;
    return true;
  }
}
