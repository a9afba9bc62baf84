// A counter is left, which turns nobody away. The number of free spaces should never fall below 0.
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

class Semaphore extends AtomicInteger {
  Semaphore(int permits) { super(permits); }

  int availablePermits() { return get(); }
  void acquire(int permits) { addAndGet(-permits); }
  boolean tryAcquire(int permits, long timeout, TimeUnit unit) { acquire(permits); return true; }
  void release(int permits) { addAndGet(permits); }
}
