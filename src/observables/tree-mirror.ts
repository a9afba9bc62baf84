/**
 * A copy of a node and all below it.
 *
 * An event only says which node to read, and replies are applied in the order they come, so no entry goes back in
 * time. A server sends the event of a change before any reply that shows it. So once nothing is left to read, the
 * copy is the tree as it stood at the last reply. Short of that, it is still a tree: every entry has its parent.
 */
import type { NodeData } from '../client/client.js';
import { parentOf } from '../core/paths.js';
import type { Reader } from '../core/reader.js';
import type { NodeEventType, Stat } from '../core/znode.js';
import { copyNode } from './copy-node.js';

/** Enough to fill a distant link, and few enough that the client's other requests do not queue for long. */
const MAX_READS_UNDER_WAY = 256;

/** `before` is missing for a node that is new, and `after` for one that has gone. */
export interface TreeChange {
  readonly path: string;
  readonly before: NodeData | undefined;
  readonly after: NodeData | undefined;
}

export class TreeMirror {
  readonly #root: string;
  /** Parents come before their children. */
  readonly #nodes = new Map<string, NodeData>();
  readonly #children = new Map<string, Set<string>>();
  /** What must be read, and whether its data is known to have changed. */
  #stale = new Map<string, boolean>();
  /** What each node was at the last `takeChanges`, if it has changed since. */
  readonly #before = new Map<string, NodeData | undefined>();

  constructor(root: string) {
    this.#root = root;
  }

  get isStale(): boolean {
    return this.#stale.size > 0;
  }

  notified(type: NodeEventType, path: string): void {
    // A parent's stat counts its children.
    if (type !== 'NodeDataChanged' && path !== this.#root) this.#doubt(parentOf(path));
    this.#stale.set(path, true);
  }

  /** Looks at every node, a level at a time. Only those that are new or changed have their data read. */
  async load(reader: Reader, isWanted: () => boolean): Promise<void> {
    this.#stale.clear();
    for (let level = [this.#root]; level.length > 0;) {
      const below: string[] = [];
      await sideBySide(level, isWanted, async (path) => {
        await this.#refresh(reader, path, false);
        const listing = this.#nodes.get(path)?.stat.numChildren && (await reader.read('getChildren', path));
        const names = listing ? listing.children.sort() : [];
        const children = new Set(names.map((name) => `${path === '/' ? '' : path}/${name}`));
        for (const known of this.#children.get(path) ?? []) if (!children.has(known)) this.#remove(known);
        for (const child of children) below.push(child);
      });
      level = below;
    }
  }

  /** Reads what the events so far have named. */
  async catchUp(reader: Reader, isWanted: () => boolean): Promise<void> {
    const stale = this.#stale;
    this.#stale = new Map();
    await sideBySide([...stale], isWanted, ([path, hasNewData]) => this.#refresh(reader, path, hasNewData));
  }

  takeChanges(): TreeChange[] {
    const changes = Array.from(this.#before, ([path, before]) => ({
      path,
      before,
      after: this.#nodes.get(path),
    }));
    this.#before.clear();
    return changes.filter(({ before, after }) => before !== after);
  }

  /** The whole tree, as the changes that would make it. */
  contents(): TreeChange[] {
    return Array.from(this.#nodes, ([path, after]) => ({ path, before: undefined, after }));
  }

  async #refresh(reader: Reader, path: string, hasNewData: boolean): Promise<void> {
    const known = this.#nodes.get(path);
    if (known && !hasNewData) {
      const stat = await reader.read('exists', path);
      if (!stat) return this.#remove(path);
      if (isSameWrite(stat, known.stat)) return this.#store(path, { ...known, stat });
    }
    const found = await reader.read('getData', path);
    if (found) this.#store(path, copyNode(found));
    else this.#remove(path);
  }

  #store(path: string, node: NodeData): void {
    const known = this.#nodes.get(path);
    if (known && isSameWrite(node.stat, known.stat) && hasSameRest(node.stat, known.stat)) return;
    if (!known && path !== this.#root) {
      const parent = parentOf(path);
      if (!this.#nodes.has(parent)) {
        // The parent was made after we looked for it, or is unreadable and so sent no event. Reading it tells which.
        this.#doubt(parent);
        this.#stale.set(path, true);
        return;
      }
      this.#children.set(parent, (this.#children.get(parent) ?? new Set<string>()).add(path));
    }
    this.#remember(path);
    this.#nodes.set(path, node);
  }

  /** What was below it has gone too. */
  #remove(top: string): void {
    if (!this.#nodes.has(top)) return;
    this.#children.get(parentOf(top))?.delete(top);
    const branch = [top];
    for (const path of branch) {
      for (const child of this.#children.get(path) ?? []) branch.push(child);
      this.#remember(path);
      this.#nodes.delete(path);
      this.#children.delete(path);
    }
  }

  #doubt(path: string): void {
    if (!this.#stale.has(path)) this.#stale.set(path, false);
  }

  #remember(path: string): void {
    if (!this.#before.has(path)) this.#before.set(path, this.#nodes.get(path));
  }
}

/** The time too, since an ensemble that was restored from a backup uses its zxids again. */
function isSameWrite(a: Stat, b: Stat): boolean {
  return a.mzxid === b.mzxid && a.mtime === b.mtime && a.version === b.version;
}

function hasSameRest(a: Stat, b: Stat): boolean {
  return (
    a.pzxid === b.pzxid &&
    a.cversion === b.cversion &&
    a.numChildren === b.numChildren &&
    a.aversion === b.aversion
  );
}

/** Starts no more after a failure, or once the work is not wanted. */
async function sideBySide<T>(
  items: readonly T[],
  isWanted: () => boolean,
  visit: (item: T) => Promise<void>,
): Promise<void> {
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      while (next < items.length && isWanted()) await visit(items[next++]!);
    } finally {
      next = items.length;
    }
  };
  await Promise.all(Array.from({ length: Math.min(items.length, MAX_READS_UNDER_WAY) }, work));
}
