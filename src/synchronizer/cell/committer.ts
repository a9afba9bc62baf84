/**
 * Writes to a cell exactly once, whatever replies are lost.
 *
 * Each multi creates an ephemeral receipt, which says afterwards whether it went through. The next multi
 * deletes it. Receipts die with the session, so the state also lists its last few writes: after an expiry
 * that settles the matter, unless too many have followed.
 */
import { EnsembleClock } from '../../client/ensemble-clock.js';
import { failed } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';
import { applied, DROPPED, UNKNOWN, writeOnce, type Outcome } from '../../client/write-once.js';
import type { Failure, Write } from '../../core/connection.js';
import { DestroyedError, outcomeUnknown } from '../../core/errors.js';
import { RECENT_WRITES, receiptPath, snapshotOf, type Snapshot } from '../../format/cell.js';
import type { Incarnation } from './incarnation.js';

export type Commit<S> =
  /** `snapshot` is the new state, where the reply has told us its version. */
  | { readonly is: 'applied'; readonly snapshot: Snapshot<S> | undefined; readonly mtime: number | undefined }
  /** Someone else wrote first, the request was lost, or one of the `conditions` failed. */
  | { readonly is: 'conflict' | 'dropped' | 'barred' }
  /** The server refused the extra write at `index`, or else the whole. */
  | { readonly is: 'refused'; readonly failure: Failure; readonly index: number | undefined };

export class Committer<S extends object> {
  readonly #incarnation: Incarnation<S>;
  #receipt: { readonly session: Session; readonly path: string } | undefined;

  constructor(incarnation: Incarnation<S>) {
    this.#incarnation = incarnation;
  }

  /** Sends before it returns. At a quota it tries again with a write that adds nothing, so that a full cell can be emptied. */
  async commit(
    session: Session,
    base: Snapshot<S>,
    state: S,
    extra: readonly Write[],
    conditions: readonly Write[],
  ): Promise<Commit<S>> {
    const { link } = session;
    const commit = await this.#send(session, base, state, extra, conditions);
    if (commit.is !== 'refused' || commit.index !== undefined || commit.failure.code !== 'QUOTA_EXCEEDED')
      return commit;
    return link.cancelled ? DROPPED : this.#send(session, base, state, extra, 'frugal');
  }

  /** Deletes the last receipt. If that fails, it goes with its session. */
  tidy(): void {
    void this.#receipt?.session.request(deletion(this.#receipt.path));
    this.#receipt = undefined;
  }

  async #send(
    session: Session,
    base: Snapshot<S>,
    state: S,
    extra: readonly Write[],
    conditions: readonly Write[] | 'frugal',
  ): Promise<Commit<S>> {
    const incarnation = this.#incarnation;
    const { site, folder } = incarnation;
    const id = session.platform.uuid().slice(-12);
    const isFrugal = conditions === 'frugal';
    const receipt = isFrugal ? undefined : receiptPath(folder, id);
    const recent = [...base.recent, id].slice(-RECENT_WRITES);
    let data = incarnation.encode(state, recent);
    if (isFrugal) {
      // Over a quota of bytes, the server refuses any change of length.
      while (data.length > base.stat.dataLength && recent.length > 1)
        data = incarnation.encode(state, (recent.shift(), recent));
      data = Buffer.concat([data, Buffer.alloc(Math.max(0, base.stat.dataLength - data.length), ' ')]);
    }
    const swap = incarnation.swap(base, data);
    const previous = this.#receipt?.session === session ? deletion(this.#receipt.path) : undefined;
    const own = [
      ...swap,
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
      if (typeof value !== 'object') return { is: 'applied', snapshot: undefined, mtime: value };
      const stat = value.findLast((result, i) => i < swap.length && result.stat)!.stat!;
      EnsembleClock.of(site.runtime).note(stat.mtime, sentAtMs, link);
      const snapshot = snapshotOf(incarnation.schema, { id: base.id, state, recent, stat });
      return { is: 'applied', snapshot, mtime: stat.mtime };
    }
    const { failure } = outcome;
    const { step = -1 } = failure;
    if (step >= own.length) return { is: 'refused', failure, index: step - own.length };
    if (!failed(failure, 'BAD_VERSION', 'NO_NODE', 'NODE_EXISTS'))
      return { is: 'refused', failure, index: undefined };
    if (step === 0) throw incarnation.destroyed();
    if (step < swap.length) return { is: 'conflict' };
    if (own[step] !== previous) return { is: 'barred' };
    // Someone has deleted our last receipt.
    this.#receipt = undefined;
    return DROPPED;
  }

  /** An applied write gives its `mtime`, if anything still shows that. */
  async #check(
    now: Session,
    isSameSession: boolean,
    base: Snapshot<S>,
    id: string,
    receipt: string | undefined,
  ): Promise<Outcome<number | undefined>> {
    const incarnation = this.#incarnation;
    const [kept, found] = await Promise.all([
      receipt && now.read('exists', receipt),
      incarnation.read(now).catch(async (error: unknown) => {
        // Whoever was waiting for this very write may have destroyed the cell since.
        if (error instanceof DestroyedError && (await incarnation.readLast(now))?.recent.includes(id))
          return 'last' as const;
        throw error;
      }),
    ]);
    if (kept || found === 'last') return applied(kept ? kept.ctime : undefined);
    const { recent, stat } = found;
    if (recent.includes(id)) return applied(recent.at(-1) === id ? stat.mtime : undefined);
    const writesSince = (stat.version - base.stat.version) >>> 0;
    return (receipt && isSameSession) || writesSince <= recent.length ? DROPPED : UNKNOWN;
  }
}
