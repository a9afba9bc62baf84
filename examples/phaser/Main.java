// Climbers go up a mountain camp by camp. Each turns back at a camp of their own, and the rest go on together.
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;

public class Main {
  static final Map<String, Integer> LAST_CAMP = Map.of("ann", 1, "ben", 3, "chloe", 3, "dev", 4);

  static class Expedition extends Phaser {
    Expedition() { super(1); }

    @Override protected boolean onAdvance(int phase, int climbers) {
      System.out.println((phase == 0 ? "base" : "camp " + phase) + ": " + climbers + " go on");
      return climbers == 0;
    }
  }

  static final Phaser expedition = new Expedition();

  static void climb(int lastCamp) {
    for (int camp = 0; camp < lastCamp; camp++) expedition.arriveAndAwaitAdvance();
    expedition.arriveAndDeregister();
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    // The guide is the first party, so that nobody leaves the base before all have registered.
    var climbers = LAST_CAMP.values().stream().map(lastCamp -> {
      expedition.register();
      return pool.submit(() -> climb(lastCamp));
    }).toList();
    pool.shutdown();
    expedition.arriveAndDeregister();
    for (var climber : climbers) climber.get();
    System.out.println("over: " + expedition.isTerminated());
  }
}
