package recorder;

import java.util.concurrent.locks.ReentrantLock;

@SuppressWarnings("serial")
final class MutexSubject extends ReentrantLock implements Subject {
  final Conditions conditions = new Conditions(this);
  final Run run;

  MutexSubject(boolean fair, Run run) { super(fair); this.run = run; }

  @Override public Object invoke(Call c) throws Exception {
    if (c.op().startsWith("condition.")) return conditions.invoke(c);
    return switch (c.op()) {
      case "getHoldCount" -> getHoldCount();
      case "isHeldByCurrentThread" -> isHeldByCurrentThread();
      case "isLocked" -> isLocked();
      case "isFair" -> isFair();
      case "hasQueuedThreads" -> hasQueuedThreads();
      case "hasQueuedThread" -> hasQueuedThread(run.actor((String) c.args().get(0)));
      case "getQueueLength" -> getQueueLength();
      case "hasWaiters" -> hasWaiters(conditions.of(c));
      case "getWaitQueueLength" -> getWaitQueueLength(conditions.of(c));
      case "getOwner" -> Subject.name(getOwner());
      case "getQueuedThreads" -> Subject.names(getQueuedThreads());
      case "getWaitingThreads" -> Subject.names(getWaitingThreads(conditions.of(c)));
      default -> LockCalls.invoke(this, c);
    };
  }
}
