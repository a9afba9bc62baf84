import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.state.ConnectionState;

/** Curator's nearest match to an executor: a queue with a lock path, which keeps an item until it has been consumed. */
final class JobShapes {
    private static final QueueSerializer<Integer> NUMBERS = new QueueSerializer<>() {
        public byte[] serialize(Integer job) {
            return ByteBuffer.allocate(4).putInt(job).array();
        }

        public Integer deserialize(byte[] bytes) {
            return ByteBuffer.wrap(bytes).getInt();
        }
    };

    /** The same load as in job-loops.ts. Each worker has a pool of as many threads as there are tasks. */
    static void jobs(Trial trial) throws Exception {
        Map<Integer, CompletableFuture<Void>> unstarted = new ConcurrentHashMap<>();
        Map<Integer, Long> submittedNanos = new ConcurrentHashMap<>();
        AtomicInteger next = new AtomicInteger(), repeats = new AtomicInteger();
        QueueConsumer<Integer> consumer = new QueueConsumer<>() {
            public void consumeMessage(Integer job) {
                CompletableFuture<Void> started = unstarted.remove(job);
                if (started == null) repeats.incrementAndGet();
                else {
                    trial.record(submittedNanos.remove(job));
                    started.complete(null);
                }
            }

            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        };
        List<DistributedQueue<Integer>> queues = new ArrayList<>();
        List<ExecutorService> pools = new ArrayList<>();
        for (CuratorFramework client : trial.clients) {
            ExecutorService pool = Executors.newFixedThreadPool(trial.tasks);
            DistributedQueue<Integer> queue = QueueBuilder
                .builder(client, queues.isEmpty() ? null : consumer, NUMBERS, trial.root + "/queue")
                .lockPath(trial.root + "/locks").putInBackground(false).executor(pool).buildQueue();
            queue.start();
            queues.add(queue);
            pools.add(pool);
        }
        for (int task = 0; task < 2 * (queues.size() - 1) * trial.tasks; task++) {
            trial.loop(() -> {
                int job = next.incrementAndGet();
                CompletableFuture<Void> started = new CompletableFuture<>();
                submittedNanos.put(job, System.nanoTime());
                unstarted.put(job, started);
                queues.get(0).put(job);
                started.get();
            });
        }
        trial.check(() -> {
            for (DistributedQueue<Integer> queue : queues) queue.close();
            pools.forEach(ExecutorService::shutdownNow);
            Trial.require(repeats.get() == 0, "a job was started twice");
        });
    }
}
