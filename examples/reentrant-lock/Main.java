// Three tellers pay into one account. A deposit reads and then writes, so without the lock some would be lost.
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;

public class Main {
  static class Account {
    final ReentrantLock lock = new ReentrantLock();
    int balance = 0;

    int balance() {
      lock.lock();
      try {
        return balance;
      } finally {
        lock.unlock();
      }
    }

    void deposit(int amount) throws InterruptedException {
      lock.lock();
      try {
        int next = balance() + amount; // balance() re-enters the lock.
        Thread.sleep(10); // The teller counts the notes.
        balance = next;
      } finally {
        lock.unlock();
      }
    }
  }

  static Void teller(Account account, int amount) throws InterruptedException {
    for (int i = 0; i < 10; i++) account.deposit(amount);
    return null;
  }

  public static void main(String[] args) throws Exception {
    Account account = new Account();
    System.out.println("opening balance: " + account.balance());

    var pool = Executors.newCachedThreadPool();
    var tellers = Stream.of(1, 10, 100).map(amount -> pool.submit(() -> teller(account, amount))).toList();
    pool.shutdown();
    for (var teller : tellers) teller.get();

    System.out.println("closing balance: " + account.balance());
    System.out.println("still locked: " + account.lock.isLocked());
  }
}
