// Two clerks count the words of three letters. One letter is blank, and its job fails.
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

public class Main {
  static final AtomicLong readings = new AtomicLong();

  static int countWords(String letter) throws InterruptedException {
    readings.incrementAndGet();
    Thread.sleep(100);
    if (letter.isEmpty()) throw new IllegalArgumentException("the letter is blank");
    return letter.split(" ").length;
  }

  public static void main(String[] args) throws Exception {
    ExecutorService office = Executors.newFixedThreadPool(2);
    List<String> letters = List.of("please send more ink", "", "the ink has come at last");
    List<Future<Integer>> futures = letters.stream().map(letter -> office.submit(() -> countWords(letter))).toList();

    for (Future<Integer> future : futures) {
      try {
        System.out.println(future.get() + " words");
      } catch (ExecutionException error) {
        System.out.println("failed: " + error.getCause().getMessage());
      }
    }
    office.shutdown();
    System.out.println("letters read: " + readings.get());
  }
}
