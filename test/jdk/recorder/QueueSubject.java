package recorder;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;

/** A fair queue, so that its waiters are served in order. */
final class QueueSubject extends ArrayBlockingQueue<Object> implements Subject {
  QueueSubject(int capacity) { super(capacity, true); }

  @Override public Object invoke(Call c) throws Exception {
    switch (c.op()) {
      case "put": put(c.args().get(0)); return null;
      case "offer": return c.timeout() != null ? offer(c.args().get(0), c.timeout(), MILLISECONDS) : offer(c.args().get(0));
      case "add": return add(c.args().get(0));
      case "addAll": return addAll(c.args());
      case "take": return take();
      case "poll": return c.timeout() != null ? poll(c.timeout(), MILLISECONDS) : poll();
      case "remove": return remove();
      case "peek": return peek();
      case "element": return element();
      case "size": return size();
      case "isEmpty": return isEmpty();
      case "remainingCapacity": return remainingCapacity();
      case "contains": return contains(c.args().get(0));
      case "toArray": return Arrays.asList(toArray());
      case "clear": clear(); return null;
      case "drainTo":
        List<Object> sink = new ArrayList<>();
        return List.of(c.args().isEmpty() ? drainTo(sink) : drainTo(sink, c.intArg(0)), sink);
      default: throw c.unknown();
    }
  }
}
