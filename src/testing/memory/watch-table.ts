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

const KINDS: readonly WatchKind[] = ['data', 'children'];

/**
 * The server's watches. Before ZooKeeper 3.9.0 a link has one place for each path and kind, and a recursive watch
 * takes that of both kinds. So it displaces one-shot watches, is displaced by them, and counts twice.
 */
export class WatchTable {
  /** As from 3.9.0, where a recursive watch has a place of its own. */
  areApart = false;
  readonly #oneShot: Record<WatchKind, Index> = { data: new Index(), children: new Index() };
  readonly #recursive: Record<WatchKind, Index> = { data: new Index(), children: new Index() };

  count(kind: WatchKind): number {
    return this.#oneShot[kind].size + this.#recursive[kind].size;
  }

  add(kind: WatchKind, path: string, watcher: Watcher): void {
    if (!this.areApart) this.#recursive[kind].remove(path, watcher);
    this.#oneShot[kind].add(path, watcher);
  }

  addRecursive(path: string, watcher: Watcher): void {
    if (this.areApart) return this.#recursive.data.add(path, watcher);
    for (const kind of KINDS) {
      this.#oneShot[kind].remove(path, watcher);
      this.#recursive[kind].add(path, watcher);
    }
  }

  /** Tells whether there was such a watch. */
  remove(which: WatchKind | 'any', path: string, watcher: Watcher): boolean {
    const tables = this.areApart && which !== 'any' ? [this.#oneShot] : [this.#oneShot, this.#recursive];
    const indexes = (which === 'any' ? KINDS : [which]).flatMap((kind) => tables.map((table) => table[kind]));
    return indexes.map((index) => index.remove(path, watcher)).includes(true);
  }

  removeAll(watcher: Watcher): void {
    for (const kind of KINDS) {
      this.#oneShot[kind].removeAll(watcher);
      this.#recursive[kind].removeAll(watcher);
    }
  }

  fire({ type, node }: Change): void {
    // Whoever has several watches that cover the change is told once.
    const told = new Set<Watcher>();
    for (const kind of type === 'NodeDeleted' ? KINDS : (['data'] as const)) {
      for (const watcher of this.#oneShot[kind].take(node.path)) told.add(watcher);
      for (let above: Znode | undefined = node; above; above = above.parent)
        for (const watcher of this.#recursive[kind].at(above.path)) told.add(watcher);
    }
    tell(told, type, node);
    if (type === 'NodeDataChanged' || node.parent === undefined) return;
    tell(this.#oneShot.children.take(node.parent.path), 'NodeChildrenChanged', node.parent);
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

  at(path: string): Iterable<Watcher> {
    return this.#watchers.get(path) ?? [];
  }

  take(path: string): Watcher[] {
    const watchers = [...this.at(path)];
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
