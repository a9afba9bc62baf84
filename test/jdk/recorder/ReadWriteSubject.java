package recorder;

import java.util.concurrent.locks.ReentrantReadWriteLock;

@SuppressWarnings("serial")
final class ReadWriteSubject extends ReentrantReadWriteLock implements Subject {
  final Conditions conditions = new Conditions(writeLock());
  final Run run;

  ReadWriteSubject(boolean fair, Run run) { super(fair); this.run = run; }

  @Override public Object invoke(Call c) throws Exception {
    if (c.op().startsWith("condition.")) return conditions.invoke(c);
    return switch (c.op()) {
      case "writeLock.getHoldCount" -> writeLock().getHoldCount();
      case "writeLock.isHeldByCurrentThread" -> writeLock().isHeldByCurrentThread();
      case "getReadLockCount" -> getReadLockCount();
      case "getReadHoldCount" -> getReadHoldCount();
      case "getWriteHoldCount" -> getWriteHoldCount();
      case "isWriteLocked" -> isWriteLocked();
      case "isWriteLockedByCurrentThread" -> isWriteLockedByCurrentThread();
      case "isFair" -> isFair();
      case "hasQueuedThreads" -> hasQueuedThreads();
      case "hasQueuedThread" -> hasQueuedThread(run.actor((String) c.args().get(0)));
      case "getQueueLength" -> getQueueLength();
      case "hasWaiters" -> hasWaiters(conditions.of(c));
      case "getWaitQueueLength" -> getWaitQueueLength(conditions.of(c));
      case "getOwner" -> Subject.name(getOwner());
      case "getQueuedThreads" -> Subject.names(getQueuedThreads());
      case "getQueuedReaderThreads" -> Subject.names(getQueuedReaderThreads());
      case "getQueuedWriterThreads" -> Subject.names(getQueuedWriterThreads());
      case "getWaitingThreads" -> Subject.names(getWaitingThreads(conditions.of(c)));
      case "toString" -> Subject.state(this);
      default -> {
        if (c.op().startsWith("readLock.")) yield LockCalls.invoke(readLock(), c);
        if (c.op().startsWith("writeLock.")) yield LockCalls.invoke(writeLock(), c);
        throw c.unknown();
      }
    };
  }
}
