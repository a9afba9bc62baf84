// Three replicas start at once. One of them migrates the database, and all count their visitors in one place.
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;

public class Main {
  static final ConcurrentMap<String, Integer> migrations = new ConcurrentHashMap<>();
  static final ConcurrentMap<String, Integer> visits = new ConcurrentHashMap<>();

  static int migrate(String name) {
    System.out.println("running " + name);
    try { Thread.sleep(300); } catch (InterruptedException error) { throw new IllegalStateException(error); }
    return 1200;
  }

  static void replica(List<String> pages) {
    int rows = migrations.computeIfAbsent("add-email-column", Main::migrate);
    System.out.println("a replica starts, with " + rows + " rows migrated");
    for (String page : pages) visits.merge(page, 1, Integer::sum);
  }

  public static void main(String[] args) throws Exception {
    var replicas = new ArrayList<Thread>();
    for (var pages : List.of(List.of("/", "/shop"), List.of("/", "/help"), List.of("/shop", "/")))
      replicas.add(new Thread(() -> replica(pages)));
    replicas.forEach(Thread::start);
    for (Thread each : replicas) each.join();

    new TreeMap<>(visits).forEach((page, count) -> System.out.println("visits to " + page + ": " + count));
  }
}
