// Two watchmen share a beat. Each round is made by one of them, and the third is the last.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;

public class Main {
  public static void main(String[] args) throws Exception {
    ScheduledExecutorService watchmen = Executors.newScheduledThreadPool(2);
    CountDownLatch rounds = new CountDownLatch(3);
    Runnable round = () -> {
      long left = rounds.getCount();
      if (left == 0) return;
      System.out.println("round " + (4 - left) + ": all is well");
      try { Thread.sleep(100); } catch (InterruptedException error) { return; } // The walk.
      rounds.countDown();
    };
    ScheduledFuture<?> beat = watchmen.scheduleAtFixedRate(round, 0, 150, TimeUnit.MILLISECONDS);

    rounds.await();
    System.out.println("the beat is ended: " + beat.cancel(false));
    watchmen.shutdown();
  }
}
