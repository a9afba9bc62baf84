// Three services wait for their configuration, and the gateway opens only when all three are up.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

public class Main {
  static final CountDownLatch configured = new CountDownLatch(1);
  static final CountDownLatch up = new CountDownLatch(3);
  static String configuration;

  static Void service(String name) throws InterruptedException {
    configured.await();
    if (configuration == null) System.out.println(name + " starts with no configuration");
    Thread.sleep(100); // It takes a while to start.
    up.countDown();
    return null;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    var services = Stream.of("database", "cache", "search").map(name -> pool.submit(() -> service(name))).toList();
    pool.shutdown();

    System.out.println("up within 100 ms: " + up.await(100, TimeUnit.MILLISECONDS));
    System.out.println("services to go: " + up.getCount());

    System.out.println("publishing the configuration");
    configuration = "port=8080";
    configured.countDown();
    up.await();
    System.out.println("services to go: " + up.getCount());
    System.out.println("the gateway opens");
    for (var service : services) service.get();
  }
}
