package recorder;

import java.util.List;

/** What one step asks of one actor. */
record Call(String actor, String op, List<Object> args, boolean preInterrupted) {
  /** A timeout up to SHORT is waited out within its step; one of LONG never expires. In milliseconds. */
  static final long SHORT = 50, LONG = 60_000;

  String method() { return op.substring(op.indexOf('.') + 1); }
  int intArg(int i) { return Math.toIntExact((Long) args.get(i)); }
  int permits() { return args.isEmpty() ? 1 : intArg(0); }

  /** The timeout in milliseconds, or null for an untimed call. */
  Long timeout() {
    int position = op.equals("tryAcquire") || op.equals("offer") || op.startsWith("condition.") || op.equals("awaitAdvanceInterruptibly") ? 1
        : op.equals("await") || op.equals("poll") || method().equals("tryLock") ? 0 : -1;
    return position >= 0 && args.size() > position ? (Long) args.get(position) : null;
  }

  boolean waitedOut() { return timeout() != null && timeout() < LONG; }
  boolean uninterruptible() { return method().equals("lock") || op.endsWith("Uninterruptibly") || op.endsWith("waitAdvance"); }
  boolean conditionWait() { return op.startsWith("condition.await"); }
  BadScenario unknown() { return new BadScenario("unknown op " + op); }
}
