package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.concurrent.locks.Lock;

/** The ops of the Lock interface. */
final class LockCalls {
  static Object invoke(Lock lock, Call c) throws Exception {
    switch (c.method()) {
      case "lock": lock.lock(); return null;
      case "lockInterruptibly": lock.lockInterruptibly(); return null;
      case "tryLock": return c.timeout() == null ? lock.tryLock() : lock.tryLock(c.timeout(), MILLISECONDS);
      case "unlock": lock.unlock(); return null;
      case "newCondition": lock.newCondition(); return null;
      case "toString": return Subject.state(lock);
      default: throw c.unknown();
    }
  }
}
