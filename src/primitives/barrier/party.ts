/** One call of `CyclicBarrier.await`, from its arrival to its outcome. format/barrier.ts has the rules. */
import type { Session } from '../../client/session.js';
import { deletion, presence } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import { withWatcher, type Watcher } from '../../client/watcher.js';
import { MAX_INT } from '../../core/arguments.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Write } from '../../core/connection.js';
import {
  afterPart,
  BrokenBarrierError,
  DestroyedError,
  isRefusal,
  MismatchError,
  outcomeUnknown,
  OutcomeUnknownError,
  ZooKeeperError,
} from '../../core/errors.js';
import { noop } from '../../core/undo.js';
import { ANY_VERSION } from '../../core/znode.js';
import {
  arrivalsPath,
  lastOf,
  mayMark,
  outcomeOf,
  trip,
  turnAway,
  type Generations,
  type Outcome,
} from '../../format/barrier.js';
import { notesOf, parseContender, WAITER, withNotes } from '../../format/contender-name.js';
import { encodeRecord } from '../../format/record.js';
import { waitersFolder } from '../../synchronizer/cell/attendance.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { Entry, type Folder } from '../../synchronizer/line/entry.js';
import { commit, readStanding, type Standing } from './nodes.js';
import { isMarkedWithin, keepSeat, takeSeat, type Seat } from './seats.js';

/** A generation that fills this quickly is spared the requests with which parties watch for each other's death. */
const QUICK_GENERATION_MS = 25;

/** Listing with the arrival saves the last party a round trip, but nobody knows beforehand who is last. */
const MAX_PARTIES_TO_LIST_EARLY = 32;

/** Marks make the trip's request larger, and a larger generation is seldom a quick one. */
const MAX_PARTIES_TO_MARK = 32;
const MARK = encodeRecord(WAITER.family, {});

export function brokenBarrier(path: string): BrokenBarrierError {
  return new BrokenBarrierError(
    'the barrier is broken: a party gave up or died, the action failed, or it was reset',
    { path },
  );
}

type Stage =
  | { readonly is: 'outside' }
  | { readonly is: 'arriving'; readonly entry: Entry }
  | { readonly is: 'waiting' | 'acted'; readonly entry: Entry; readonly number: number }
  | { readonly is: 'acting'; readonly entry: Entry; readonly number: number; readonly done: Promise<void> }
  /** It breaks its generation, and rejects with its own error. */
  | { readonly is: 'failed'; readonly entry: Entry; readonly number: number; readonly error: unknown };

type Arrived = Extract<Stage, { number: number }>;

export class Party {
  readonly #incarnation: Incarnation<Generations>;
  readonly #folder: string;
  readonly #parties: number;
  readonly #wait: Wait;
  readonly #action: (() => unknown) | undefined;
  /** The caller has left, so nothing more may be started in its name: no arrival, no trip and no action. */
  readonly #abandoned = new Cancellation();
  #stage: Stage = { is: 'outside' };
  /** Whether its own leaving may be what broke its generation. */
  #mayHaveLeft = false;
  #watchesList = false;
  #marksRefused = false;
  #arrivedOn = Cancellation.already();

  constructor(
    incarnation: Incarnation<Generations>,
    parties: number,
    wait: Wait,
    action: (() => unknown) | undefined,
  ) {
    this.#incarnation = incarnation;
    this.#folder = arrivalsPath(incarnation.folder);
    this.#parties = parties;
    this.#wait = wait;
    this.#action = action;
  }

  get #arrived(): Arrived {
    return this.#stage as Arrived;
  }

  /** Gives the arrival index. If the caller leaves first, the party stays on to break its generation. */
  async run(): Promise<number> {
    const { ended } = this.#incarnation.site.runtime;
    const index = this.#takePart();
    for (;;) {
      try {
        return await ended.race(this.#wait.outcome(index));
      } catch (error) {
        if (this.#stage.is !== 'acting' || ended.cancelled) {
          this.#abandoned.cancel(error);
          throw error;
        }
        // Nobody leaves in the middle of their own action.
        await ended.bound(this.#stage.done);
      }
    }
  }

  /** After an expiry the party only looks on, to learn how its generation ended. */
  async #takePart(): Promise<number> {
    const { runtime, path } = this.#incarnation.site;
    // Until it has arrived, a party that gives up has nothing to undo.
    const beforeArrival = new Cancellation();
    const stopListening = this.#wait.onLeave((reason) => {
      if (this.#stage.is === 'outside') beforeArrival.cancel(reason);
    });
    let seat: Seat | undefined;
    try {
      const outcome = await runtime.acrossSessions(
        (session) =>
          withWatcher(session, (watcher) => this.#attend(session, watcher)).catch((error: unknown) =>
            this.#lastOutcome(session, error),
          ),
        beforeArrival,
      );
      if (typeof outcome === 'number') {
        const { entry, number } = this.#arrived;
        seat = { entry, link: this.#arrivedOn, next: number + outcome + 1, wasLast: outcome === 0 };
        return outcome;
      }
      if (outcome === 'forgotten')
        throw new OutcomeUnknownError(
          'the barrier has been reset too often since this arrival to tell its outcome',
          { path },
        );
      throw this.#stage.is === 'failed'
        ? this.#stage.error
        : this.#mayHaveLeft
          ? this.#wait.reason
          : brokenBarrier(path);
    } finally {
      stopListening();
      if (seat && !seat.link.cancelled) keepSeat(seat);
      else if (this.#stage.is !== 'outside') void this.#stage.entry.discard();
    }
  }

  /** A generation that ended before the barrier was destroyed has ended for all its parties. */
  async #lastOutcome(session: Session, error: unknown): Promise<Outcome> {
    const stage = this.#stage;
    // Until its node has gone, the others may pass with it.
    if (
      error instanceof ZooKeeperError &&
      ('number' in stage || ('entry' in stage && stage.entry.is === 'unknown'))
    )
      throw afterPart(this.#incarnation.site.path, 'the party may have been counted', error);
    const last =
      error instanceof DestroyedError &&
      'number' in this.#stage &&
      (await this.#incarnation.readLast(session));
    const outcome = last ? outcomeOf(last.state, this.#arrived.number) : undefined;
    if (outcome === undefined) throw error;
    return outcome;
  }

  async #attend(session: Session, watcher: Watcher): Promise<Outcome> {
    const incarnation = this.#incarnation;
    const folder = waitersFolder(incarnation, this.#folder);
    const seat = this.#stage.is === 'outside' ? takeSeat(folder, session) : undefined;
    const arriving = 'number' in this.#stage ? undefined : this.#arrive(folder, session, seat);
    let outcome = seat && this.#isMarking() ? await this.#meetAgain(seat, arriving, watcher) : undefined;
    if (outcome !== undefined) return outcome;
    // These reads travel with the arrival. If that fails, its error is the one to report.
    let { link } = session;
    const early =
      this.#parties <= MAX_PARTIES_TO_LIST_EARLY ? readStanding(incarnation, watcher, false) : undefined;
    const current = early ?? incarnation.read(watcher);
    current.catch(noop);
    await arriving;
    const { state } = await current;
    const listed = await early;
    const { number } = this.#arrived;
    outcome = outcomeOf(state, number);
    if (outcome !== undefined) return outcome;
    if (number === lastOf(state)) {
      if (listed?.arrivals.names.has(number) && !link.cancelled)
        outcome = await this.#act(listed, session, watcher);
    } else if (
      state.phase !== 'broken' &&
      (await this.#wait.park((stop) => watcher.changesWithin(QUICK_GENERATION_MS, stop)))
    ) {
      outcome = outcomeOf((await incarnation.read(session)).state, number);
    }
    while (outcome === undefined) {
      ({ link } = session);
      const standing = await readStanding(incarnation, watcher, this.#watchesList);
      // A version that was read on another link may be that of an ensemble since restored from a backup.
      outcome =
        outcomeOf(standing.state, number) ??
        (link.cancelled ? undefined : await this.#act(standing, session, watcher));
    }
    return outcome;
  }

  /** An action's trip marks nobody, since a party's death must not fail it. */
  #isMarking(): boolean {
    return !this.#action && this.#parties <= MAX_PARTIES_TO_MARK;
  }

  /** The short way through a generation that follows the seat's own, and fills quickly. */
  async #meetAgain(
    { entry: { session }, link, next, wasLast }: Seat,
    arriving: Promise<void> | undefined,
    watcher: Watcher,
  ): Promise<Outcome | undefined> {
    // Only the last needs a listing, and who was last is the best guess.
    const early = wasLast ? readStanding(this.#incarnation, session) : undefined;
    early?.catch(noop);
    await arriving;
    const { entry, number } = this.#arrived;
    const index = next + this.#parties - 1 - number;
    if (index > 0) {
      const isMarked = await this.#wait.park((stop) =>
        isMarkedWithin(QUICK_GENERATION_MS, entry, watcher, stop),
      );
      return isMarked && !link.cancelled ? index : undefined;
    }
    const listed = await early;
    const isLast = listed?.arrivals.names.has(number) && number === lastOf(listed.state);
    return isLast && !link.cancelled ? this.#act(listed!, session, watcher) : undefined;
  }

  async #arrive(folder: Folder, session: Session, seat: Seat | undefined): Promise<void> {
    const incarnation = this.#incarnation;
    const { path } = incarnation.site;
    // The session ended before we could learn our number, or whether we had one.
    if (this.#stage.is === 'arriving' && this.#stage.entry.is === 'unknown') throw outcomeUnknown(path);
    const id = withNotes(session.platform.uuid(), { hasAction: this.#action !== undefined });
    const entry = new Entry(folder, session, WAITER, id);
    this.#stage = { is: 'arriving', entry };
    this.#arrivedOn = session.link;
    const joining = seat ? entry.joinInPlaceOf(seat.entry, this.#abandoned) : entry.join(this.#abandoned);
    await joining.catch((error: unknown) => {
      throw isRefusal(error, 'NO_NODE') ? incarnation.destroyed() : error;
    });
    const number = Number(parseContender(entry.name)!.suffix);
    if (number < 0 || number >= MAX_INT) {
      throw new RangeError(
        `${path}: a barrier takes at most ${MAX_INT - 1} arrivals in its life; destroy it and start afresh`,
      );
    }
    this.#stage = { is: 'waiting', entry, number };
  }

  /** Takes the one step that the standing calls for. Gives the outcome if that step has settled it. */
  async #act(standing: Standing, session: Session, watcher: Watcher): Promise<Outcome | undefined> {
    const { state, arrivals } = standing;
    const { entry, number, is } = this.#arrived;
    const wait = this.#wait;
    // The ensemble has been restored from a backup that lacks this arrival.
    if (number >= arrivals.total || (arrivals.names.get(number) ?? entry.name) !== entry.name)
      return 'broken';
    const breakUp = (): Write[] => this.#swap(standing, turnAway(state, arrivals, 'broken'));
    if (standing.isBroken || is === 'failed') {
      await commit(this.#incarnation, session, breakUp());
      return undefined;
    }
    const isLast = number === lastOf(state);
    if (isLast && state.phase === 'tripping') return this.#finishTrip(standing, session);
    // The last party waits for nobody, so its timeout does not stop it.
    if (isLast && (!wait.hasLeft || (wait.timedOut && !this.#abandoned.cancelled)))
      return this.#startTrip(standing, session);

    const isMember = number <= lastOf(state);
    const mayLeave = !isMember || state.phase === 'open';
    return wait.park(async (stop) => {
      if (mayLeave && stop.cancelled) {
        // A surplus party leaves a gap, which breaks its generation when that one's time comes.
        const leave = isMember
          ? breakUp()
          : [...this.#incarnation.unchanged(standing.base), deletion(entry.path)];
        const left =
          !isMember && !arrivals.names.has(number) ? 'done' : await commit(this.#incarnation, session, leave);
        this.#mayHaveLeft ||= left !== 'no';
        return left === 'done' ? 'broken' : undefined;
      }
      // Each party watches the one before it, and the first watches the list, so any death is seen by someone.
      const watched = arrivals.names.get(state.phase === 'tripping' ? lastOf(state) : number - 1);
      if (!this.#watchesList) {
        this.#watchesList = watched === undefined || (number === state.first && state.phase === 'open');
        if (this.#watchesList || !(await watcher.readIfPresent('getData', `${this.#folder}/${watched}`)))
          return undefined;
      }
      await watcher.changesWithin(Infinity, mayLeave ? stop : undefined);
      return undefined;
    });
  }

  /**
   * The multi fails if a party has died, so a generation passes whole or not at all. It must leave the nodes
   * there: a party whose create went unanswered would find none, and arrive a second time.
   */
  async #startTrip(standing: Standing, session: Session): Promise<Outcome | undefined> {
    const { state, arrivals } = standing;
    const names = Array.from({ length: state.parties }, (_, i) => arrivals.names.get(state.first + i)!);
    if (!this.#action && names.some((name) => notesOf(name).hasAction)) {
      const message =
        'another party was given an action, and the last to arrive runs it: give every party the action';
      this.#stage = {
        ...this.#arrived,
        is: 'failed',
        error: new MismatchError(message, this.#incarnation.site),
      };
      return undefined;
    }
    const paths = names.map((name) => `${this.#folder}/${name}`);
    const next = this.#action ? { ...state, phase: 'tripping' as const } : trip(state);
    const marks = this.#isMarking() && mayMark(state) && !this.#marksRefused;
    const everyone = paths.map((path): Write =>
      marks ? { op: 'setData', path, data: MARK, version: ANY_VERSION } : presence(path),
    );
    try {
      const committed = await commit(this.#incarnation, session, [
        ...this.#swap(standing, next),
        ...everyone,
      ]);
      return committed === 'done' && !this.#action ? 0 : undefined;
    } catch (error) {
      // An ACL or a quota may forbid the marks and allow the trip.
      if (!marks || !(error instanceof ZooKeeperError)) throw error;
      this.#marksRefused = true;
      return undefined;
    }
  }

  async #finishTrip(standing: Standing, session: Session): Promise<Outcome | undefined> {
    const { entry, number, is } = this.#arrived;
    if (is === 'waiting') {
      let finish = noop;
      this.#stage = { is: 'acting', entry, number, done: new Promise((resolve) => (finish = resolve)) };
      try {
        this.#abandoned.throwIfCancelled();
        await this.#action?.();
        this.#stage = { is: 'acted', entry, number };
      } catch (error) {
        this.#stage = { is: 'failed', entry, number, error };
        return undefined;
      } finally {
        finish();
      }
    }
    const writes = [...this.#swap(standing, trip(standing.state)), presence(entry.path)];
    return (await commit(this.#incarnation, session, writes)) === 'done' ? 0 : undefined;
  }

  #swap({ base }: Standing, state: Generations): Write[] {
    return this.#incarnation.swap(base, this.#incarnation.encode(state));
  }
}
