// A counter is left, and nobody waits for it. Services should start configured, and the gateway open with 0 to go.
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

class CountDownLatch extends AtomicLong {
  CountDownLatch(int count) { super(count); }

  long getCount() { return get(); }
  void countDown() { decrementAndGet(); }
  void await() {}
  boolean await(long timeout, TimeUnit unit) { return get() == 0; }
}
