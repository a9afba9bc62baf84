package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Date;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** One lock's conditions by name, and their ops. */
final class Conditions {
  final Map<String, Condition> byName = new ConcurrentHashMap<>(Map.of("foreign", new ReentrantLock().newCondition()));
  final Lock lock;

  Conditions(Lock lock) { this.lock = lock; }

  Condition of(Call c) {
    String name = (String) c.args().get(0);
    return name == null ? null : byName.computeIfAbsent(name, n -> lock.newCondition());
  }

  Object invoke(Call c) throws Exception {
    Condition condition = of(c);
    switch (c.method()) {
      case "await": if (c.timeout() != null) return condition.await(c.timeout(), MILLISECONDS); condition.await(); return null;
      case "awaitUninterruptibly": condition.awaitUninterruptibly(); return null;
      case "awaitNanos": return condition.awaitNanos(MILLISECONDS.toNanos(c.timeout())) > 0 ? "positive" : "nonpositive";
      case "awaitUntil": return condition.awaitUntil(new Date(System.currentTimeMillis() + c.timeout()));
      case "signal": condition.signal(); return null;
      case "signalAll": condition.signalAll(); return null;
      default: throw c.unknown();
    }
  }
}
