// Three tellers pay into one account. A deposit reads and then writes, so without the lock some would be lost.
import java.util.List;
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

    void deposit(int amount) {
      lock.lock();
      try {
        balance = balance() + amount; // balance() re-enters the lock.
      } finally {
        lock.unlock();
      }
    }
  }

  static void teller(Account account, int amount) {
    for (int i = 0; i < 10; i++) account.deposit(amount);
  }

  public static void main(String[] args) throws InterruptedException {
    Account account = new Account();
    System.out.println("opening balance: " + account.balance());

    List<Thread> tellers = Stream.of(1, 10, 100).map(amount -> new Thread(() -> teller(account, amount))).toList();
    tellers.forEach(Thread::start);
    for (Thread teller : tellers) teller.join();

    System.out.println("closing balance: " + account.balance());
    System.out.println("still locked: " + account.lock.isLocked());
  }
}
