package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.concurrent.CountDownLatch;

final class LatchSubject extends CountDownLatch implements Subject {
  LatchSubject(int count) { super(count); }

  @Override public Object invoke(Call c) throws Exception {
    switch (c.op()) {
      case "await": if (c.timeout() != null) return await(c.timeout(), MILLISECONDS); await(); return null;
      case "countDown": countDown(); return null;
      case "getCount": return getCount();
      case "toString": return Subject.state(this);
      default: throw c.unknown();
    }
  }
}
