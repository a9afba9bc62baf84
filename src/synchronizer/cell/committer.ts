/**
 * Writes to a cell exactly once, whatever replies are lost.
 *
 * Each multi creates an ephemeral receipt, which says afterwards whether it went through. The next multi
 * deletes it. Receipts die with the session, so the state also lists its last few writes: after an expiry
 * that settles the matter, unless too many have followed.
 */
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';
import type { Failure, Write } from '../../core/connection.js';
import { outcomeUnknown } from '../../core/errors.js';
import type { Incarnation, Snapshot } from './incarnation.js';

const RECENT_WRITES = 16;

export type Commit<S> =
  /** `snapshot` is the new state, where the reply has told us its version. */
  | { readonly outcome: 'applied'; readonly snapshot?: Snapshot<S> }
  /** Nothing was written: someone else wrote first, or the request was lost. */
  | { readonly outcome: 'retry'; readonly reason: string }
  /** Nothing was written, because the server refused the extra write at `index`, or else the whole. */
  | { readonly outcome: 'refused'; readonly failure: Failure; readonly index: number | undefined };

export class Committer<S extends object> {
  readonly #incarnation: Incarnation<S>;
  #receipt: { readonly session: Session; readonly path: string } | undefined;

  constructor(incarnation: Incarnation<S>) {
    this.#incarnation = incarnation;
  }

  async commit(session: Session, base: Snapshot<S>, state: S, extra: readonly Write[]): Promise<Commit<S>> {
    const { site, folder } = this.#incarnation;
    const id = crypto.randomUUID().slice(-12);
    const path = `${folder}/receipt-${id}`;
    const recent = [...base.recent, id].slice(-RECENT_WRITES);
    const own = [...this.#incarnation.swap(base, state, recent), creation(site.runtime, path, 'ephemeral')];
    const previous = this.#receipt?.session === session ? [deletion(this.#receipt.path)] : [];
    const reply = await session.send({ op: 'multi', writes: [...own, ...previous, ...extra] });
    if (reply.ok) {
      this.#receipt = { session, path };
      return { outcome: 'applied', snapshot: { state, recent, stat: reply.value[1]!.stat! } };
    }
    const { code, step = -1 } = reply;
    if (code === 'CONNECTION_LOSS' && (await this.#wasApplied(session, base, id, path))) {
      this.#receipt = { session, path };
      return { outcome: 'applied' };
    }
    const index = step - own.length - previous.length;
    if (index >= 0) return { outcome: 'refused', failure: reply, index };
    // Someone has deleted our last receipt.
    if (step === own.length && code === 'NO_NODE') this.#receipt = undefined;
    const isPassing = ['BAD_VERSION', 'NO_NODE', 'NOT_SENT', 'CONNECTION_LOSS'].includes(code);
    if (step === 0 && isPassing) throw this.#incarnation.destroyed();
    return isPassing
      ? { outcome: 'retry', reason: code }
      : { outcome: 'refused', failure: reply, index: undefined };
  }

  /** Deletes the last receipt. If that fails, it goes with its session. */
  tidy(): void {
    void this.#receipt?.session.request(deletion(this.#receipt.path));
    this.#receipt = undefined;
  }

  async #wasApplied(sender: Session, base: Snapshot<S>, id: string, receipt: string): Promise<boolean> {
    const { runtime, path } = this.#incarnation.site;
    const verdict = await runtime
      .acrossSessions(async (session) => {
        await session.fence();
        const [kept, now] = await Promise.all([
          session.read('exists', receipt),
          this.#incarnation.read(session),
        ]);
        if (kept || now.recent.includes(id)) return true;
        const writesSince = (now.stat.version - base.stat.version) >>> 0;
        return session === sender || writesSince <= now.recent.length ? false : undefined;
      })
      .catch((cause: unknown) => {
        throw outcomeUnknown(path, cause);
      });
    if (verdict === undefined) throw outcomeUnknown(path);
    return verdict;
  }
}
