package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.concurrent.Phaser;

class PhaserSubject extends Phaser implements Subject {
  PhaserSubject(int parties) { super(parties); }

  /** One whose onAdvance ends it after this phase, and at no other time. */
  static PhaserSubject endingAfter(int parties, long lastPhase, Runnable action) {
    return new PhaserSubject(parties) {
      @Override protected boolean onAdvance(int phase, int registeredParties) {
        action.run();
        return phase == lastPhase;
      }
    };
  }

  @Override public Object invoke(Call c) throws Exception {
    switch (c.op()) {
      case "register": return register();
      case "bulkRegister": return bulkRegister(c.intArg(0));
      case "arrive": return arrive();
      case "arriveAndDeregister": return arriveAndDeregister();
      case "arriveAndAwaitAdvance": return arriveAndAwaitAdvance();
      case "awaitAdvance": return awaitAdvance(c.intArg(0));
      case "awaitAdvanceInterruptibly":
        return c.timeout() != null ? awaitAdvanceInterruptibly(c.intArg(0), c.timeout(), MILLISECONDS) : awaitAdvanceInterruptibly(c.intArg(0));
      case "forceTermination": forceTermination(); return null;
      case "getPhase": return getPhase();
      case "getRegisteredParties": return getRegisteredParties();
      case "getArrivedParties": return getArrivedParties();
      case "getUnarrivedParties": return getUnarrivedParties();
      case "isTerminated": return isTerminated();
      case "toString": return Subject.state(this);
      default: throw c.unknown();
    }
  }
}
