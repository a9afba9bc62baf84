import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

/**
 * The same loads as in closing-shapes.ts.
 *
 * A ZooKeeper client that closes sleeps for 100 ms inside a monitor that the JVM's other clients need in order to send.
 * A successor in another process would not wait for that, so the client that closes has a class loader of its own.
 */
public final class ClosingShapes {
    private static final int SETTLE_MS = 15;
    private static ClassLoader apart;

    /** Returns once a new client holds the lock, with what closes it. */
    public static AutoCloseable hold(String address, String path) throws Exception {
        CuratorFramework client = Trial.start(address);
        new InterProcessMutex(client, path).acquire();
        return client;
    }

    /** Returns once a new client leads, with what closes it. */
    public static AutoCloseable lead(String address, String path) throws Exception {
        CuratorFramework client = Trial.start(address);
        var elected = new CountDownLatch(1);
        LeaderSelector selector = stand(client, path, () -> {
            elected.countDown();
            // Closing the selector interrupts this.
            Thread.sleep(Long.MAX_VALUE);
        });
        elected.await();
        return () -> {
            selector.close();
            client.close();
        };
    }

    static void holder(Trial trial) throws Exception {
        closeAgainAndAgain(trial, "hold", () -> {
            var lock = new InterProcessMutex(trial.clients.get(0), trial.root);
            lock.acquire();
            long grantedNanos = System.nanoTime();
            lock.release();
            return grantedNanos;
        });
    }

    static void leader(Trial trial) throws Exception {
        closeAgainAndAgain(trial, "lead", () -> {
            var elected = new CompletableFuture<Long>();
            try (var selector = stand(trial.clients.get(0), trial.root, () -> elected.complete(System.nanoTime()))) {
                long grantedNanos = elected.get();
                while (inLine(trial) > 0) Thread.sleep(1);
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

    private static int inLine(Trial trial) throws Exception {
        return trial.clients.get(0).getChildren().forPath(trial.root).size();
    }

    private static Method loadApart(String method) throws Exception {
        if (apart == null) {
            List<URL> urls = new ArrayList<>();
            for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
                urls.add(new File(entry).toURI().toURL());
            }
            apart = new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
        }
        return apart.loadClass("ClosingShapes").getMethod(method, String.class, String.class);
    }

    /** {@code follow} waits its turn, lets go, and gives the time of its grant. */
    private static void closeAgainAndAgain(Trial trial, String method, Callable<Long> follow) throws Exception {
        Method take = loadApart(method);
        trial.loop(() -> {
            AutoCloseable leaver = (AutoCloseable) take.invoke(null, trial.addressOf(1), trial.root);
            var followed = new FutureTask<>(follow);
            new Thread(followed).start();
            while (!followed.isDone() && inLine(trial) < 2) Thread.sleep(1);
            Thread.sleep(SETTLE_MS);
            long closedNanos = System.nanoTime();
            leaver.close();
            Trial.require(followed.get() > closedNanos, "exclusion was violated");
            trial.record(closedNanos, followed.get());
        });
    }
}
