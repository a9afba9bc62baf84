import java.io.Closeable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

/** The same loads as in closing-shapes.ts. */
final class ClosingShapes {
    private static final int SETTLE_MS = 15;

    /** Returns once the client holds, with what must be closed ahead of the client. */
    private interface Hold {
        Closeable take(CuratorFramework client) throws Exception;
    }

    /** Waits its turn, lets go, and gives the time of the grant. */
    private interface Follow {
        long grantedNanos(CuratorFramework client) throws Exception;
    }

    static void holder(Trial trial) {
        closeAgainAndAgain(trial, client -> {
            new InterProcessMutex(client, trial.root).acquire();
            return () -> {};
        }, client -> {
            var lock = new InterProcessMutex(client, trial.root);
            lock.acquire();
            long grantedNanos = System.nanoTime();
            lock.release();
            return grantedNanos;
        });
    }

    static void leader(Trial trial) {
        closeAgainAndAgain(trial, client -> {
            var elected = new CountDownLatch(1);
            LeaderSelector selector = stand(client, trial.root, () -> {
                elected.countDown();
                // Closing the selector interrupts this.
                Thread.sleep(Long.MAX_VALUE);
            });
            elected.await();
            return selector;
        }, client -> {
            var elected = new CompletableFuture<Long>();
            try (var selector = stand(client, trial.root, () -> elected.complete(System.nanoTime()))) {
                long grantedNanos = elected.get();
                while (!client.getChildren().forPath(trial.root).isEmpty()) Thread.sleep(1);
                return grantedNanos;
            }
        });
    }

    private static LeaderSelector stand(CuratorFramework client, String path, Trial.Step term) {
        var selector = new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
            public void takeLeadership(CuratorFramework leader) throws Exception {
                term.run();
            }
        });
        selector.start();
        return selector;
    }

    private static void closeAgainAndAgain(Trial trial, Hold hold, Follow follow) {
        trial.loop(() -> {
            CuratorFramework leaver = trial.start(1);
            Closeable held = hold.take(leaver);
            var followed = new FutureTask<>(() -> follow.grantedNanos(trial.clients.get(0)));
            new Thread(followed).start();
            while (!followed.isDone() && leaver.getChildren().forPath(trial.root).size() < 2) Thread.sleep(1);
            Thread.sleep(SETTLE_MS);
            long closedNanos = System.nanoTime();
            held.close();
            leaver.close();
            Trial.require(followed.get() > closedNanos, "exclusion was violated");
            trial.record(closedNanos, followed.get());
        });
    }
}
