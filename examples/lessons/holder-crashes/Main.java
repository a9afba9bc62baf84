// Two clerks move money from one account to another, under a lock, and an auditor adds them up.
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;

public class Main {
  static final ReentrantLock books = new ReentrantLock();
  static int checking = 100;
  static int savings = 0;

  static void transfer() {
    books.lock();
    try {
      checking -= 10;
      savings += 10;
    } finally {
      books.unlock();
    }
  }

  public static void main(String[] args) throws Exception {
    var clerks = List.of(new Thread(Main::transfer), new Thread(Main::transfer));
    clerks.forEach(Thread::start);
    for (Thread clerk : clerks) clerk.join();
    System.out.println("the accounts add up to " + (checking + savings));
  }
}
