// Two guests each read the guest book, add their name, and write it back, under a lock.
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;

public class Main {
  static final ReentrantLock pen = new ReentrantLock();
  static String book = "Guests:";

  static Void sign(String name) throws InterruptedException {
    pen.lock();
    try {
      String guests = book;
      Thread.sleep(100);
      book = guests + " " + name;
    } finally {
      pen.unlock();
    }
    return null;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    var guests = Stream.of("ann", "ben").map(name -> pool.submit(() -> sign(name))).toList();
    pool.shutdown();
    for (var guest : guests) guest.get();
    System.out.println("the book reads \"" + book + "\"");
  }
}
