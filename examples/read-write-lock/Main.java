// Auditors add up two accounts while a clerk moves money between them. None sees a transfer half done.
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantReadWriteLock;

public class Main {
  static final ReentrantReadWriteLock books = new ReentrantReadWriteLock();
  static int checking = 100;
  static int savings = 0;

  static Void clerk() throws InterruptedException {
    for (int i = 0; i < 10; i++) {
      books.writeLock().lock();
      try {
        checking -= 7;
        Thread.sleep(20); // The money is on its way.
        savings += 7;
      } finally {
        books.writeLock().unlock();
      }
    }
    return null;
  }

  static String auditor(String name) throws InterruptedException {
    Set<Integer> totals = new TreeSet<>();
    for (int saved = 0; saved < 70; Thread.sleep(10)) {
      books.readLock().lock(); // The auditors do not wait for each other.
      try {
        saved = savings;
        totals.add(saved + checking);
      } finally {
        books.readLock().unlock();
      }
    }
    return name + " saw the totals " + totals;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    var transfers = pool.submit(Main::clerk);
    var reports = List.of(pool.submit(() -> auditor("ann")), pool.submit(() -> auditor("ben")));
    pool.shutdown();
    transfers.get();

    for (var report : reports) System.out.println(report.get());
    System.out.println("checking " + checking + ", savings " + savings);
  }
}
