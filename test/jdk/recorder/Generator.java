package recorder;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;

/** Picks each step while the scenario runs, so it knows who is blocked and who holds what. */
class Generator {
  static final List<String> PRIMITIVES =
      List.of("CountDownLatch", "CyclicBarrier", "Semaphore", "ReentrantLock", "ReentrantReadWriteLock", "Phaser", "BlockingQueue");

  final Random random;
  final List<String> cast;
  final boolean conditions, wild;
  final List<Call> menu = new ArrayList<>();
  Run run;
  Actor me;

  Generator(Random random, int index) {
    this.random = random;
    cast = List.of("A", "B", "C", "D").subList(0, pick(2, 3, 3, 4, 4, 4));
    conditions = index % 2 == 1;
    // Every other pair stays clear of unowned releases, negative permits, blocking upgrades
    // and interrupts of uninterruptible calls, which a port is the most likely to treat differently.
    wild = index % 4 >= 2;
  }

  static Map<String, Object> scenario(String primitive, long seed, int index) throws Exception {
    Random random = new Random(new SplittableRandom(seed * 1_000_003 + PRIMITIVES.indexOf(primitive) * 10_007L + index).nextLong());
    String name = String.format("%s/random-%d-%02d", primitive, seed, index);
    while (true) {
      var scenario = new Generator(random, index).attempt(name, primitive);
      if (scenario != null) return scenario;
    }
  }

  /** Null if the attempt deadlocked before its tenth step, or was too dull to keep. */
  Map<String, Object> attempt(String name, String primitive) throws Exception {
    try (Run started = new Run(name, primitive, constructorArgs(primitive), false)) {
      run = started;
      boolean signalled = !(conditions && primitive.endsWith("Lock"));
      for (int left = 10 + random.nextInt(16); left > 0; left--) {
        Call call = next();
        if (call == null) break;
        List<Actor> waiting = run.blocked().stream().filter(a -> a.pending.conditionWait() && !a.pending.waitedOut()).toList();
        run.step(call);
        Map<String, Object> completes = Json.map(Json.map(run.steps.get(run.steps.size() - 1)).getOrDefault("completes", Map.of()));
        for (Actor a : waiting) signalled |= a.pending == null && Json.map(completes.get(a.getName())).containsKey("returned");
      }
      boolean woke = run.steps.stream().map(Json::map).anyMatch(s -> s.containsKey("completes") && !s.get("op").equals("interrupt"));
      boolean company = run.steps.stream().map(s -> Json.map(s).get("actor")).distinct().count() >= 2;
      return run.steps.size() >= 10 && woke && company && signalled ? run.result() : null;
    }
  }

  List<Object> constructorArgs(String primitive) {
    long parties = 2 + random.nextInt(cast.size() - 1);
    return switch (primitive) {
      case "CountDownLatch" -> List.of(pick(1L, 2L, 3L, 3L, 4L, 5L));
      case "CyclicBarrier" -> random.nextBoolean() ? List.of(parties) : List.of(parties, pick("ok", "ok", "throw"));
      case "Phaser" -> random.nextBoolean() ? List.of(pick(0L, 1L, parties, parties)) : List.of(pick(0L, 1L, parties, parties), pick(-1L, 1L, 2L));
      case "Semaphore" -> List.of(wild ? pick(-2L, -1L, 0L, 0L, 1L, 2L, 3L) : pick(1L, 2L, 3L, 3L, 4L), true);
      case "BlockingQueue" -> List.of(pick(1L, 2L, 2L, 3L, 5L));
      default -> List.of(true);
    };
  }

  Call next() {
    List<Actor> free = cast.stream().map(run::actor).filter(a -> a.pending == null).toList();
    List<Actor> targets = run.blocked().stream().filter(a -> wild || !a.pending.uninterruptible()).toList();
    if (free.isEmpty()) targets = targets.stream().filter(a -> !a.pending.uninterruptible()).toList();
    if (!targets.isEmpty() && (free.isEmpty() || random.nextInt(100) < 10))
      return new Call(targets.get(random.nextInt(targets.size())).getName(), "interrupt", List.of(), false);
    if (free.isEmpty()) return null;
    // Only a holder can move a lock on, so holders get more than their share of the steps.
    List<Actor> holders = free.stream().filter(a -> a.exclusiveHolds + a.readHolds > 0).toList();
    List<Actor> pool = !holders.isEmpty() && random.nextInt(3) == 0 ? holders : free;
    me = pool.get(random.nextInt(pool.size()));
    menu.clear();
    // The last actor still free seldom makes a call that could block.
    int block = free.size() > 1 ? 4 : 1;
    if (run.subject instanceof LatchSubject) latch(block);
    else if (run.subject instanceof BarrierSubject b) barrier(b);
    else if (run.subject instanceof PhaserSubject p) phaser(p, block);
    else if (run.subject instanceof QueueSubject q) queue(q, block);
    else if (run.subject instanceof SemaphoreSubject) semaphore(block);
    else if (run.subject instanceof MutexSubject) mutex(block);
    else readWrite(block);
    return menu.get(random.nextInt(menu.size()));
  }

  void latch(int block) {
    offer(block * 2, "await");
    offer(block, "await", Call.LONG);
    offer(3, "await", brief());
    offer(7, "countDown");
    offer(4, "getCount");
  }

  void barrier(BarrierSubject barrier) {
    offer(barrier.isBroken() ? 3 : 12, "await");
    offer(barrier.isBroken() ? 1 : 5, "await", Call.LONG);
    offer(2, "await", brief());
    offer(barrier.isBroken() ? 8 : 1, "reset");
    offer(6, pick("isBroken", "isBroken", "getNumberWaiting", "getNumberWaiting", "getNumberWaiting", "getParties"));
  }

  void phaser(PhaserSubject phaser, int block) {
    long now = phaser.getPhase(), phase = pick(now, now, now, now, now, (now & 0xff) + 1, 0L, -3L);
    offer(phaser.getRegisteredParties() == 0 ? 24 : 3, "register");
    offer(2, "bulkRegister", pick(0L, 1L, 2L, 2L, -1L, 65_536L));
    offer(10, "arrive");
    offer(4, "arriveAndDeregister");
    offer(phaser.getUnarrivedParties() == 1 ? 8 : block * 2, "arriveAndAwaitAdvance");
    offer(block, "awaitAdvance", phase);
    offer(block / 2, "awaitAdvanceInterruptibly", phase);
    offer(block / 2, "awaitAdvanceInterruptibly", phase, Call.LONG);
    offer(2, "awaitAdvanceInterruptibly", phase, brief());
    offer(run.steps.size() > 8 ? 2 : 0, "forceTermination");
    offer(12, pick("getPhase", "getRegisteredParties", "getArrivedParties", "getUnarrivedParties", "isTerminated", "toString"));
  }

  void queue(QueueSubject queue, int block) {
    long item = run.steps.size();
    offer(block * 2, "put", item);
    offer(block, "offer", item, Call.LONG);
    offer(1, "offer", item, brief());
    offer(4, pick("offer", "add"), item);
    // Whether waiting takers make room for the rest of an addAll in time is a race.
    int most = queue.isEmpty() && !run.blocked().isEmpty() ? queue.remainingCapacity() : 3;
    offer(4, "addAll", List.of(item, item + 100, item + 200).subList(0, random.nextInt(Math.min(most, 3) + 1)).toArray());
    offer(block * 2, "take");
    offer(block, "poll", Call.LONG);
    offer(1, "poll", brief());
    offer(4, pick("poll", "remove"));
    offer(3, pick("drainTo", "drainTo", "clear"));
    offer(2, "drainTo", pick(-1L, 0L, 1L, 1L, 2L));
    offer(2, "contains", queue.isEmpty() || random.nextBoolean() ? (Object) (item - 1) : pick(queue.toArray()));
    offer(10, pick("peek", "element", "size", "isEmpty", "remainingCapacity", "toArray", "toArray"));
  }

  void semaphore(int block) {
    long n = pick(1L, 1L, 1L, 2L, 2L, 2L, 3L, 3L, 0L);
    offer(block, "acquire");
    offer(block, "acquire", n);
    offer(block / 2, "acquireUninterruptibly", n);
    offer(block / 2, "tryAcquire", n, Call.LONG);
    offer(2, "tryAcquire", n, brief());
    offer(2, "tryAcquire", n);
    offer(1, "tryAcquire");
    if (me.permits > 0) {
      offer(8, "release");
      offer(12, "release", 1L + random.nextInt((int) me.permits));
    }
    if (wild) offer(8, "release", n);
    offer(1, "drainPermits");
    offer(1, pick("acquire", "acquireUninterruptibly", "tryAcquire", "release"), -1L);
    offer(7, pick("availablePermits", "availablePermits", "getQueueLength", "getQueueLength", "hasQueuedThreads"));
  }

  void mutex(int block) {
    acquisitions("", me.exclusiveHolds > 0 ? 1 : block);
    offer(me.exclusiveHolds > 0 ? 14 : 1, "unlock");
    offer(6, pick("getHoldCount", "getHoldCount", "isHeldByCurrentThread", "isLocked", "getQueueLength", "getQueueLength", "hasQueuedThreads"));
    offer(1, "hasQueuedThread", cast.get(random.nextInt(cast.size())));
    conditionCalls(block);
  }

  void readWrite(int block) {
    boolean reader = me.readHolds > 0, writer = me.exclusiveHolds > 0;
    acquisitions("readLock.", reader || writer || conditions ? 1 : block);
    acquisitions("writeLock.", writer ? 1 : !reader ? block : wild && random.nextInt(3) == 0 ? 1 : 0);
    offer(reader ? 22 : 1, "readLock.unlock");
    offer(writer ? 18 : 1, "writeLock.unlock");
    offer(10, pick("getReadLockCount", "getReadLockCount", "getReadHoldCount", "getReadHoldCount", "getWriteHoldCount", "isWriteLocked",
        "isWriteLockedByCurrentThread", "writeLock.getHoldCount", "writeLock.isHeldByCurrentThread", "getQueueLength", "getQueueLength", "hasQueuedThreads"));
    offer(1, "hasQueuedThread", cast.get(random.nextInt(cast.size())));
    conditionCalls(block);
  }

  void acquisitions(String prefix, int block) {
    offer(block * 2, prefix + "lock");
    offer(block, prefix + "lockInterruptibly");
    offer(block / 2, prefix + "tryLock", Call.LONG);
    offer(2, prefix + "tryLock");
    offer(2, prefix + "tryLock", brief());
  }

  void conditionCalls(int block) {
    if (!conditions) return;
    String c = pick("c1", "c1", "c1", "c1", "c2");
    if (me.exclusiveHolds == 0) {
      offer(1, pick("condition.await", "condition.signal", "condition.signalAll", "hasWaiters", "getWaitQueueLength"), c);
      return;
    }
    boolean waiters = run.blocked().stream().anyMatch(a -> a.pending.conditionWait());
    offer(waiters && run.queueLength() < 2 ? 40 : 4, pick("condition.signal", "condition.signal", "condition.signalAll"), c);
    offer(waiters ? 6 : 1, pick("hasWaiters", "getWaitQueueLength"), c);
    if (me.readHolds > 0) return; // Waiting now can corrupt the JDK's own read counts: see ../behaviour.md.
    offer(block * 5, pick("condition.await", "condition.await", "condition.awaitUninterruptibly"), c);
    offer(block * 2, "condition.await", c, Call.LONG);
    offer(4, "condition.await", c, brief());
  }

  long brief() { return pick(Call.SHORT, Call.SHORT, 0L, 0L, -1L); }

  void offer(int weight, String op, Object... args) {
    menu.addAll(Collections.nCopies(weight, new Call(me.getName(), op, List.of(args), false)));
  }

  @SafeVarargs final <T> T pick(T... options) { return options[random.nextInt(options.length)]; }
}
