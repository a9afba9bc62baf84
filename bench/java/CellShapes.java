import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryNTimes;

/** The workloads of barriers, counters and queues. */
final class CellShapes {
    /**
     * Curator has no cyclic barrier. The cheapest stand-in enters a double barrier on a new path each generation,
     * and never leaves. An operation is a generation, as the first party sees it.
     */
    static void barrier(Trial trial) {
        int parties = trial.clients.size();
        AtomicLong arrivals = new AtomicLong(), last = new AtomicLong(Long.MAX_VALUE);
        for (CuratorFramework client : trial.clients) {
            boolean isFirst = client == trial.clients.get(0);
            trial.once(() -> {
                for (long generation = 1; generation <= last.get(); generation++) {
                    if (isFirst && trial.isTimeUp()) last.set(generation);
                    arrivals.incrementAndGet();
                    long startNanos = System.nanoTime();
                    new DistributedDoubleBarrier(client, trial.root + "/" + generation, parties).enter();
                    if (isFirst) trial.record(startNanos);
                    Trial.require(arrivals.get() >= generation * parties, "a party passed before all had arrived");
                }
            });
        }
        trial.check(() -> Trial.require(arrivals.get() == (long) trial.ops() * parties, "an arrival is missing"));
    }

    /** Also stands in for a latch, which Curator lacks. A conflict is retried at once. */
    static void count(Trial trial, long initial, long delta) throws Exception {
        Set<Long> given = ConcurrentHashMap.newKeySet();
        for (CuratorFramework client : trial.clients) {
            var counter = new DistributedAtomicLong(client, trial.root + "/count", new RetryNTimes(0, 0));
            Trial.Step first = trial.attach(() -> counter.initialize(initial));
            for (int task = 0; task < trial.tasks; task++) {
                trial.loop(first, () -> {
                    long startNanos = System.nanoTime();
                    AtomicValue<Long> result;
                    do result = counter.add(delta);
                    while (!result.succeeded());
                    trial.record(startNanos);
                    Trial.require(given.add(result.postValue()), "a number was given twice");
                });
            }
            trial.check(() -> Trial.require(
                counter.get().postValue() == initial + delta * trial.ops(), "the total is wrong"));
        }
    }

    /** Each task puts an item and takes one, so the queue's length is the same for a fast side and a slow one. */
    static void queue(Trial trial) throws Exception {
        Set<String> untaken = ConcurrentHashMap.newKeySet();
        AtomicLong next = new AtomicLong();
        for (CuratorFramework client : trial.clients) {
            var queue = new SimpleDistributedQueue(client, trial.root);
            // The first use makes sure of the path.
            if (!trial.young) queue.peek();
            for (int task = 0; task < trial.tasks; task++) {
                trial.loop(() -> {
                    long startNanos = System.nanoTime();
                    String item = Long.toString(next.incrementAndGet());
                    untaken.add(item);
                    queue.offer(item.getBytes(StandardCharsets.UTF_8));
                    String taken = new String(queue.take(), StandardCharsets.UTF_8);
                    Trial.require(untaken.remove(taken), "an item was taken twice");
                    trial.record(startNanos);
                });
            }
            trial.check(() -> Trial.require(untaken.isEmpty() && queue.peek() == null, "an item is left"));
        }
    }
}
