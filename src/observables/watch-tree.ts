import { defer, map, type Observable } from 'rxjs';
import type { Client, NodeData } from '../client/client.js';
import { runtimeOf } from '../client/runtime.js';
import { checkPath } from '../core/paths.js';
import { copyNode } from './copy-node.js';
import { Snapshots } from './snapshots.js';
import { treeChanges } from './tree-changes.js';

/**
 * A znode and all below it, by full path: first when wholly loaded, then after changes, which may coalesce.
 * A missing node is an empty map. A map never changes, and its unchanged entries are the same objects in the next.
 *
 * One change costs one or two reads, however large the tree. It needs ZooKeeper 3.6, and fails with `NO_AUTH` if it
 * meets a node that it may not read. Otherwise it behaves as {@link watchData} does.
 */
export function watchTree(client: Client, path: string): Observable<ReadonlyMap<string, NodeData>> {
  const changes$ = treeChanges(runtimeOf(client), checkPath(path));
  return defer(() => {
    const snapshots = new Snapshots<NodeData>();
    return changes$.pipe(
      map((changes) => {
        for (const { path: changed, after } of changes) {
          if (after) snapshots.set(changed, copyNode(after));
          else snapshots.delete(changed);
        }
        return snapshots.take();
      }),
    );
  });
}
