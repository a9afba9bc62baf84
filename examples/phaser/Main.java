// Climbers go up a mountain camp by camp. Each turns back at a camp of their own, and the rest go on together.
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;

public class Main {
  static final Map<String, Integer> LAST_CAMP = Map.of("ann", 1, "ben", 3, "chloe", 3, "dev", 4);
  static final Map<Integer, Integer> came = new ConcurrentHashMap<>();

  static class Expedition extends Phaser {
    Expedition() { super(1); }

    @Override protected boolean onAdvance(int camp, int climbers) {
      System.out.println("camp " + camp + ": " + came.getOrDefault(camp, 0) + " came, " + climbers + " go on");
      return climbers == 0;
    }
  }

  static final Phaser expedition = new Expedition();

  static Void climb(String name, int lastCamp) throws InterruptedException {
    for (int camp = 0; camp <= lastCamp; camp++) {
      if (name.equals("dev")) Thread.sleep(60); // He carries the tent.
      came.merge(camp, 1, Integer::sum);
      if (camp < lastCamp) expedition.arriveAndAwaitAdvance();
      else expedition.arriveAndDeregister();
    }
    return null;
  }

  public static void main(String[] args) throws Exception {
    var pool = Executors.newCachedThreadPool();
    // The guide is the first party, so that nobody leaves camp 0 before all have registered.
    var climbers = LAST_CAMP.keySet().stream().map(name -> {
      expedition.register();
      return pool.submit(() -> climb(name, LAST_CAMP.get(name)));
    }).toList();
    pool.shutdown();
    expedition.arriveAndDeregister();
    for (var climber : climbers) climber.get();
    System.out.println("over: " + expedition.isTerminated());
  }
}
