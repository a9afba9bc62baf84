import type { Failure, Reply, Request, Results, Write } from '../../core/connection.js';
import { permits } from './acl.js';
import { Transaction, type Caller } from './transaction.js';
import { childCount, statOf, Tree, type Znode } from './tree.js';
import { WatchTable, type Watcher } from './watch-table.js';

type Read = Extract<Request, { watch: boolean }>;
export type Update = Extract<Request, { op: 'create' | 'delete' | 'setData' | 'multi' }>;
type Answer = Reply<Results[keyof Results]>;

/** What the server around a database decides. */
export interface Keeper {
  /** The id and the time of the next transaction. A write that fails uses up an id too. */
  stamp(): { readonly zxid: bigint; readonly time: number };
  /** A container has lost its last child. */
  emptied(container: Znode): void;
}

/** Serves requests against the tree and its watches. Events go out before the reply that caused them. */
export class Database {
  readonly tree = new Tree();
  readonly watches = new WatchTable();
  /** As from ZooKeeper 3.8.4 and 3.9.2. */
  existsNeedsRead = true;
  readonly #keeper: Keeper;

  constructor(keeper: Keeper) {
    this.#keeper = keeper;
  }

  serve(request: Request, caller: Caller & Watcher): Answer {
    switch (request.op) {
      case 'create':
      case 'delete':
      case 'setData':
      case 'multi':
        return this.update(request, caller);
      case 'getData':
      case 'exists':
      case 'getChildren':
        return this.#read(request, caller);
      case 'multiRead':
        return ok(
          request.reads.map((read): Results['multiRead'][number] => {
            const reply = this.#read({ ...read, watch: false }, caller);
            return reply.ok ? { ok: true, value: (reply.value as { children?: string[] }).children } : reply;
          }),
        );
      case 'getEphemerals': {
        const paths = this.tree.ephemeralsOf(caller.sessionId).map(({ path }) => path);
        return ok(paths.filter((path) => path.startsWith(request.path)));
      }
      case 'sync':
        return ok(undefined);
      case 'addWatch':
        this.watches.addRecursive(request.path, caller);
        return ok(undefined);
      case 'removeWatches':
        return this.watches.remove(request.kind, request.path, caller)
          ? ok(undefined)
          : failure('NO_WATCHER');
    }
  }

  update(request: Update, caller: Caller): Answer {
    return request.op === 'multi' ? this.#multi(request.writes, caller) : this.#write(request, caller);
  }

  /** Removes a container, if it is still there and empty. */
  reap(container: Znode): void {
    if (this.tree.get(container.path) === container && childCount(container) === 0) this.#remove([container]);
  }

  removeEphemerals(sessionId: bigint): void {
    this.#remove(this.tree.ephemeralsOf(sessionId));
  }

  #read({ op, path, watch }: Read, caller: Caller & Watcher): Answer {
    const node = this.tree.get(path);
    if (op === 'exists') {
      if (path.includes('\0')) return failure('BAD_ARGUMENTS');
      if (node && this.existsNeedsRead && !permits(node.acl, caller.identity, 'read'))
        return failure('NO_AUTH');
      if (watch) this.watches.add('data', path, caller);
      return node ? ok(statOf(node)) : failure('NO_NODE');
    }
    if (node === undefined) return failure('NO_NODE');
    if (!permits(node.acl, caller.identity, 'read')) return failure('NO_AUTH');
    if (watch) this.watches.add(op === 'getData' ? 'data' : 'children', path, caller);
    if (op === 'getData') return ok({ data: Buffer.from(node.data), stat: statOf(node) });
    // ZooKeeper promises no order. Newest first exposes code that forgets to sort.
    return ok({ children: [...(node.children ?? [])].reverse(), stat: statOf(node) });
  }

  #write(write: Exclude<Write, { op: 'check' }>, caller: Caller): Answer {
    const transaction = this.#begin();
    const node = transaction.apply(write, caller);
    if (typeof node === 'string') {
      transaction.rollBack();
      return failure(node);
    }
    this.#commit(transaction);
    if (write.op === 'create') return ok({ path: node.path, stat: statOf(node) });
    return ok(write.op === 'setData' ? statOf(node) : undefined);
  }

  #multi(writes: readonly Write[], caller: Caller): Answer {
    const transaction = this.#begin();
    const results: Results['multi'][number][] = [];
    for (const [step, write] of writes.entries()) {
      const node = transaction.apply(write, caller);
      if (typeof node === 'string') {
        transaction.rollBack();
        return { ok: false, code: node, step };
      }
      if (write.op === 'create') results.push({ path: node.path });
      else results.push(write.op === 'setData' ? { stat: statOf(node) } : {});
    }
    this.#commit(transaction);
    return ok(results);
  }

  #remove(nodes: readonly Znode[]): void {
    const transaction = this.#begin();
    for (const node of nodes) transaction.remove(node);
    this.#commit(transaction);
  }

  #begin(): Transaction {
    const { zxid, time } = this.#keeper.stamp();
    return new Transaction(this.tree, zxid, time);
  }

  #commit({ changes }: Transaction): void {
    for (const change of changes) {
      this.watches.fire(change);
      const { parent } = change.node;
      if (parent?.isContainer && childCount(parent) === 0) this.#keeper.emptied(parent);
    }
  }
}

function ok(value: Results[keyof Results]): Answer {
  return { ok: true, value };
}

function failure(code: Failure['code']): Failure {
  return { ok: false, code };
}
