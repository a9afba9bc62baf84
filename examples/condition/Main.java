// A cook hands dishes to a waiter through a hatch that has room for one.
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

public class Main {
  static final List<String> MENU = List.of("soup", "fish", "cake");

  static class Hatch {
    final ReentrantLock lock = new ReentrantLock();
    final Condition emptied = lock.newCondition();
    final Condition filled = lock.newCondition();
    String dish;

    void put(String next) throws InterruptedException {
      lock.lock();
      try {
        while (dish != null)
          if (!emptied.await(1, TimeUnit.MINUTES)) { System.out.println("cook throws away " + next); return; }
        dish = next;
        System.out.println("cook puts " + next);
        filled.signal();
      } finally {
        lock.unlock();
      }
    }

    void take() throws InterruptedException {
      lock.lock();
      try {
        while (dish == null)
          if (!filled.await(1, TimeUnit.MINUTES)) { System.out.println("waiter leaves with nothing"); return; }
        System.out.println("waiter takes " + dish);
        dish = null;
        emptied.signal();
      } finally {
        lock.unlock();
      }
    }
  }

  static Void cook(Hatch hatch) throws InterruptedException {
    for (String dish : MENU) {
      Thread.sleep(100); // Cooking takes longer than serving.
      hatch.put(dish);
    }
    return null;
  }

  static Void waiter(Hatch hatch) throws InterruptedException {
    for (int i = 0; i < MENU.size(); i++) hatch.take();
    return null;
  }

  public static void main(String[] args) throws Exception {
    Hatch hatch = new Hatch();
    var pool = Executors.newCachedThreadPool();
    var staff = List.of(pool.submit(() -> cook(hatch)), pool.submit(() -> waiter(hatch)));
    pool.shutdown();
    for (var member : staff) member.get();
  }
}
