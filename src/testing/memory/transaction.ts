/** The rules for writes. Each step makes its checks in ZooKeeper's order, so the same error wins. */
import type { Create, FailureCode, Write } from '../../core/connection.js';
import { ANY_VERSION, type NodeEventType } from '../../core/znode.js';
import { permits, resolveAcl, type Identity } from './acl.js';
import { BUILT_IN, childCount, type Tree, type Znode } from './tree.js';

/** Stands for a hard quota, or for an ACL that an operator has changed. */
export type Refusal = (write: Write) => 'QUOTA_EXCEEDED' | 'NO_AUTH' | undefined;

export interface Caller {
  readonly sessionId: bigint;
  readonly identity: Identity;
  readonly refusal?: Refusal | undefined;
}

export interface Change {
  readonly type: Exclude<NodeEventType, 'NodeChildrenChanged'>;
  readonly node: Znode;
}

// An empty, `.` or `..` name, or a character outside the ranges that ZooKeeper allows.
const MALFORMED = /\/\.{0,2}(?:\/|$)|[^\x20-\x7e\xa0-\ud7ff\uf900-\uffef]/;

/** Changes the tree step by step under one zxid, and can take it all back. */
export class Transaction {
  /** What to tell watchers, in order, if it stands. */
  readonly changes: Change[] = [];
  readonly #tree: Tree;
  readonly #zxid: bigint;
  readonly #time: number;
  readonly #undo: (() => void)[] = [];
  /** A stored counter sticks at 2^31 - 1, but the copy that later steps number from does wrap. */
  #wrapped: Map<Znode, number> | undefined;

  constructor(tree: Tree, zxid: bigint, time: number) {
    this.#time = time;
    this.#tree = tree;
    this.#zxid = zxid;
  }

  /** Gives the node that the step was about, or why it was refused. After a refusal, roll back. */
  apply(write: Write, caller: Caller): Znode | FailureCode {
    const outcome = this.#attempt(write, caller);
    const refusal = caller.refusal?.(write);
    // A quota is the last thing that a server checks, and an ACL the first once it has found the node.
    const isReached = refusal === 'NO_AUTH' ? outcome !== 'NO_NODE' : typeof outcome !== 'string';
    return refusal && isReached ? refusal : outcome;
  }

  #attempt(write: Write, caller: Caller): Znode | FailureCode {
    if (write.op === 'create') return this.#create(write, caller);
    if (write.op === 'delete') return this.#delete(write.path, write.version, caller);
    if (!isWellFormed(write.path)) return 'BAD_ARGUMENTS';
    const node = this.#tree.get(write.path);
    if (node === undefined) return 'NO_NODE';
    if (!permits(node.acl, caller.identity, write.op === 'check' ? 'read' : 'write')) return 'NO_AUTH';
    if (!hasVersion(node, write.version)) return 'BAD_VERSION';
    if (write.op === 'setData') this.#setData(node, write.data);
    return node;
  }

  /** Deletes without any check, as the server does with ephemerals and containers. */
  remove(node: Znode): void {
    this.#tree.remove(node);
    this.#undo.push(() => this.#tree.add(node));
    if (node.parent) this.#childrenChanged(node.parent, node.parent.created);
    this.changes.push({ type: 'NodeDeleted', node });
  }

  rollBack(): void {
    for (const undo of this.#undo.reverse()) undo();
  }

  #create({ path: prefix, data, acl: wanted, mode }: Create, caller: Caller): Znode | FailureCode {
    const parentPath = parentOf(prefix);
    if (parentPath === undefined) return 'BAD_ARGUMENTS';
    const acl = resolveAcl(wanted, caller.identity);
    if (acl === undefined) return 'INVALID_ACL';
    const parent = this.#tree.get(parentPath);
    if (parent === undefined) return 'NO_NODE';
    if (!permits(parent.acl, caller.identity, 'create')) return 'NO_AUTH';
    const sequence = this.#wrapped?.get(parent) ?? parent.created;
    const path = mode.endsWith('Sequential') ? prefix + String(sequence).padStart(10, '0') : prefix;
    if (!isWellFormed(path)) return 'BAD_ARGUMENTS';
    if (this.#tree.get(path)) return 'NODE_EXISTS';
    if (parent.ephemeralOwner !== 0n) return 'NO_CHILDREN_FOR_EPHEMERALS';

    const node: Znode = {
      path,
      name: path.slice(parentPath.length + 1),
      parent,
      acl,
      isContainer: mode === 'container',
      ephemeralOwner: mode.startsWith('ephemeral') ? caller.sessionId : 0n,
      czxid: this.#zxid,
      ctime: this.#time,
      data,
      version: 0,
      mzxid: this.#zxid,
      mtime: this.#time,
      pzxid: this.#zxid,
      created: 0,
      children: undefined,
    };
    this.#tree.add(node);
    this.#undo.push(() => this.#tree.remove(node));
    const next = (sequence + 1) | 0;
    // A counter that is stuck leaves `pzxid` behind too.
    if (next > parent.created) this.#childrenChanged(parent, next);
    else (this.#wrapped ??= new Map()).set(parent, next);
    this.changes.push({ type: 'NodeCreated', node });
    return node;
  }

  #delete(path: string, version: number, caller: Caller): Znode | FailureCode {
    const parentPath = parentOf(path);
    if (parentPath === undefined || BUILT_IN.has(path)) return 'BAD_ARGUMENTS';
    const parent = this.#tree.get(parentPath);
    if (parent === undefined) return 'NO_NODE';
    if (!permits(parent.acl, caller.identity, 'delete')) return 'NO_AUTH';
    const node = this.#tree.get(path);
    if (node === undefined) return 'NO_NODE';
    if (!hasVersion(node, version)) return 'BAD_VERSION';
    if (childCount(node) > 0) return 'NOT_EMPTY';
    this.remove(node);
    return node;
  }

  #setData(node: Znode, data: Buffer): void {
    const before = { data: node.data, version: node.version, mzxid: node.mzxid, mtime: node.mtime };
    this.#undo.push(() => Object.assign(node, before));
    Object.assign(node, { data, version: (node.version + 1) | 0, mzxid: this.#zxid, mtime: this.#time });
    this.changes.push({ type: 'NodeDataChanged', node });
  }

  #childrenChanged(parent: Znode, created: number): void {
    const before = { created: parent.created, pzxid: parent.pzxid };
    this.#undo.push(() => Object.assign(parent, before));
    parent.created = created;
    parent.pzxid = this.#zxid;
  }
}

function parentOf(path: string): string | undefined {
  const slash = path.lastIndexOf('/');
  return slash < 0 || path.includes('\0') ? undefined : path.slice(0, slash);
}

function isWellFormed(path: string): boolean {
  return path === '/' || (path.startsWith('/') && !MALFORMED.test(path));
}

function hasVersion(node: Znode, version: number): boolean {
  return version === ANY_VERSION || version === node.version;
}
