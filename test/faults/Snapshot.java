import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Writes a snapshot. Arguments: the data folder, then the nodes as snapshot.ts describes them, parents first. */
public class Snapshot {
  public static void main(String[] args) throws Exception {
    DataTree tree = new DataTree();
    for (int i = 1; i < args.length; i++) {
      String[] node = args[i].split(" ", 4);
      tree.createNode(node[0], node[3].getBytes(), ZooDefs.Ids.OPEN_ACL_UNSAFE, 0, i, 1, 0);
      tree.getNode(node[0]).stat.setCversion(Integer.parseInt(node[1]));
      tree.getNode(node[0]).stat.setVersion(Integer.parseInt(node[2]));
    }
    tree.lastProcessedZxid = 1;
    File folder = new File(args[0]);
    new FileTxnSnapLog(folder, folder).save(tree, new ConcurrentHashMap<>(), true);
  }
}
