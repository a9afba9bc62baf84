package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.concurrent.Semaphore;

@SuppressWarnings("serial")
final class SemaphoreSubject extends Semaphore implements Subject {
  SemaphoreSubject(int permits, boolean fair) { super(permits, fair); }

  @Override public Object invoke(Call c) throws Exception {
    boolean bare = c.args().isEmpty();
    switch (c.op()) {
      case "acquire": if (bare) acquire(); else acquire(c.permits()); return null;
      case "acquireUninterruptibly": if (bare) acquireUninterruptibly(); else acquireUninterruptibly(c.permits()); return null;
      case "tryAcquire": return bare ? tryAcquire() : c.timeout() == null ? tryAcquire(c.permits()) : tryAcquire(c.permits(), c.timeout(), MILLISECONDS);
      case "release": if (bare) release(); else release(c.permits()); return null;
      case "reducePermits": reducePermits(c.intArg(0)); return null;
      case "drainPermits": return drainPermits();
      case "availablePermits": return availablePermits();
      case "isFair": return isFair();
      case "hasQueuedThreads": return hasQueuedThreads();
      case "getQueueLength": return getQueueLength();
      case "getQueuedThreads": return Subject.names(getQueuedThreads());
      case "toString": return Subject.state(this);
      default: throw c.unknown();
    }
  }
}
