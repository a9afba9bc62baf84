// Three tills number their receipts from one counter, with no lock. No number is skipped or used twice.
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

public class Main {
  static final AtomicLong counter = new AtomicLong();

  static List<Long> till(String name) {
    List<Long> receipts = new ArrayList<>();
    for (int i = 0; i < 20; i++) receipts.add(counter.incrementAndGet());
    return receipts;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    var tills = Stream.of("north", "east", "south").map(name -> pool.submit(() -> till(name))).toList();
    pool.shutdown();
    var numbers = new HashSet<Long>();
    for (var till : tills) numbers.addAll(till.get());

    System.out.println("different numbers: " + numbers.size());
    System.out.println("last number: " + counter.get());
    System.out.println("reset if at 59: " + counter.compareAndSet(59, 0));
    System.out.println("reset if at 60: " + counter.compareAndSet(60, 0));
    System.out.println("next number: " + counter.incrementAndGet());
  }
}
