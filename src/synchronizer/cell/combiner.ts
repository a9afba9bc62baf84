/** Folds one client's concurrent updates of one cell into one compare-and-set at a time. */
import PQueue from 'p-queue';
import { errorOf } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import type { Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { withoutOwner } from '../../core/context.js';
import { after, noop, type Undo } from '../../core/timers.js';
import { Committer } from './committer.js';
import { Contention } from './contention.js';
import type { Incarnation, Snapshot } from './incarnation.js';

/** What an update makes of a state. With neither `state` nor `writes`, it only reads. */
export interface Step<S, R> {
  readonly result: R;
  readonly state?: S;
  /** Committed together with the state. If the server refuses one, this update alone fails. */
  readonly writes?: readonly Write[];
}

/** Must be pure: it runs again after each conflict. */
export type Change<S, R> = (state: S, session: Session) => Step<S, R>;

interface Update<S> {
  readonly change: Change<S, unknown>;
  readonly wait: Wait;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  stopListening: Undo;
  inFlight: boolean;
}

interface Planned<S> {
  readonly update: Update<S>;
  readonly settle: () => void;
  /** How many extra writes the batch has, up to and including this update's. */
  readonly writesEnd: number;
}

/** With the largest state or item on top, a batch stays within the server's packet limit. */
const BATCH_BYTES = 200_000;
const WRITE_OVERHEAD_BYTES = 100;
/** How long an idle combiner keeps the version it wrote, and its receipt, for the next update to reuse. */
const LINGER_MS = 50;

const combiners = perClient<Combiner<object>>();

export class Combiner<S extends object> {
  readonly #incarnation: Incarnation<S>;
  readonly #committer: Committer<S>;
  readonly #contention: Contention;
  // No timeout or signal is ever given to it: with those, p-queue lets tasks overlap.
  readonly #flushes = new PQueue({ concurrency: 1 });
  readonly #pending = new Set<Update<S>>();
  /** The state as we last wrote or read it. It is a good guess for the next write, but no answer to a read. */
  #guess: Snapshot<S> | undefined;
  #stopLingering: Undo = noop;

  private constructor(incarnation: Incarnation<S>) {
    this.#incarnation = incarnation;
    this.#committer = new Committer(incarnation);
    this.#contention = new Contention(incarnation.site.runtime, incarnation.folder);
    this.#flushes.on('idle', () => this.#linger());
  }

  static of<S extends object>(incarnation: Incarnation<S>): Combiner<S> {
    const table = combiners(incarnation.site.runtime) as unknown as Map<string, Combiner<S>>;
    const combiner = table.get(incarnation.folder) ?? new Combiner(incarnation);
    table.set(incarnation.folder, combiner);
    return combiner;
  }

  /** Once `wait` is cancelled, this rejects as soon as it is certain that the update will not be written. */
  submit<R>(change: Change<S, R>, wait: Wait, justRead?: Snapshot<S>): Promise<R> {
    if (justRead && justRead.stat.mzxid > (this.#guess?.stat.mzxid ?? 0n)) this.#guess = justRead;
    return new Promise<unknown>((resolve, reject) => {
      const update: Update<S> = { change, wait, resolve, reject, stopListening: noop, inFlight: false };
      this.#pending.add(update);
      update.stopListening = wait.onCancel(() => this.#dropIfAbandoned(update));
      this.#stopLingering();
      if (this.#flushes.size === 0) void this.#flushes.add(() => withoutOwner(() => this.#flush()));
    }) as Promise<R>;
  }

  async #flush(): Promise<void> {
    // Lets the updates that are made together travel together.
    await Promise.resolve();
    while (this.#pending.size > 0) {
      let batch: Update<S>[] = [];
      try {
        await this.#incarnation.site.runtime.acrossSessions((session) =>
          this.#attempt(session, (batch = [...this.#pending])),
        );
      } catch (error) {
        const inFlight = batch.filter((update) => update.inFlight);
        for (const update of inFlight.length > 0 ? inFlight : this.#pending)
          this.#remove(update).reject(error);
      }
    }
  }

  async #attempt(session: Session, batch: readonly Update<S>[]): Promise<void> {
    const guess = this.#guess;
    this.#guess = undefined;
    if (this.#contention.pause) return this.#contention.pause.then(noop);
    this.#contention.lookAround(session);
    if (!guess) session.sync();
    const base = guess ?? (await this.#incarnation.read(session));
    const { planned, state, writes } = this.#plan(batch, base.state, session);
    if (state === base.state && writes.length === 0) {
      if (guess) return;
      for (const { settle } of planned) settle();
      return this.#contention.rest();
    }
    const { version } = base.stat;
    if (this.#contention.isHopeless(session, version))
      return this.#contention.lost(session, version, planned.length);
    for (const { update } of planned) update.inFlight = true;
    const sentAtMs = performance.now();
    const commit = await this.#committer.commit(session, base, state, writes);
    const roundTripMs = performance.now() - sentAtMs;
    for (const { update } of planned) update.inFlight = false;
    if (commit.outcome === 'applied') {
      for (const { settle } of planned) settle();
      this.#contention.rest();
      this.#guess = commit.snapshot;
      return;
    }
    const { path } = this.#incarnation.site;
    if (commit.outcome === 'refused') {
      const { index, failure } = commit;
      const culprits = index === undefined ? planned : [planned.find(({ writesEnd }) => index < writesEnd)!];
      for (const { update } of culprits) this.#remove(update).reject(errorOf(failure, path));
    }
    for (const { update } of planned) this.#dropIfAbandoned(update);
    if (commit.outcome !== 'retry') return;
    session.reportRetry('update', path, commit.reason);
    if (commit.reason === 'BAD_VERSION')
      await this.#contention.lost(session, version, planned.length, roundTripMs);
  }

  #plan(
    batch: readonly Update<S>[],
    base: S,
    session: Session,
  ): { planned: Planned<S>[]; state: S; writes: Write[] } {
    const planned: Planned<S>[] = [];
    const writes: Write[] = [];
    let state = base;
    let bytes = 0;
    for (const update of batch) {
      if (!this.#pending.has(update)) continue;
      let settle: () => void;
      try {
        const step = update.change(state, session);
        for (const write of step.writes ?? []) {
          bytes +=
            WRITE_OVERHEAD_BYTES + Buffer.byteLength(write.path) + ('data' in write ? write.data.length : 0);
        }
        if (bytes > BATCH_BYTES && planned.length > 0) break;
        state = step.state ?? state;
        writes.push(...(step.writes ?? []));
        settle = () => this.#remove(update).resolve(step.result);
      } catch (error) {
        // An error is an answer like any other: it stands only if the state that it saw was the real one.
        settle = () => this.#remove(update).reject(error);
      }
      planned.push({ update, settle, writesEnd: writes.length });
    }
    return { planned, state, writes };
  }

  #dropIfAbandoned(update: Update<S>): void {
    if (update.wait.cancelled && !update.inFlight) this.#remove(update).reject(update.wait.reason);
  }

  #remove(update: Update<S>): Update<S> {
    this.#pending.delete(update);
    update.stopListening();
    return update;
  }

  #linger(): void {
    const { runtime } = this.#incarnation.site;
    const retire = (): void => {
      this.#committer.tidy();
      this.#contention.rest();
      combiners(runtime).delete(this.#incarnation.folder);
    };
    this.#stopLingering();
    this.#stopLingering = after(LINGER_MS, retire);
  }
}
