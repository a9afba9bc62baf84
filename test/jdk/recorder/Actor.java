package recorder;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;

/** A thread that makes one call at a time, and can tell whether it has come to rest. */
final class Actor extends Thread {
  final BlockingQueue<Call> inbox = new LinkedBlockingQueue<>();
  final Subject subject;
  /** The call whose outcome has not been reported yet. Used by the driver only. */
  Call pending;
  /** Permits acquired less permits released, for tagging. Used by the driver only. */
  long permits;
  volatile boolean inCall, retired;
  volatile int exclusiveHolds, readHolds;
  volatile Map<String, Object> outcome;
  volatile BadScenario mistake;
  volatile Path kernelStatus;

  Actor(String name, Subject subject) {
    super(name);
    this.subject = subject;
    setDaemon(true);
  }

  @Override public void run() {
    try {
      kernelStatus = Path.of("/proc/thread-self/status").toRealPath();
    } catch (IOException notLinux) {
      kernelStatus = null;
    }
    try {
      while (!retired) perform(inbox.take());
    } catch (InterruptedException retiring) {
      // The scenario is over.
    }
  }

  void perform(Call call) {
    Map<String, Object> result = new LinkedHashMap<>();
    if (call.preInterrupted()) interrupt();
    inCall = true;
    try {
      result.put("returned", subject.invoke(call));
    } catch (BadScenario e) {
      mistake = e;
    } catch (ClassCastException | IndexOutOfBoundsException | ArithmeticException e) {
      mistake = new BadScenario("bad arguments in " + call);
    } catch (Throwable t) {
      result.put("threw", t.getClass().getSimpleName());
    }
    inCall = false;
    if (Thread.interrupted()) result.put("interrupted", true);
    if (subject instanceof MutexSubject m) exclusiveHolds = m.getHoldCount();
    if (subject instanceof ReadWriteSubject rw) {
      exclusiveHolds = rw.getWriteHoldCount();
      readHolds = rw.getReadHoldCount();
    }
    outcome = result;
  }

  /**
   * Null while this actor can still move unaided; otherwise a value that changes if it runs.
   * A thread that has been unparked reads WAITING until it is next scheduled, so the kernel's
   * view is consulted too where there is one.
   */
  String restingMark() throws IOException {
    if (pending == null || outcome != null) return "done";
    State state = getState();
    if (!inCall || !(state == State.WAITING || state == State.TIMED_WAITING && !pending.waitedOut())) return null;
    if (kernelStatus == null) return "parked";
    List<String> lines = Files.readAllLines(kernelStatus);
    if (lines.stream().noneMatch(l -> l.startsWith("State:\tS"))) return null;
    return lines.stream().filter(l -> l.contains("ctxt_switches")).collect(Collectors.joining());
  }
}
