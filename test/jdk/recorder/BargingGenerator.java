package recorder;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;

/** Scenarios in which someone passes the queue: on a semaphore that is fair, on one that is not, and on a read lock. */
final class BargingGenerator extends Generator {
  final boolean fair;

  BargingGenerator(Random random, int index) {
    super(random, index / 3);
    fair = index % 3 != 1;
  }

  static Map<String, Object> scenario(long seed, int index) throws Exception {
    Random random = new Random(new SplittableRandom(seed * 1_000_003 + index).nextLong());
    String primitive = index % 3 == 2 ? "ReentrantReadWriteLock" : "Semaphore";
    String name = String.format("%s/barging-%d-%02d", primitive, seed, index);
    while (true) {
      var scenario = new BargingGenerator(random, index).attempt(name, primitive);
      if (scenario != null && Json.list(scenario.get("tags")).contains("barging")) return scenario;
    }
  }

  @Override List<Object> constructorArgs(String primitive) {
    return primitive.equals("Semaphore") ? List.of(pick(2L, 3L, 3L, 4L), fair) : List.of(true);
  }

  @Override void semaphore(int block) {
    super.semaphore(block);
    if (run.queueLength() == 0) {
      offer(block * 6, "acquire", pick(2L, 3L, 4L));
      return;
    }
    offer(10, "tryAcquire", pick(1L, 1L, 2L));
    offer(6, "tryAcquire", 1L, brief());
    offer(block * 2, "acquire");
    offer(6, pick("getQueuedThreads", "toString"));
  }

  @Override void readWrite(int block) {
    super.readWrite(block);
    if (me.readHolds + me.exclusiveHolds == 0) offer(run.queueLength() > 0 ? 40 : 8, "readLock.tryLock");
    offer(8, pick("getOwner", "getQueuedThreads", "getQueuedReaderThreads", "getQueuedWriterThreads", "toString"));
  }
}
