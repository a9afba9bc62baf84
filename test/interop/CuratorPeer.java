import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.StandardLockInternalsDriver;
import org.apache.curator.retry.RetryNTimes;

/** Curator's side of the protocol in peer.ts. */
public class CuratorPeer {
  public static void main(String[] args) throws Exception {
    CuratorFramework client =
        CuratorFrameworkFactory.builder()
            .connectString(args[0])
            .retryPolicy(new RetryNTimes(3, 100))
            .defaultData("peer".getBytes())
            .ensembleTracker(false)
            .build();
    client.start();
    client.blockUntilConnected();
    System.out.println("ready");

    Map<String, InterProcessMutex> mutexes = new HashMap<>();
    Map<String, InterProcessReadWriteLock> pairs = new HashMap<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      String path = words[2];
      InterProcessReadWriteLock pair = pairs.computeIfAbsent(path, p -> new InterProcessReadWriteLock(client, p));
      InterProcessMutex lock =
          switch (words[1]) {
            case "read" -> pair.readLock();
            case "write" -> pair.writeLock();
            default -> mutexes.computeIfAbsent(path, p -> new InterProcessMutex(client, p));
          };
      boolean done = true;
      switch (words[0]) {
        case "keepsPlace" -> done = downgradeKeepsPlace();
        case "lock" -> lock.acquire();
        case "try" -> done = lock.acquire(0, TimeUnit.SECONDS);
        default -> lock.release();
      }
      System.out.println(done ? "yes" : "no");
    }
    client.close();
  }

  /** This method came with the fix for CURATOR-621. */
  private static boolean downgradeKeepsPlace() {
    return Arrays.stream(StandardLockInternalsDriver.class.getDeclaredMethods())
        .anyMatch(method -> method.getName().equals("getSortingSequence"));
  }
}
