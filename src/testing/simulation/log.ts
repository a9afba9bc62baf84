/**
 * The transactions that have been committed, and the copies of the tree that they make.
 *
 * A real leader works out each write's result before it proposes it. Here every server works it out as it applies the
 * log, which comes to the same: the result depends only on what is ahead of it. Every copy is a prefix of the one log.
 */
import type { Reply } from '../../core/connection.js';
import { Database, type Update } from '../memory/database.js';
import type { Caller } from '../memory/transaction.js';
import type { Znode } from '../memory/tree.js';

export interface SessionRecord {
  readonly id: bigint;
  readonly endpoint: number;
  readonly timeoutMs: number;
}

export type Deed =
  | {
      readonly kind: 'update';
      readonly session: SessionRecord;
      readonly request: Update;
      readonly caller: Caller;
    }
  | { readonly kind: 'open'; readonly session: SessionRecord }
  | { readonly kind: 'close'; readonly session: SessionRecord; readonly reason: 'expired' | 'closed' }
  | { readonly kind: 'reap'; readonly path: string }
  | { readonly kind: 'epoch' };

/** Who waits for a transaction. */
export interface Origin {
  readonly server: number;
  /** Whether its client has a newer link by now. */
  isSuperseded(): boolean;
  /** Called when that server has applied it. */
  done(reply: Reply<unknown>): void;
}

export interface Txn {
  readonly zxid: bigint;
  readonly time: number;
  readonly deed: Deed;
  readonly origin: Origin | undefined;
  /** An update's, from the first server to apply it, or from a leader that has turned it down. */
  reply: Reply<unknown> | undefined;
}

export class Log {
  readonly txns: Txn[] = [];
  readonly sessions = new Map<bigint, SessionRecord>();

  append(txn: Txn): void {
    const { deed } = txn;
    this.txns.push(txn);
    if (deed.kind === 'open') this.sessions.set(deed.session.id, deed.session);
    if (deed.kind === 'close') this.sessions.delete(deed.session.id);
  }
}

/** One server's copy. */
export class Replica {
  readonly database: Database;
  readonly #log: Log;
  #applied = 0;

  constructor(log: Log, emptied: (container: Znode) => void) {
    this.#log = log;
    this.database = new Database({ stamp: () => log.txns[this.#applied - 1]!, emptied });
  }

  get zxid(): bigint {
    return this.#log.txns[this.#applied - 1]?.zxid ?? 0n;
  }

  /** How many committed transactions it has yet to apply. */
  get backlog(): number {
    return this.#log.txns.length - this.#applied;
  }

  applyNext(): Txn {
    const txn = this.#log.txns[this.#applied++]!;
    const { database } = this;
    const { deed, reply } = txn;
    if (deed.kind === 'update') {
      if (reply?.ok !== false) txn.reply = database.update(deed.request, deed.caller);
    } else if (deed.kind === 'close') {
      database.removeEphemerals(deed.session.id);
    } else if (deed.kind === 'reap') {
      const node = database.tree.get(deed.path);
      if (node?.isContainer) database.reap(node);
    }
    return txn;
  }
}
