package recorder;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** One scenario being played, step by step, with its outcomes and tags written down. */
final class Run implements AutoCloseable {
  final Map<String, Actor> actors = new ConcurrentSkipListMap<>();
  final Set<String> tags = new TreeSet<>();
  final List<Object> steps = new ArrayList<>();
  final String name, primitive;
  final List<Object> args;
  final boolean spurious;
  Subject subject;
  String constructorThrew;
  volatile String actionRanBy;

  Run(String name, String primitive, List<Object> args, boolean spurious) {
    this.name = name;
    this.primitive = primitive;
    this.args = args;
    this.spurious = spurious;
    try {
      subject = switch (primitive) {
        case "CountDownLatch" -> new LatchSubject(Math.toIntExact((Long) args.get(0)));
        case "CyclicBarrier" -> new BarrierSubject(Math.toIntExact((Long) args.get(0)), args.size() > 1 ? action((String) args.get(1)) : null);
        case "Phaser" -> args.size() == 1 ? new PhaserSubject(Math.toIntExact((Long) args.get(0)))
            : PhaserSubject.endingAfter(Math.toIntExact((Long) args.get(0)), (Long) args.get(1), action("ok"));
        case "BlockingQueue" -> new QueueSubject(Math.toIntExact((Long) args.get(0)));
        case "ConcurrentMap" -> new MapSubject(action("ok"));
        case "Semaphore" -> new SemaphoreSubject(Math.toIntExact((Long) args.get(0)), (Boolean) args.get(1));
        case "ReentrantLock" -> new MutexSubject((Boolean) args.get(0), this);
        case "ReentrantReadWriteLock" -> new ReadWriteSubject((Boolean) args.get(0), this);
        default -> throw bad("unknown primitive " + primitive);
      };
    } catch (IllegalArgumentException e) {
      constructorThrew = e.getClass().getSimpleName();
    }
    if (subject instanceof SemaphoreSubject s && s.availablePermits() < 0) tags.add("negative-permits");
  }

  Runnable action(String kind) {
    if (!kind.equals("ok") && !kind.equals("throw")) throw bad("unknown barrier action " + kind);
    return () -> {
      actionRanBy = Thread.currentThread().getName();
      if (kind.equals("throw")) throw new RuntimeException("barrier action");
    };
  }

  BadScenario bad(String why) { return new BadScenario(name + ", step " + (steps.size() + 1) + ": " + why); }

  Actor actor(String actorName) {
    return actorName == null ? null : actors.computeIfAbsent(actorName, n -> {
      Actor actor = new Actor(n, subject);
      actor.start();
      return actor;
    });
  }

  List<Actor> blocked() { return actors.values().stream().filter(a -> a.pending != null).toList(); }

  int queueLength() {
    return subject instanceof SemaphoreSubject s ? s.getQueueLength()
        : subject instanceof MutexSubject m ? m.getQueueLength()
        : subject instanceof ReadWriteSubject rw ? rw.getQueueLength() : 0;
  }

  void step(Call call) throws Exception {
    if (subject == null) throw bad("the constructor threw");
    if (call.waitedOut() && call.timeout() > Call.SHORT) throw bad("a timeout must be <= " + Call.SHORT + " or >= " + Call.LONG);
    Actor actor = actor(call.actor());
    boolean interrupt = call.op().equals("interrupt");
    if (interrupt != (actor.pending != null)) throw bad(call.actor() + (interrupt ? " is not blocked" : " is blocked"));
    tagBefore(call, actor);
    boolean unfair = subject instanceof SemaphoreSubject permits && !permits.isFair() && call.op().matches("acquire.*|tryAcquire");
    boolean wouldBarge = (unfair || call.method().startsWith("try") && call.timeout() == null)
        && queueLength() > 0 && actor.exclusiveHolds + actor.readHolds == 0;
    actionRanBy = null;
    if (interrupt) {
      actor.interrupt();
    } else {
      actor.pending = call;
      actor.inbox.add(call);
    }
    settle();
    if (spurious) {
      for (Actor a : blocked()) if (a.outcome == null) LockSupport.unpark(a);
      settle();
    }

    Map<String, Object> completes = new TreeMap<>();
    for (Actor a : blocked()) if (a.outcome != null) completes.put(a.getName(), collect(a));
    Object expect = interrupt ? Collections.singletonMap("returned", null)
        : completes.containsKey(call.actor()) ? completes.remove(call.actor()) : Map.of("blocked", true);
    if (wouldBarge && Json.map(expect).containsKey("returned") && !Boolean.FALSE.equals(Json.map(expect).get("returned"))) tags.add("barging");
    if (subject instanceof SemaphoreSubject s && s.availablePermits() < 0) tags.add("negative-permits");

    Map<String, Object> step = new LinkedHashMap<>();
    step.put("actor", call.actor());
    step.put("op", call.op());
    if (!call.args().isEmpty()) step.put("args", call.args());
    if (call.preInterrupted()) step.put("preInterrupted", true);
    step.put("expect", expect);
    if (!completes.isEmpty()) step.put("completes", completes);
    if (actionRanBy != null) step.put("actionRanBy", actionRanBy);
    steps.add(step);
  }

  void tagBefore(Call call, Actor actor) {
    if (call.preInterrupted()) tags.add("pre-interrupt");
    if (call.op().equals("interrupt") && actor.pending.uninterruptible()) tags.add("uninterruptible");
    if (call.preInterrupted() && call.uninterruptible()) tags.add("uninterruptible");
    if (call.op().matches("condition\\..*|hasWaiters|getWait.*|.*newCondition")) tags.add("condition");
    if (call.op().matches("reducePermits|getOwner|get(Queued|Waiting).*Threads|.*toString")) tags.add("non-core");
    if (call.op().equals("release") && call.permits() > actor.permits) tags.add("unowned-release");
    if (call.conditionWait() && actor.exclusiveHolds > 0 && actor.readHolds > 0) tags.add("await-with-read-hold");
    boolean waits = call.op().startsWith("writeLock.lock") || call.op().equals("writeLock.tryLock") && call.timeout() != null && !call.waitedOut();
    if (waits && actor.readHolds > 0 && actor.exclusiveHolds == 0) tags.add("blocking-upgrade");
  }

  Map<String, Object> collect(Actor actor) {
    if (actor.mistake != null) throw bad(actor.mistake.getMessage());
    Map<String, Object> outcome = actor.outcome;
    Call call = actor.pending;
    if (subject instanceof SemaphoreSubject && !outcome.containsKey("threw") && !Boolean.FALSE.equals(outcome.get("returned"))) {
      if (call.op().startsWith("acquire") || call.op().equals("tryAcquire")) actor.permits += call.permits();
      if (call.op().equals("drainPermits")) actor.permits += Math.max(0, (Integer) outcome.get("returned"));
      if (call.op().equals("release")) actor.permits = Math.max(0, actor.permits - call.permits());
    }
    actor.pending = null;
    actor.outcome = null;
    return outcome;
  }

  /** Returns once two looks in a row find every actor finished or parked, with nothing run in between. */
  void settle() throws Exception {
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(20);
    for (List<String> previous = null; System.nanoTime() < deadline; ) {
      List<String> marks = new ArrayList<>();
      for (Actor a : blocked()) marks.add(a.restingMark());
      if (marks.stream().allMatch("done"::equals) || !marks.contains(null) && marks.equals(previous)) return;
      previous = marks;
      Thread.sleep(marks.contains("parked") ? 25 : 2);
    }
    throw bad("never came to rest");
  }

  Map<String, Object> result() {
    Map<String, Object> scenario = new LinkedHashMap<>();
    scenario.put("name", name);
    scenario.put("primitive", primitive);
    scenario.put("args", args);
    if (constructorThrew != null) scenario.put("constructorThrew", constructorThrew);
    scenario.put("tags", List.copyOf(tags));
    scenario.put("blockedAtEnd", blocked().stream().map(Thread::getName).toList());
    scenario.put("steps", steps);
    return scenario;
  }

  /** Actors stuck in an uninterruptible call are daemons, and stay parked until exit. */
  @Override public void close() {
    for (Actor a : actors.values()) {
      a.retired = true;
      a.interrupt();
    }
  }
}
