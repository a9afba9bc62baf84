import type { Failure, Reply, Request, Results, Write } from '../../core/connection.js';
import type { Platform } from '../../core/platform.js';
import { permits } from './acl.js';
import { Transaction, type Caller } from './transaction.js';
import { childCount, statOf, Tree, type Znode } from './tree.js';
import { WatchTable, type Watcher } from './watch-table.js';

type Read = Extract<Request, { watch: boolean }>;
type Answer = Reply<Results[keyof Results]>;

/** A real server looks once a minute by default. Sooner, so that tests meet the races that reaping causes. */
export const REAP_DELAY_MS = 10;

/** Serves requests against the tree and its watches. Events go out before the reply that caused them. */
export class Database {
  readonly tree = new Tree();
  readonly watches = new WatchTable();
  /** As from ZooKeeper 3.8.4 and 3.9.2. */
  existsNeedsRead = true;
  /** Containers that have lost their last child. A sweep is due whenever there are any. */
  #emptied = new Set<Znode>();
  #zxid = 0n;
  readonly #platform: Platform;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  get zxid(): bigint {
    return this.#zxid;
  }

  serve(request: Request, caller: Caller & Watcher): Answer {
    switch (request.op) {
      case 'create':
      case 'delete':
      case 'setData':
        return this.#write(request, caller);
      case 'multi':
        return this.#multi(request.writes, caller);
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
    if (typeof node === 'string') return failure(node);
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

  /** A write that fails uses up a zxid too. */
  #begin(): Transaction {
    return new Transaction(this.tree, ++this.#zxid, this.#platform.wallClock());
  }

  #commit({ changes }: Transaction): void {
    for (const change of changes) {
      this.watches.fire(change);
      const { parent } = change.node;
      if (!parent?.isContainer || childCount(parent) > 0) continue;
      if (this.#emptied.size === 0) this.#platform.after(REAP_DELAY_MS, () => this.#reap(), true);
      this.#emptied.add(parent);
    }
  }

  #reap(): void {
    const candidates = this.#emptied;
    this.#emptied = new Set();
    for (const node of candidates) {
      if (this.tree.get(node.path) === node && childCount(node) === 0) this.#remove([node]);
    }
  }
}

function ok(value: Results[keyof Results]): Answer {
  return { ok: true, value };
}

function failure(code: Failure['code']): Failure {
  return { ok: false, code };
}
