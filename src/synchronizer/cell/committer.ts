/**
 * Writes to a register exactly once, whatever replies are lost.
 *
 * Each multi creates an ephemeral receipt, which says afterwards whether it went through. The client's next multi
 * in that incarnation deletes it. Receipts die with the session, so a register also lists its last few writes: after
 * an expiry that settles the matter, unless too many have followed.
 */
import { EnsembleClock } from '../../client/ensemble-clock.js';
import { failed } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { creation, deletion, removeLitter } from '../../client/tree.js';
import { applied, DROPPED, UNKNOWN, writeOnce, type Outcome } from '../../client/write-once.js';
import type { Failure, Write } from '../../core/connection.js';
import { outcomeUnknown } from '../../core/errors.js';
import { noop } from '../../core/undo.js';
import { RECENT_WRITES, receiptPath } from '../../format/cell.js';
import type { Basis, Register } from './register.js';

export type Commit<B> =
  /** `snapshot` is the new state, where the reply has told us its version. A frugal write leaves out the `conditions`. */
  | {
      readonly is: 'applied';
      readonly snapshot: B | undefined;
      readonly mtime: number | undefined;
      readonly isFrugal: boolean;
    }
  /** Someone else wrote first, the request was lost, or one of the `conditions` failed. */
  | { readonly is: 'conflict' | 'dropped' | 'barred' }
  /** The server refused the extra write at `index`, or else the whole. */
  | { readonly is: 'refused'; readonly failure: Failure; readonly index: number | undefined };

/** By folder, the committers that have a receipt and no write under way. */
const resting = perClient<Set<Committer<object>>>();

export class Committer<S extends object, B extends Basis<S> = Basis<S>> {
  readonly #register: Register<S, B>;
  #receipt: { readonly session: Session; readonly path: string } | undefined;

  constructor(register: Register<S, B>) {
    this.#register = register;
  }

  /** Sends before it returns. At a quota it tries again with a write that adds nothing, so that a full cell can be emptied. */
  async commit(
    session: Session,
    base: B,
    state: S,
    extra: readonly Write[],
    conditions: readonly Write[],
  ): Promise<Commit<B>> {
    const { link } = session;
    const { site, folder } = this.#register;
    const table = resting(site.runtime);
    // So a client has no more receipts than writes under way, however many registers it goes through.
    const [spender = this] = this.#receipt ? [] : (table.get(folder) ?? []);
    this.#receipt = spender.#giveUpReceipt();
    try {
      const commit = await this.#send(session, base, state, extra, conditions);
      if (commit.is !== 'refused' || commit.index !== undefined || commit.failure.code !== 'QUOTA_EXCEEDED')
        return commit;
      return link.cancelled ? DROPPED : await this.#send(session, base, state, extra, 'frugal');
    } finally {
      if (this.#receipt) table.set(folder, (table.get(folder) ?? new Set<Committer<object>>()).add(this));
    }
  }

  /** Deletes the last receipt. */
  tidy(): void {
    const receipt = this.#giveUpReceipt();
    if (receipt) removeLitter(receipt.session, receipt.path);
  }

  #giveUpReceipt(): { readonly session: Session; readonly path: string } | undefined {
    const { site, folder } = this.#register;
    const table = resting(site.runtime);
    const receipt = this.#receipt;
    this.#receipt = undefined;
    if (table.get(folder)?.delete(this) && table.get(folder)!.size === 0) table.delete(folder);
    return receipt;
  }

  async #send(
    session: Session,
    base: B,
    state: S,
    extra: readonly Write[],
    conditions: readonly Write[] | 'frugal',
  ): Promise<Commit<B>> {
    const register = this.#register;
    const { site, folder } = register;
    const id = session.platform.uuid().slice(-12);
    const isFrugal = conditions === 'frugal';
    const receipt = isFrugal ? undefined : receiptPath(folder, id);
    const swap = register.swap(base, state, [...base.recent, id].slice(-RECENT_WRITES), isFrugal);
    const previous = this.#receipt?.session === session ? deletion(this.#receipt.path) : undefined;
    const own = [
      ...swap.writes,
      ...(isFrugal ? [] : [...conditions, creation(site.runtime, receipt!, 'ephemeral')]),
      ...(previous ? [previous] : []),
    ];
    const { link, platform } = session;
    const sentAtMs = platform.now();
    const outcome = await writeOnce(site, session, { op: 'multi', writes: [...own, ...extra] }, (now) =>
      this.#check(now, now === session, base, id, receipt),
    );
    if (outcome.is === 'unknown') throw outcomeUnknown(site.path, outcome.cause);
    if (outcome.is === 'dropped') return outcome;
    if (outcome.is === 'applied') {
      this.#receipt = receipt ? { session, path: receipt } : undefined;
      const { value } = outcome;
      if (typeof value !== 'object') return { is: 'applied', snapshot: undefined, mtime: value, isFrugal };
      const snapshot = swap.applied(value.slice(0, swap.writes.length));
      const mtime = snapshot.stat?.mtime;
      if (mtime !== undefined) EnsembleClock.of(site.runtime).note(mtime, sentAtMs, link);
      return { is: 'applied', snapshot, mtime, isFrugal };
    }
    const { failure } = outcome;
    const { step = -1 } = failure;
    if (step >= own.length) return { is: 'refused', failure, index: step - own.length };
    if (!failed(failure, 'BAD_VERSION', 'NO_NODE', 'NODE_EXISTS', 'NOT_EMPTY'))
      return { is: 'refused', failure, index: undefined };
    if (step === 0) throw register.destroyed();
    if (step < swap.writes.length) return swap.excuses?.(own[step]!) ? DROPPED : { is: 'conflict' };
    if (own[step] !== previous) return { is: 'barred' };
    // Someone has deleted our last receipt.
    this.#receipt = undefined;
    return DROPPED;
  }

  /** An applied write gives its `mtime`, if anything still shows that. */
  async #check(
    now: Session,
    isSameSession: boolean,
    base: B,
    id: string,
    receipt: string | undefined,
  ): Promise<Outcome<number | undefined>> {
    const looking = receipt && now.read('exists', receipt);
    const tracing = this.#register.trace(now, base, id);
    // A receipt settles it, even where the register has been destroyed since.
    tracing.catch(noop);
    const kept = await looking;
    if (kept) return applied(kept.ctime);
    const traced = await tracing;
    if (traced.is !== 'unknown') return traced;
    return receipt && isSameSession ? DROPPED : UNKNOWN;
  }
}
