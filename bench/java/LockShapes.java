import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.zookeeper.CreateMode;

/** The workloads of locks and semaphores. A thread has its own object, since a shared one wakes all its waiters. */
final class LockShapes {
    private static final int PERMITS = 4, WRITER_WEIGHT = 1000;

    /** A critical section that fails if it is ever over its capacity. */
    private record Room(Trial trial, int capacity, AtomicInteger inside) {
        Room(Trial trial, int capacity) {
            this(trial, capacity, new AtomicInteger());
        }

        /** One operation: acquire, stay for the hold time, release. */
        void visit(Callable<AutoCloseable> acquire, int weight) throws Exception {
            long startNanos = System.nanoTime();
            try (AutoCloseable hold = acquire.call()) {
                trial.record(startNanos);
                Trial.require(inside.addAndGet(weight) <= capacity, "exclusion was violated");
                if (trial.holdMs > 0) Thread.sleep(trial.holdMs);
                inside.addAndGet(-weight);
            }
        }
    }

    static void lock(Trial trial) {
        Room room = new Room(trial, 1);
        for (CuratorFramework client : trial.clients) {
            for (int task = 0; task < trial.tasks; task++) {
                var lock = new InterProcessMutex(client, trial.root);
                trial.loop(() -> room.visit(() -> hold(lock), 1));
            }
        }
        checkFree(trial, trial.root);
    }

    static void keys(Trial trial) {
        for (int key = 0; key < trial.tasks; key++) {
            Room room = new Room(trial, 1);
            var lock = new InterProcessMutex(trial.clients.get(0), "/keys/" + key);
            trial.loop(() -> room.visit(() -> hold(lock), 1));
        }
        trial.check(() -> Trial.require(
            trial.clients.get(0).getZookeeperClient().getZooKeeper().getEphemerals("/keys").isEmpty(),
            "a lock is still held"));
    }

    static void semaphore(Trial trial) throws Exception {
        Room room = new Room(trial, PERMITS);
        new InterProcessSemaphoreV2(trial.clients.get(0), trial.root, PERMITS).acquire().close();
        for (CuratorFramework client : trial.clients) {
            for (int task = 0; task < trial.tasks; task++) {
                var semaphore = new InterProcessSemaphoreV2(client, trial.root, PERMITS);
                trial.loop(() -> room.visit(semaphore::acquire, 1));
            }
        }
        checkFree(trial, trial.root + "/leases");
    }

    static void readWrite(Trial trial) {
        Room room = new Room(trial, WRITER_WEIGHT);
        for (CuratorFramework client : trial.clients) {
            for (int task = 0; task < trial.tasks; task++) {
                var lock = new InterProcessReadWriteLock(client, trial.root);
                trial.loop(() -> {
                    boolean writes = ThreadLocalRandom.current().nextInt(10) == 0;
                    room.visit(() -> hold(writes ? lock.writeLock() : lock.readLock()), writes ? WRITER_WEIGHT : 1);
                });
            }
        }
        checkFree(trial, trial.root);
    }

    /** Every task queues behind a holder beforehand, so only the hand-overs are timed. */
    static void line(Trial trial) throws Exception {
        Room room = new Room(trial, 1);
        CuratorFramework first = trial.clients.get(0);
        // A mutex is released by its own thread, and the timed task is another. So the holder is a bare node.
        String gate = first.create().withMode(CreateMode.EPHEMERAL_SEQUENTIAL).forPath(trial.root + "/lock-");
        List<FutureTask<Void>> visits = new ArrayList<>();
        for (CuratorFramework client : trial.clients) {
            for (int task = 0; task < trial.tasks; task++) {
                var visit = new FutureTask<Void>(() -> {
                    room.visit(() -> hold(new InterProcessMutex(client, trial.root)), 1);
                    return null;
                });
                visits.add(visit);
                new Thread(visit).start();
            }
        }
        // Each waiter has its list and has set its watch once the server has a watch for each.
        while (trial.watchCount() < visits.size()) Thread.sleep(20);
        trial.once(() -> {
            first.delete().forPath(gate);
            for (FutureTask<Void> visit : visits) visit.get();
        });
        checkFree(trial, trial.root);
    }

    private static AutoCloseable hold(InterProcessLock lock) throws Exception {
        lock.acquire();
        return lock::release;
    }

    private static void checkFree(Trial trial, String path) {
        trial.check(() -> Trial.require(
            trial.clients.get(0).getChildren().forPath(path).isEmpty(), path + " is still held"));
    }
}
