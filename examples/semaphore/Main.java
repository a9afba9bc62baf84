// A car park has three spaces, and a bus needs two. Whoever does not fit gives up, or waits.
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

public class Main {
  static final Semaphore spaces = new Semaphore(3);

  static void tryToPark(String name, int size) throws InterruptedException {
    boolean parked = spaces.tryAcquire(size, 100, TimeUnit.MILLISECONDS);
    System.out.println(name + (parked ? " parks" : " gives up") + ", free: " + spaces.availablePermits());
  }

  static Void visit(String name, int size) throws InterruptedException {
    spaces.acquire(size);
    try {
      System.out.println(name + " parks, free: " + spaces.availablePermits());
    } finally {
      spaces.release(size);
    }
    return null;
  }

  public static void main(String[] args) throws Exception {
    tryToPark("bus", 2);
    tryToPark("lorry", 2);
    tryToPark("car", 1);

    var pool = Executors.newCachedThreadPool();
    var coach = pool.submit(() -> visit("coach", 2)); // It waits for room.
    pool.shutdown();
    Thread.sleep(100);
    System.out.println("bus leaves");
    spaces.release(2);
    coach.get();

    System.out.println("coach has left, free: " + spaces.availablePermits());
  }
}
