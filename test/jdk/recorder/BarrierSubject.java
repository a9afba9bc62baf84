package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.concurrent.CyclicBarrier;

final class BarrierSubject extends CyclicBarrier implements Subject {
  BarrierSubject(int parties, Runnable action) { super(parties, action); }

  @Override public Object invoke(Call c) throws Exception {
    switch (c.op()) {
      case "await": return c.timeout() != null ? await(c.timeout(), MILLISECONDS) : await();
      case "reset": reset(); return null;
      case "isBroken": return isBroken();
      case "getParties": return getParties();
      case "getNumberWaiting": return getNumberWaiting();
      default: throw c.unknown();
    }
  }
}
