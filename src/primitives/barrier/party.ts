/** One call of `CyclicBarrier.await`, from its arrival to its outcome. generations.ts has the rules. */
import { lookingOut, type Lookout } from '../../client/lookout.js';
import type { Session } from '../../client/session.js';
import { deletion, presence } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import { MAX_INT } from '../../core/arguments.js';
import { Cancellation } from '../../core/cancellation.js';
import { parseContender, WAITER } from '../../format/contender-name.js';
import { BrokenBarrierError, outcomeUnknown, OutcomeUnknownError } from '../../core/errors.js';
import { encodeRecord } from '../../format/record.js';
import { noop } from '../../core/timers.js';
import { OwnNode } from '../../synchronizer/line/entry.js';
import { isBroken, lastOf, outcomeOf, trip, turnAway, type Outcome } from '../../format/barrier.js';
import type { Ledger, Standing } from './nodes.js';

/** A generation that fills this quickly is spared the requests with which parties watch for each other's death. */
const QUICK_GENERATION_MS = 25;

/** Listing with the arrival saves the last party a round trip, but nobody knows beforehand who is last. */
const MAX_PARTIES_TO_LIST_EARLY = 32;

export function brokenBarrier(path: string): BrokenBarrierError {
  return new BrokenBarrierError(
    'the barrier is broken: a party gave up or died, the action failed, or it was reset',
    { path },
  );
}

export class Party {
  readonly #ledger: Ledger;
  readonly #parties: number;
  readonly #wait: Wait;
  readonly #action: (() => unknown) | undefined;
  #node: OwnNode | undefined;
  #number = -1;
  #actionResult: 'pending' | 'returned' | 'threw' = 'pending';
  /** What this party rejects with, if it was the one to break its generation. */
  #ownFailure: { readonly error: unknown } | undefined;
  #watchesList = false;
  /** The action, while it runs. */
  #acting: Promise<void> | undefined;
  /** The caller has left, so nothing more may be started in its name: no arrival, no trip and no action. */
  readonly #abandoned = new Cancellation();

  constructor(ledger: Ledger, parties: number, wait: Wait, action: (() => unknown) | undefined) {
    this.#ledger = ledger;
    this.#parties = parties;
    this.#wait = wait;
    this.#action = action;
  }

  /** Gives the arrival index. If the caller leaves first, the party stays on to break its generation. */
  async run(): Promise<number> {
    const { ended } = this.#ledger.incarnation.site.runtime;
    const index = this.#takePart();
    for (;;) {
      try {
        return await ended.race(this.#wait.outcome(index));
      } catch (error) {
        if (!this.#acting || ended.cancelled) {
          this.#abandoned.cancel(error);
          throw error;
        }
        // Nobody leaves in the middle of their own action.
        await ended.bound(this.#acting);
      }
    }
  }

  /** After an expiry the party only looks on, to learn how its generation ended. */
  async #takePart(): Promise<number> {
    const { runtime, path } = this.#ledger.incarnation.site;
    const attend = (session: Session): Promise<Outcome> =>
      lookingOut(session, (lookout) => this.#attend(lookout));
    // Until it has arrived, a party that gives up has nothing to undo.
    const beforeArrival = new Cancellation();
    const stopListening = this.#wait.onCancel((reason) => {
      if (!this.#node) beforeArrival.cancel(reason);
    });
    try {
      const outcome = await runtime.acrossSessions(attend, beforeArrival);
      if (outcome === 'broken') throw this.#ownFailure ? this.#ownFailure.error : brokenBarrier(path);
      if (outcome !== 'forgotten') return outcome;
      throw new OutcomeUnknownError(
        'the barrier has been reset too often since this arrival to tell its outcome',
        { path },
      );
    } finally {
      stopListening();
      void this.#node?.discard();
    }
  }

  async #attend(lookout: Lookout): Promise<Outcome> {
    const { session } = lookout;
    const ledger = this.#ledger;
    const arrived = this.#number < 0 ? this.#arrive(session) : undefined;
    // These reads travel with the arrival. If that fails, its error is the one to report.
    const early = this.#parties <= MAX_PARTIES_TO_LIST_EARLY ? ledger.read(session, lookout) : undefined;
    const current = early ?? ledger.incarnation.read(lookout);
    current.catch(noop);
    await arrived;
    const { state } = await current;
    const listed = await early;
    let outcome = outcomeOf(state, this.#number);
    if (outcome !== undefined) return outcome;
    if (this.#number === lastOf(state)) {
      if (listed?.arrivals.names.has(this.#number)) outcome = await this.#act(listed, lookout);
    } else if (
      state.phase !== 'broken' &&
      !this.#wait.isTry &&
      (await lookout.changesWithin(QUICK_GENERATION_MS, this.#wait))
    ) {
      outcome = outcomeOf((await ledger.incarnation.read(session)).state, this.#number);
    }
    while (outcome === undefined) {
      const standing = await ledger.read(this.#watchesList ? lookout : session, lookout);
      outcome = outcomeOf(standing.state, this.#number) ?? (await this.#act(standing, lookout));
    }
    return outcome;
  }

  async #arrive(session: Session): Promise<void> {
    const { incarnation, folder } = this.#ledger;
    const { runtime, path } = incarnation.site;
    // The session ended before we could learn our number, or whether we had one.
    if (this.#node?.inDoubt) throw outcomeUnknown(path);
    this.#node = new OwnNode(incarnation.site, session, folder);
    const data = encodeRecord(WAITER.family, { name: runtime.settings.name });
    await this.#node.create(WAITER, data, () => Promise.reject(incarnation.destroyed()), this.#abandoned);
    this.#number = Number(parseContender(this.#node.name)!.suffix);
    if (this.#number < 0 || this.#number >= MAX_INT) {
      throw new RangeError(
        `${path}: a barrier takes at most ${MAX_INT} arrivals in its life; destroy it and start afresh`,
      );
    }
  }

  /** Takes the one step that the standing calls for. Gives the outcome if that step has settled it. */
  async #act(standing: Standing, lookout: Lookout): Promise<Outcome | undefined> {
    const { base, state, arrivals } = standing;
    const { session } = lookout;
    const ledger = this.#ledger;
    const { incarnation, folder } = ledger;
    const breakUp = incarnation.swap(base, turnAway(state, arrivals, 'broken'));
    if (isBroken(state, arrivals) || this.#actionResult === 'threw') {
      await ledger.commit(session, breakUp);
      return undefined;
    }
    const isLast = this.#number === lastOf(state);
    if (isLast && state.phase === 'tripping') return this.#finishTrip(standing, session);
    // The last party waits for nobody, so its timeout does not stop it.
    const mayTrip = !this.#wait.cancelled || (this.#wait.timedOut && !this.#abandoned.cancelled);
    if (isLast && mayTrip) return this.#startTrip(standing, session);

    this.#wait.attempted();
    const isMember = this.#number <= lastOf(state);
    const mayLeave = !isMember || state.phase === 'open';
    if (mayLeave && this.#wait.cancelled) {
      // A surplus party leaves a gap, which breaks its generation when that one's time comes.
      const leave = isMember ? breakUp : [...incarnation.unchanged(base), deletion(this.#node!.path)];
      const hasLeft = !isMember && !arrivals.names.has(this.#number);
      const left = hasLeft ? 'done' : await ledger.commit(session, leave);
      if (left !== 'no') this.#ownFailure = { error: this.#wait.reason };
      return left === 'done' ? 'broken' : undefined;
    }

    // Each party watches the one before it, and the first watches the list, so any death is seen by someone.
    const watched = arrivals.names.get(state.phase === 'tripping' ? lastOf(state) : this.#number - 1);
    if (!this.#watchesList) {
      this.#watchesList = watched === undefined || (this.#number === state.first && state.phase === 'open');
      if (this.#watchesList || !(await lookout.readIfPresent('getData', `${folder}/${watched}`)))
        return undefined;
    }
    await lookout.changesWithin(Infinity, mayLeave ? this.#wait : undefined);
    return undefined;
  }

  /**
   * The multi fails if a party has died, so a generation passes whole or not at all. It must leave the nodes
   * there: a party whose create went unanswered would find none, and arrive a second time.
   */
  async #startTrip({ base, state, arrivals }: Standing, session: Session): Promise<Outcome | undefined> {
    const { incarnation, folder } = this.#ledger;
    const everyone = Array.from({ length: state.parties }, (_, i) =>
      presence(`${folder}/${arrivals.names.get(state.first + i)}`),
    );
    const next = this.#action ? { ...state, phase: 'tripping' as const } : trip(state);
    const committed = await this.#ledger.commit(session, [...incarnation.swap(base, next), ...everyone]);
    return committed === 'done' && !this.#action ? 0 : undefined;
  }

  async #finishTrip({ base, state }: Standing, session: Session): Promise<Outcome | undefined> {
    if (this.#actionResult === 'pending') {
      await (this.#acting = this.#runAction());
      this.#acting = undefined;
    }
    if (this.#actionResult === 'threw') return undefined;
    const writes = [...this.#ledger.incarnation.swap(base, trip(state)), presence(this.#node!.path)];
    return (await this.#ledger.commit(session, writes)) === 'done' ? 0 : undefined;
  }

  async #runAction(): Promise<void> {
    try {
      this.#abandoned.throwIfCancelled();
      await this.#action?.();
      this.#actionResult = 'returned';
    } catch (error) {
      this.#actionResult = 'threw';
      this.#ownFailure = { error };
    }
  }
}
