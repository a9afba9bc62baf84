import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryNTimes;

/** One run of a workload. A shape adds its tasks and checks, which are then run and timed. */
final class Trial {
    interface Step {
        void run() throws Exception;
    }

    final List<CuratorFramework> clients = new ArrayList<>();
    final int tasks, holdMs;
    final String root;
    final boolean young;
    private final String[] addresses;
    private final List<Step> checks = new ArrayList<>();
    private final Queue<Long> waitsNanos = new ConcurrentLinkedQueue<>();
    private final CountDownLatch go = new CountDownLatch(1);
    private final AtomicInteger unfinished = new AtomicInteger();
    private final CompletableFuture<Void> done = new CompletableFuture<>();
    private final AtomicInteger ops = new AtomicInteger();
    private volatile long deadlineNanos;
    private volatile int mostOps;

    Trial(int sessions, int tasks, int holdMs, String servers, String root, boolean young)
            throws InterruptedException {
        this.young = young;
        this.tasks = tasks;
        this.holdMs = holdMs;
        this.root = root;
        this.addresses = servers.split(",");
        for (int i = 0; i < sessions; i++) clients.add(start(addressOf(i)));
        for (CuratorFramework client : clients) {
            require(client.blockUntilConnected(30, TimeUnit.SECONDS), "no server at " + servers);
        }
    }

    /** Each client connects to one server, and they take the servers in turn. */
    String addressOf(int client) {
        return addresses[client % addresses.length];
    }

    static CuratorFramework start(String address) {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(address)
            .sessionTimeoutMs(30_000).retryPolicy(new RetryNTimes(3, 100)).ensembleTracker(false)
            .dontUseContainerParents().defaultData(new byte[0]).build();
        client.start();
        return client;
    }

    static void require(boolean condition, String failure) {
        if (!condition) throw new IllegalStateException(failure);
    }

    /** Of the first server. */
    int watchCount() throws Exception {
        String[] place = addresses[0].split(":");
        try (Socket socket = new Socket(place[0], Integer.parseInt(place[1]))) {
            socket.getOutputStream().write("wchs".getBytes(StandardCharsets.US_ASCII));
            String text = new String(socket.getInputStream().readAllBytes(), StandardCharsets.US_ASCII);
            return Integer.parseInt(text.substring(text.lastIndexOf(':') + 1).trim());
        }
    }

    int ops() {
        return ops.get();
    }

    boolean isTimeUp() {
        return ops() >= mostOps || System.nanoTime() - deadlineNanos >= 0;
    }

    /** Starts a thread now, so that starting it is not timed. It waits for {@link #run}. */
    void once(Step task) {
        unfinished.incrementAndGet();
        new Thread(() -> {
            try {
                go.await();
                task.run();
                if (unfinished.decrementAndGet() == 0) done.complete(null);
            } catch (Throwable failure) {
                done.completeExceptionally(failure);
            }
        }).start();
    }

    /** Adds a task that repeats a step until the time is up. */
    void loop(Step step) {
        loop(() -> {}, step);
    }

    /** Takes an object's first use now, unless it is to be measured. Gives what is left for the object's tasks to do. */
    Step attach(Step firstUse) throws Exception {
        if (young) return firstUse;
        firstUse.run();
        return () -> {};
    }

    void loop(Step first, Step step) {
        once(() -> {
            first.run();
            do step.run();
            while (!isTimeUp());
        });
    }

    void check(Step check) {
        checks.add(check);
    }

    /** Counts one operation, whose wait ends now. */
    void record(long startNanos) {
        record(startNanos, System.nanoTime());
    }

    void record(long startNanos, long endNanos) {
        waitsNanos.add(endNanos - startNanos);
        ops.incrementAndGet();
    }

    String run(double seconds, int mostOps) throws Exception {
        this.mostOps = mostOps;
        long startNanos = System.nanoTime();
        deadlineNanos = startNanos + (long) (seconds * 1e9);
        go.countDown();
        done.get();
        double elapsed = (System.nanoTime() - startNanos) / 1e9;
        double[] waitsMs = waitsNanos.stream().mapToDouble(nanos -> nanos / 1e6).sorted().toArray();
        int ops = waitsMs.length;
        return String.format(Locale.ROOT, "{\"ops\":%d,\"seconds\":%f,\"p50Ms\":%f,\"p99Ms\":%f,\"maxMs\":%f}",
            ops, elapsed, waitsMs[ops / 2], waitsMs[(int) (ops * 0.99)], waitsMs[ops - 1]);
    }

    void finish() throws Exception {
        for (Step check : checks) check.run();
        // Closing a client takes about 100 ms, nearly all of it asleep.
        List<Thread> closers = clients.stream().map(client -> new Thread(client::close)).toList();
        closers.forEach(Thread::start);
        for (Thread closer : closers) closer.join();
    }
}
