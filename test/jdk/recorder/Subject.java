package recorder;

import java.util.Collection;
import java.util.List;

/** A JDK object under study, which is called by op name. */
interface Subject {
  /** Makes the call on the current thread; null stands for void. */
  Object invoke(Call call) throws Exception;

  static String state(Object o) { return o.toString().substring(o.toString().indexOf('[')); }
  static String name(Thread t) { return t == null ? null : t.getName(); }
  static List<String> names(Collection<Thread> threads) { return threads.stream().map(Thread::getName).sorted().toList(); }
}
