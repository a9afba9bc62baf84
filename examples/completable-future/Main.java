// A customer waits for three quotes. One supplier answers, one fails, and one is too slow and is cancelled.
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

public class Main {
  static final Map<String, CompletableFuture<Integer>> quotes =
      Map.of("acme", new CompletableFuture<>(), "bolt", new CompletableFuture<>(), "crank", new CompletableFuture<>());

  public static void main(String[] args) throws Exception {
    var suppliers = Executors.newScheduledThreadPool(2);
    suppliers.schedule(() -> quotes.get("acme").complete(120), 100, TimeUnit.MILLISECONDS);
    suppliers.schedule(() -> quotes.get("bolt").completeExceptionally(new Exception("out of stock")), 100, TimeUnit.MILLISECONDS);
    suppliers.shutdown();

    System.out.println("acme asks " + quotes.get("acme").get());
    try {
      quotes.get("bolt").get();
    } catch (ExecutionException error) {
      System.out.println("bolt says: " + error.getCause().getMessage());
    }
    try {
      quotes.get("crank").get(100, TimeUnit.MILLISECONDS);
    } catch (TimeoutException error) {
      System.out.println("crank is cancelled: " + quotes.get("crank").cancel(false));
    }
    System.out.println("crank's late quote counts: " + quotes.get("crank").complete(90));
  }
}
