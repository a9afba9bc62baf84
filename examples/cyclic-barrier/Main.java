// Three players score in rounds. The last to finish a round prints the scores, and only then does the next begin.
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;

public class Main {
  static final List<String> PLAYERS = List.of("ann", "ben", "chloe");
  static final Map<String, Integer> scores = new ConcurrentHashMap<>();
  static final CyclicBarrier endOfRound = new CyclicBarrier(PLAYERS.size(), Main::printScores);

  static void printScores() {
    var board = PLAYERS.stream().map(name -> name + " " + scores.getOrDefault(name, 0)).toList();
    System.out.println(String.join(", ", board));
  }

  static Void player(String name) throws Exception {
    for (int round = 1; round <= 3; round++) {
      if (name.equals("chloe")) Thread.sleep(100); // She thinks before she plays.
      scores.put(name, round * (PLAYERS.indexOf(name) + 1));
      endOfRound.await();
    }
    return null;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    var players = PLAYERS.stream().map(name -> pool.submit(() -> player(name))).toList();
    pool.shutdown();
    for (var player : players) player.get();
    System.out.println("game over");
  }
}
