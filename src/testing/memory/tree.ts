import { NO_DATA, OPEN_ACL, type Acl, type Stat } from '../../core/znode.js';

export interface Znode {
  readonly path: string;
  readonly name: string;
  readonly parent: Znode | undefined;
  readonly acl: readonly Acl[];
  readonly isContainer: boolean;
  readonly ephemeralOwner: bigint;
  readonly czxid: bigint;
  readonly ctime: number;
  data: Buffer;
  version: number;
  mzxid: bigint;
  mtime: number;
  pzxid: bigint;
  /** How many children it has ever been given, which is the next sequence number. */
  created: number;
  children?: Set<string>;
}

const READ_ONLY: readonly Acl[] = [{ scheme: 'world', id: 'anyone', permissions: ['read'] }];

/** The nodes that every server starts with, and that cannot be deleted. */
export const BUILT_IN: ReadonlySet<string> = new Set([
  '/',
  '/zookeeper',
  '/zookeeper/config',
  '/zookeeper/quota',
]);

/** The nodes and their indexes. The rules for changing them are in `Transaction`. */
export class Tree {
  readonly #nodes = new Map<string, Znode>();
  readonly #ephemerals = new Map<bigint, Set<Znode>>();

  constructor() {
    for (const path of BUILT_IN) {
      const slash = path.lastIndexOf('/');
      this.add({
        path,
        name: path.slice(slash + 1),
        parent: this.get(path.slice(0, slash)),
        acl: path === '/zookeeper/config' ? READ_ONLY : OPEN_ACL,
        isContainer: false,
        ephemeralOwner: 0n,
        czxid: 0n,
        ctime: 0,
        data: NO_DATA,
        version: 0,
        mzxid: 0n,
        mtime: 0,
        pzxid: 0n,
        created: 0,
      });
    }
  }

  /** How many nodes clients have made. */
  get size(): number {
    return this.#nodes.size - BUILT_IN.size;
  }

  /** The nodes that clients have made, sorted. */
  paths(): string[] {
    return [...this.#nodes.keys()].filter((path) => !BUILT_IN.has(path)).sort();
  }

  /** As in ZooKeeper, the empty path is another name for the root. */
  get(path: string): Znode | undefined {
    return this.#nodes.get(path || '/');
  }

  ephemeralsOf(sessionId: bigint): Znode[] {
    return [...(this.#ephemerals.get(sessionId) ?? [])];
  }

  add(node: Znode): void {
    this.#nodes.set(node.path, node);
    if (node.parent) (node.parent.children ??= new Set()).add(node.name);
    if (node.ephemeralOwner === 0n) return;
    const owned = this.#ephemerals.get(node.ephemeralOwner) ?? new Set();
    this.#ephemerals.set(node.ephemeralOwner, owned.add(node));
  }

  remove(node: Znode): void {
    this.#nodes.delete(node.path);
    node.parent?.children?.delete(node.name);
    const owned = this.#ephemerals.get(node.ephemeralOwner);
    if (owned?.delete(node) && owned.size === 0) this.#ephemerals.delete(node.ephemeralOwner);
  }
}

export function childCount(node: Znode): number {
  return node.children?.size ?? 0;
}

export function statOf(node: Znode): Stat {
  const numChildren = childCount(node);
  return {
    czxid: node.czxid,
    mzxid: node.mzxid,
    pzxid: node.pzxid,
    ctime: node.ctime,
    mtime: node.mtime,
    version: node.version,
    // ZooKeeper stores only the creations, and infers the deletions from what is left.
    cversion: (node.created * 2 - numChildren) | 0,
    aversion: 0,
    ephemeralOwner: node.ephemeralOwner,
    dataLength: node.data.length,
    numChildren,
  };
}
