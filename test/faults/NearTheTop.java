import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Writes a snapshot with parents /0, /1 and so on. Arguments: data folder, how many, their next number. */
public class NearTheTop {
  public static void main(String[] args) throws Exception {
    DataTree tree = new DataTree();
    for (int i = 0; i < Integer.parseInt(args[1]); i++) {
      tree.createNode("/" + i, new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, 0, i + 1, 1, 0);
      tree.getNode("/" + i).stat.setCversion(Integer.parseInt(args[2]));
    }
    tree.lastProcessedZxid = 1;
    File folder = new File(args[0]);
    new FileTxnSnapLog(folder, folder).save(tree, new ConcurrentHashMap<>(), true);
  }
}
