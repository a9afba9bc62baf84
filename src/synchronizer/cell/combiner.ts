/**
 * Folds one client's concurrent updates of one register into one compare-and-set at a time.
 *
 * Safety: each update is applied to the state that the one before it left, and none is settled until the server
 * has vouched for the state that the batch started from: by the compare-and-set, or by a fence ahead of the read.
 * An update whose caller leaves is dropped unless it is in flight, and is then never sent again.
 */
import { AsyncResource } from 'node:async_hooks';
import { errorOf } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { BATCH_BYTES, bytesOf } from '../../client/tree.js';
import { Wait } from '../../client/wait.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Failure, Write } from '../../core/connection.js';
import { detached } from '../../core/context.js';
import { FOREVER } from '../../core/limits.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Snapshot } from '../../format/cell.js';
import { Committer } from './committer.js';
import type { Basis, Register } from './register.js';
import { Turns } from './turns.js';

/** What an update makes of a state. With neither `state` nor `writes`, it only reads. */
export interface Step<S, R> {
  readonly result: R;
  readonly state?: S;
  /** Committed together with the state. If the server refuses one, this update alone fails. */
  readonly writes?: readonly Write[];
  /** What the call rejects with if the server refuses the write at `index`, unless that is `undefined`. */
  readonly refused?: (failure: Failure, index: number) => Error | undefined;
  /** Its caller will be back at once or not for a while, so a turn is not kept for it. */
  readonly endsTurn?: boolean;
  /** Its caller will look again, so the result need not be vouched for. */
  readonly isTentative?: true;
  /** Hears that its write has been sent, so that a read may travel right behind. */
  readonly onSent?: () => void;
  /** Hears the `mtime` of the write, before the result is given. A lost reply may leave that unknown. */
  readonly onStamp?: (mtime: number) => void;
  /**
   * It has no result yet. Once `read` is done, the batch is planned again from the same base. `bytes` is about what
   * it will write then, so that no more is read than one batch can use.
   */
  readonly needs?: { readonly read: () => Promise<unknown>; readonly bytes: number };
}

/** One planning of a batch. Its changes all get the same object. */
export interface Pass<S, B = Snapshot<S>> {
  readonly base: B;
}

/** Must be pure: it runs again after each conflict. It runs in its caller's async context. */
export type Change<S, R, B = Snapshot<S>> = (state: S, session: Session, pass: Pass<S, B>) => Step<S, R>;

/** A state, and the link that it was seen on. */
export interface JustRead<S, B = Snapshot<S>> {
  readonly snapshot: B;
  readonly link: Cancellation;
}

interface Update<S, B> {
  readonly change: Change<S, unknown, B>;
  readonly context: AsyncResource;
  readonly wait: Wait;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  stopListening: Undo;
  inFlight: boolean;
  /** It was refused behind others, whose uncommitted writes may have been the reason. */
  startsBatch: boolean;
}

interface Planned<S, B> extends Pick<Step<S, unknown>, 'refused' | 'onSent'> {
  readonly update: Update<S, B>;
  readonly settle: (mtime?: number) => void;
  /** How many extra writes the batch has, up to and including this update's. */
  readonly writesEnd: number;
}

interface Plan<S, B> {
  readonly steps: readonly Planned<S, B>[];
  readonly state: S;
  readonly writes: readonly Write[];
  readonly bytes: number;
  /** What some of its steps need. It stands only if there is none. */
  readonly reads: readonly (() => Promise<unknown>)[];
  readonly isReadOnly: boolean;
  readonly isTentative: boolean;
}

/** How long an idle combiner keeps the version it wrote, and its receipt, for the next update to reuse. */
const LINGER_MS = 50;

const combiners = perClient<Combiner<object, Basis<object>>>();

export class Combiner<S extends object, B extends Basis<S>> {
  readonly #register: Register<S, B>;
  readonly #committer: Committer<S, B>;
  readonly #turns: Turns;
  readonly #pending = new Set<Update<S, B>>();
  /**
   * The state as we last wrote or read it: a good guess for the next write, but no answer to a read. It dies with
   * its link, since an ensemble that is restored from a backup gives the same versions to other states.
   */
  #guess: JustRead<S, B> | undefined;
  /** The wait of the loop that writes, which lasts for as long as any update does. */
  #flushing: Wait | undefined;
  #flushes = 0;
  #endsTurn = false;
  #batchBytes = BATCH_BYTES;
  #stopLingering: Undo = noop;

  private constructor(register: Register<S, B>) {
    this.#register = register;
    this.#committer = new Committer(register);
    this.#turns = new Turns(register);
  }

  /** The client's one combiner for that node, which goes on with the first register that it was given. */
  static of<S extends object, B extends Basis<S>>(register: Register<S, B>): Combiner<S, B> {
    const table = combiners(register.site.runtime) as unknown as Map<string, Combiner<S, B>>;
    let combiner = table.get(register.key);
    if (!combiner) table.set(register.key, (combiner = new Combiner(register)));
    return combiner;
  }

  /** Whether this client has updates of that node under way. */
  static isBusy({ site, key }: Register<object>): boolean {
    const combiner = combiners(site.runtime).get(key);
    return combiner !== undefined && combiner.#pending.size > 0;
  }

  /** The state that this client's next update of that node would start from, if it would not read one. */
  static guessOf<S extends object, B extends Basis<S>>({
    site,
    key,
  }: Register<S, B>): JustRead<S, B> | undefined {
    const combiner = combiners(site.runtime).get(key) as Combiner<S, B> | undefined;
    const guess = combiner && combiner.#guess;
    return guess?.link.cancelled ? undefined : guess;
  }

  /** Once the caller has left, this rejects as soon as it is certain that the update will not be written. */
  submit<R>(change: Change<S, R, B>, wait: Wait, justRead?: JustRead<S, B & Snapshot<S>>): Promise<R> {
    const guess = this.#guess?.link.cancelled ? undefined : this.#guess;
    if (justRead && justRead.snapshot.stat.mzxid >= (guess?.snapshot.stat?.mzxid ?? 0n))
      this.#guess = justRead;
    return new Promise<unknown>((resolve, reject) => {
      const context = new AsyncResource('zookeeper-concurrent');
      const update: Update<S, B> = {
        change,
        context,
        wait,
        resolve,
        reject,
        stopListening: noop,
        inFlight: false,
        startsBatch: false,
      };
      this.#pending.add(update);
      update.stopListening = wait.onLeave(() => this.#dropIfAbandoned(update));
      if (!this.#flushing) void detached(() => this.#flush());
    }) as Promise<R>;
  }

  async #flush(): Promise<void> {
    const register = this.#register;
    const { site } = register;
    const attempt = (session: Session): Promise<void> =>
      register.pace?.(() => this.#attempt(session)) ?? this.#attempt(session);
    this.#flushing = new Wait(site, FOREVER);
    this.#stopLingering();
    this.#turns.busy();
    // Lets the updates that are made together travel together.
    await Promise.resolve();
    while (this.#pending.size > 0) {
      if (this.#flushing.hasLeft) {
        this.#flushing.finish();
        this.#flushing = new Wait(site, FOREVER);
      }
      const wait = this.#flushing;
      try {
        if (this.#turns.isDue && !wait.hasLeft) {
          await this.#turns.take(wait);
          // Others have had their turns since.
          this.#guess = undefined;
        } else await wait.inSession(attempt);
      } catch (error) {
        // Then those who were waiting have left, and the error is not that of any who have come since.
        if (error === ALL_LEFT) continue;
        const inFlight = [...this.#pending].filter((update) => update.inFlight);
        for (const update of inFlight.length > 0 ? inFlight : this.#pending)
          this.#remove(update).reject(error);
      }
    }
    this.#flushing.finish();
    this.#flushing = undefined;
    this.#turns.idle(++this.#flushes > 1 && !this.#endsTurn);
    this.#stopLingering = site.runtime.platform.shortly(LINGER_MS, () => {
      this.#committer.tidy();
      this.#turns.end();
      register.tidy?.();
      combiners(site.runtime).delete(register.key);
    });
  }

  async #attempt(session: Session): Promise<void> {
    const { link, platform } = session;
    const guess = this.#guess?.link === link ? this.#guess.snapshot : undefined;
    this.#guess = undefined;
    const scouting = this.#turns.scout(session);
    let base = guess ?? (await this.#register.read(session));
    if (scouting && (await scouting)) return;
    let plan = this.#plan([...this.#pending], base, session);
    while (plan.reads.length > 0) plan = await this.#planAgain(plan, base, session);
    if (plan.isReadOnly && !plan.isTentative) {
      // Only those who asked before the fence may be answered by the read behind it.
      const batch = [...this.#pending];
      session.fence();
      base = await this.#register.confirm(session);
      plan = this.#plan(batch, base, session);
      while (plan.reads.length > 0) plan = await this.#planAgain(plan, base, session);
    }
    const { steps, state, writes } = plan;
    if (plan.isReadOnly) {
      this.#turns.looked();
      return steps.forEach(({ settle }) => settle());
    }
    if (link.cancelled) return;
    for (const { update } of steps) update.inFlight = true;
    const sentAtMs = platform.now();
    const conditions = this.#turns.conditions(steps.length === this.#pending.size);
    const committing = this.#committer.commit(session, base, state, writes, conditions);
    this.#turns.sent();
    for (const { onSent } of steps) onSent?.();
    const commit = await committing;
    if (!link.cancelled) this.#turns.roundTripMs = platform.now() - sentAtMs;
    for (const { update } of steps) update.inFlight = false;
    const { path } = this.#register.site;
    if (commit.is === 'applied') {
      for (const { settle } of steps) settle(commit.mtime);
      this.#turns.won(!commit.isFrugal);
      this.#guess = commit.snapshot && { snapshot: commit.snapshot, link };
    } else if (commit.is === 'conflict') {
      session.reportRetry('update', path, 'BAD_VERSION');
      this.#turns.lost(steps.length);
    } else if (commit.is === 'barred') this.#turns.barred();
    else if (commit.is === 'refused') {
      const { index, failure } = commit;
      const culprits = index === undefined ? steps : [steps.find(({ writesEnd }) => index < writesEnd)!];
      if (failure.code === 'TOO_LARGE' && steps.length > 1 && this.#batchBytes > 0)
        this.#batchBytes = plan.bytes >> 1;
      else if (culprits[0] !== steps[0]) culprits[0]!.update.startsBatch = true;
      else {
        const own = index === undefined ? undefined : steps[0]!.refused?.(failure, index);
        for (const { update } of culprits) this.#remove(update).reject(own ?? errorOf(failure, path));
      }
    }
    if (commit.is !== 'applied') for (const { update } of steps) this.#dropIfAbandoned(update);
  }

  async #planAgain({ steps, reads }: Plan<S, B>, base: B, session: Session): Promise<Plan<S, B>> {
    await Promise.all(reads.map((read) => read()));
    const batch = steps.map(({ update }) => update);
    return this.#plan(batch, base, session);
  }

  #plan(batch: readonly Update<S, B>[], base: B, session: Session): Plan<S, B> {
    const { runtime } = this.#register.site;
    const steps: Planned<S, B>[] = [];
    const writes: Write[] = [];
    const reads: (() => Promise<unknown>)[] = [];
    const pass = { base };
    let { state } = base;
    let bytes = 0;
    let tentative = 0;
    for (const update of batch) {
      if (!this.#pending.has(update)) continue;
      if (update.startsBatch && steps.length > 0) break;
      let settle: (mtime?: number) => void;
      let refused: Planned<S, B>['refused'];
      let onSent: Planned<S, B>['onSent'];
      try {
        const step = update.context.runInAsyncScope(update.change, undefined, state, session, pass);
        const added =
          step.writes?.reduce((sum, write) => sum + bytesOf(runtime, write), 0) ?? step.needs?.bytes ?? 0;
        if (bytes + added > this.#batchBytes && steps.length > 0) break;
        bytes += added;
        if (step.isTentative) tentative++;
        if (step.needs) reads.push(step.needs.read);
        state = step.state ?? state;
        ({ refused, onSent } = step);
        writes.push(...(step.writes ?? []));
        settle = (mtime) => {
          if (mtime !== undefined) step.onStamp?.(mtime);
          this.#endsTurn = step.endsTurn ?? false;
          this.#remove(update).resolve(step.result);
        };
      } catch (error) {
        // An error is an answer like any other: it stands only if the state that it saw was the real one.
        settle = () => this.#remove(update).reject(error);
      }
      steps.push({ update, settle, refused, onSent, writesEnd: writes.length });
    }
    return {
      steps,
      state,
      writes,
      bytes,
      reads,
      isReadOnly: state === base.state && writes.length === 0,
      isTentative: tentative === steps.length,
    };
  }

  #dropIfAbandoned(update: Update<S, B>): void {
    if (!update.wait.hasLeft || update.inFlight) return;
    this.#remove(update).reject(update.wait.reason);
    if (this.#pending.size === 0) this.#flushing?.leave(ALL_LEFT);
  }

  #remove(update: Update<S, B>): Update<S, B> {
    this.#pending.delete(update);
    update.stopListening();
    return update;
  }
}

const ALL_LEFT = Symbol('all callers have left');
