// Two voters each add one to a count, by compare-and-set, and try again if that fails.
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

public class Main {
  static final AtomicInteger votes = new AtomicInteger();

  static void vote() {
    for (;;) {
      int seen = votes.get();
      if (votes.compareAndSet(seen, seen + 1)) return;
    }
  }

  public static void main(String[] args) throws Exception {
    var voters = List.of(new Thread(Main::vote), new Thread(Main::vote));
    voters.forEach(Thread::start);
    for (Thread voter : voters) voter.join();
    System.out.println("2 voters cast " + votes.get() + " votes");
  }
}
