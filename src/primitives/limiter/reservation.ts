/**
 * One call's way to its turn. format/limiter.ts argues why the turns keep to the rate.
 *
 * Callers who were held up, by a pause or a slow reply, would all go at once, and on top of those whose turn it is by
 * then. So a turn that is missed is lost, and its caller reserves another.
 */
import { EnsembleClock } from '../../client/ensemble-clock.js';
import { trying, type Wait } from '../../client/wait.js';
import { isRefusal, OutcomeUnknownError } from '../../core/errors.js';
import type { Limits } from '../../core/limits.js';
import { delayOf, dialPath, type Bucket } from '../../format/limiter.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Step } from '../../synchronizer/cell/combiner.js';
import { Sleepers } from './sleepers.js';

/** A caller may go this long after its turn, on top of one permit's time, and of a round trip of up to as much again. */
const LATENESS_MS = 250;
/** Only a longer sleep than this is worth a watch for `destroy()`. */
const WATCHED_MS = 1000;
/** A state that was written this far in the future shows that the ensemble's clock has been set back. */
const STEP_MS = 1000;

/** When a caller's permits fall due: `delayMs` after the write that reserved them. */
interface Turn {
  readonly atMs: number;
  readonly delayMs: number;
  readonly rate: number;
}

export class Reservation {
  readonly #cell: Cell<Bucket>;
  readonly #permits: number;
  readonly #limits: Limits;
  readonly #check: (stored: Bucket) => void;
  readonly #clock: EnsembleClock;
  readonly #startMs: number;
  readonly #deadlineMs: number;

  /** `check` throws if the caller's object was made for other settings. */
  constructor(cell: Cell<Bucket>, permits: number, limits: Limits, check: (stored: Bucket) => void) {
    this.#cell = cell;
    this.#permits = permits;
    this.#limits = limits;
    this.#check = check;
    this.#clock = EnsembleClock.of(cell.site.runtime);
    this.#startMs = this.#now();
    this.#deadlineMs = this.#startMs + (limits.timeoutMs === 'once' ? 0 : limits.timeoutMs);
  }

  /** Gives the milliseconds that it took, or 0 if the rate did not hold it up, or `undefined` for a try that has failed. */
  take(): Promise<number | undefined> {
    return trying(this.#cell.site, this.#limits, async (wait) => {
      const incarnation = await this.#cell.attach(wait);
      const dial = dialPath(incarnation.folder);
      return Sleepers.among(incarnation, (sleepers) => this.#take(sleepers, dial, wait)).catch(
        (error: unknown) => {
          throw isRefusal(error, 'NO_NODE') ? incarnation.destroyed() : error;
        },
      );
    });
  }

  async #take(sleepers: Sleepers, dial: string, wait: Wait): Promise<number | undefined> {
    for (let misses = 0; ; misses++) {
      // Only a try needs to know the time beforehand.
      const mustRead = this.#deadlineMs < Infinity && !this.#clock.isFresh();
      await sleepers.prepared(mustRead ? this.#clock.now(dial, wait) : undefined, wait);
      await sleepers.gather(this.#deadlineMs, wait);
      const turn = await sleepers.admitted(() => this.#reserve(wait), wait);
      if (turn === 'too late') return undefined;
      if (turn === 'unknown') continue;
      sleepers.booked(turn.delayMs, turn.rate);
      const roundTripMs = Math.min(this.#cell.site.runtime.session.handshakeMs, LATENESS_MS);
      // From the second miss on it grows, so that a caller gets through however slow its link or its process has become.
      const graceMs = 2 ** Math.max(0, misses - 1) * (LATENESS_MS + 1000 / turn.rate + roundTripMs);
      if (!(await this.#sleep(sleepers, dial, turn, graceMs, wait))) return undefined;
      if (this.#clock.latest() - sleepers.sinceWakingMs() <= turn.atMs + graceMs)
        return turn.delayMs === 0 && misses === 0 ? 0 : this.#now() - this.#startMs;
    }
  }

  async #reserve(wait: Wait): Promise<Turn | 'too late' | 'unknown'> {
    let turn: Turn | undefined;
    const change = (state: Bucket): Step<Bucket, boolean> => {
      this.#check(state);
      const next = { ...state, taken: state.taken + this.#permits };
      if (this.#leftMs() < delayOf(next, this.#clock.earliest())) {
        // Nothing would drain until the clock had caught up, unless a write makes the bucket follow it.
        return { result: false, state: state.since > this.#clock.latest() + STEP_MS ? { ...state } : state };
      }
      const onStamp = (mtime: number): void => {
        const delayMs = delayOf(next, mtime);
        turn = { atMs: mtime + delayMs, delayMs, rate: next.rate };
      };
      return { result: true, state: next, onStamp };
    };
    try {
      // A caller may leave with its write under way, since a turn that nobody takes does no harm.
      return (await wait.read(this.#cell.submit(change, wait))) ? (turn ?? 'unknown') : 'too late';
    } catch (error) {
      if (error instanceof OutcomeUnknownError) return 'unknown';
      throw error;
    }
  }

  /** Its timeout is longer than the call's, which must not take away a turn that comes just in time. */
  #sleep(
    sleepers: Sleepers,
    dial: string,
    turn: Turn,
    graceMs: number,
    call: Wait,
  ): Promise<boolean | undefined> {
    const cell = this.#cell;
    const limits: Limits = {
      ...call.limits,
      timeoutMs: this.#leftMs() + graceMs,
      inDrain: call.isTry ? 'works' : undefined,
    };
    return trying(cell.site, limits, async (wait) => {
      const watch =
        turn.delayMs > WATCHED_MS
          ? cell
              .stream('alive', (own, reader) => own.checkAlive(reader), undefined)
              .subscribe({ error: (error) => wait.leave(error) })
          : undefined;
      try {
        await wait.read(sleepers.woken(this.#clock.sleepUntil(turn.atMs, dial, wait)));
        return true;
      } finally {
        watch?.unsubscribe();
      }
    });
  }

  #leftMs(): number {
    return Math.max(0, this.#deadlineMs - this.#now());
  }

  #now(): number {
    return this.#cell.site.runtime.platform.now();
  }
}
