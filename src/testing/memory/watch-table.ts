import type { WatchKind } from '../../core/connection.js';
import type { NodeEventType } from '../../core/znode.js';
import { permits, type Identity } from './acl.js';
import type { WatchesToRestore } from './messages.js';
import type { Change } from './transaction.js';
import type { Tree, Znode } from './tree.js';

/** The server's end of one link. Watches belong to it, and not to the session. */
export interface Watcher {
  readonly identity: Identity;
  notify(type: NodeEventType, path: string): void;
}

/** The server's one-shot watches. */
export class WatchTable {
  readonly #byKind: Record<WatchKind, Index> = { data: new Index(), children: new Index() };

  count(kind: WatchKind): number {
    return this.#byKind[kind].size;
  }

  add(kind: WatchKind, path: string, watcher: Watcher): void {
    this.#byKind[kind].add(path, watcher);
  }

  /** Tells whether there was such a watch. */
  remove(kind: WatchKind, path: string, watcher: Watcher): boolean {
    return this.#byKind[kind].remove(path, watcher);
  }

  removeAll(watcher: Watcher): void {
    this.#byKind.data.removeAll(watcher);
    this.#byKind.children.removeAll(watcher);
  }

  fire({ type, node }: Change): void {
    const { data, children } = this.#byKind;
    const onNode = data.take(node.path);
    // Whoever has both kinds of watch on a deleted node is told once.
    const told = type === 'NodeDeleted' ? new Set([...onNode, ...children.take(node.path)]) : onNode;
    tell(told, type, node);
    if (type === 'NodeDataChanged' || node.parent === undefined) return;
    tell(children.take(node.parent.path), 'NodeChildrenChanged', node.parent);
  }

  /** Fires the watches whose change was missed, and sets the rest. A node that came and went goes unnoticed. */
  restore({ sinceZxid, batches }: WatchesToRestore, tree: Tree, watcher: Watcher): void {
    for (const path of batches.flatMap(({ present }) => present)) {
      const node = tree.get(path);
      if (node === undefined) watcher.notify('NodeDeleted', path);
      else if (node.mzxid > sinceZxid) watcher.notify('NodeDataChanged', path);
      else this.add('data', path, watcher);
    }
    for (const path of batches.flatMap(({ absent }) => absent)) {
      if (tree.get(path)) watcher.notify('NodeCreated', path);
      else this.add('data', path, watcher);
    }
    for (const path of batches.flatMap(({ children }) => children)) {
      const node = tree.get(path);
      if (node === undefined) watcher.notify('NodeDeleted', path);
      else if (node.pzxid > sinceZxid) watcher.notify('NodeChildrenChanged', path);
      else this.add('children', path, watcher);
    }
  }
}

/** Since the fix for CVE-2024-23944, a watch on a node that its owner may not read is spent in silence. */
function tell(watchers: Iterable<Watcher>, type: NodeEventType, node: Znode): void {
  for (const watcher of watchers) {
    if (permits(node.acl, watcher.identity, 'read')) watcher.notify(type, node.path);
  }
}

/** Watches of one kind, by path and by watcher. Empty sets are never kept. */
class Index {
  readonly #watchers = new Map<string, Set<Watcher>>();
  readonly #paths = new Map<Watcher, Set<string>>();

  get size(): number {
    return [...this.#paths.values()].reduce((sum, paths) => sum + paths.size, 0);
  }

  add(path: string, watcher: Watcher): void {
    this.#watchers.set(path, (this.#watchers.get(path) ?? new Set<Watcher>()).add(watcher));
    this.#paths.set(watcher, (this.#paths.get(watcher) ?? new Set<string>()).add(path));
  }

  remove(path: string, watcher: Watcher): boolean {
    return removeFrom(this.#watchers, path, watcher) && removeFrom(this.#paths, watcher, path);
  }

  removeAll(watcher: Watcher): void {
    for (const path of this.#paths.get(watcher) ?? []) this.remove(path, watcher);
  }

  take(path: string): Watcher[] {
    const watchers = [...(this.#watchers.get(path) ?? [])];
    for (const watcher of watchers) this.remove(path, watcher);
    return watchers;
  }
}

function removeFrom<K, V>(sets: Map<K, Set<V>>, key: K, value: V): boolean {
  const set = sets.get(key);
  if (!set?.delete(value)) return false;
  if (set.size === 0) sets.delete(key);
  return true;
}
