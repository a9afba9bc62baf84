import { concatMap, distinctUntilChanged, pairwise, range, type Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import type { Reader } from '../../core/reader.js';
import { siteOf } from '../../client/site.js';
import { trying, waiting, type Wait } from '../../client/wait.js';
import { checkFunction, checkInteger } from '../../core/arguments.js';
import { MismatchError } from '../../core/errors.js';
import { FOREVER, javaLimits, type AbortOptions } from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { MAX_DATA_BYTES } from '../../core/znode.js';
import { BARRIER, countWaiting, newBarrier, type Generations } from '../../format/barrier.js';
import { leaveGap, readStanding } from './nodes.js';
import { brokenBarrier, Party } from './party.js';
import { reset, runAction } from './reset.js';
import { giveUpSeats } from './seats.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { runBody } from '../../synchronizer/hold/body.js';

/** A barrier at one moment. */
export interface BarrierState {
  /** How many arrivals trip it. */
  readonly parties: number;
  /** How many are waiting. */
  readonly waiting: number;
  /** Whether it needs a `reset()`. */
  readonly broken: boolean;
  /** How many times it has tripped. */
  readonly generation: number;
}

/** One request names every party's node, which takes this many bytes more than the barrier's path. */
const BYTES_PER_PARTY = 150;

async function readState(incarnation: Incarnation<Generations>, reader: Reader): Promise<BarrierState> {
  const { state, arrivals, isBroken } = await readStanding(incarnation, reader);
  const { parties, trips: generation } = state;
  return { parties, waiting: countWaiting(state, arrivals), broken: isBroken, generation };
}

/** A meeting point for a fixed number of parties in any processes, which can be used again and again. */
export class CyclicBarrier {
  /** The state: now, and after each change. */
  readonly state$: Observable<BarrierState>;
  /** The number of each generation that trips from now on, counting from 1. A non-party may subscribe. */
  readonly trips$: Observable<number>;
  readonly #cell: Cell<Generations>;
  readonly #parties: number;
  readonly #action: (() => unknown) | undefined;

  /**
   * Does no I/O. The first use creates the barrier, or attaches to one with the same number of parties.
   * `action` may be async. It runs at most once a generation, in the last party to arrive, before any passes.
   * If one party has an action, all must.
   */
  constructor(client: Client, path: string, parties: number, action?: () => unknown) {
    const site = siteOf(client, path, this);
    const bytesPerParty = Buffer.byteLength(site.runtime.settings.chroot + site.path) + BYTES_PER_PARTY;
    this.#parties = checkInteger('parties', parties, 1, Math.floor(MAX_DATA_BYTES / bytesPerParty));
    if (action !== undefined && action !== null) checkFunction('action', action);
    this.#action = action && (() => runBody(site.runtime, () => runAction(site.path, action)));
    this.#cell = new Cell<Generations>(site, BARRIER, {
      initial: newBarrier(parties),
      check({ state: stored }) {
        if (stored.parties !== parties)
          throw new MismatchError(`the barrier has ${stored.parties} parties, not ${parties}`, site);
      },
    });
    this.state$ = this.#cell.stream('barrier', readState, {
      parties,
      waiting: 0,
      broken: false,
      generation: 0,
    });
    this.trips$ = this.#cell.states().pipe(
      distinctUntilChanged((a, b) => a.trips === b.trips),
      pairwise(),
      concatMap(([before, now]) => range(before.trips + 1, now.trips - before.trips)),
    );
  }

  /**
   * Waits until all parties have arrived, and gives the arrival index: `parties - 1` for the first, 0 for the last.
   *
   * A party that aborts, times out or loses its session breaks the barrier, as does an action that throws.
   * That party rejects with its own error and the others with `BrokenBarrierError`, until `reset()`.
   */
  await(options?: AbortOptions): Promise<number>;
  /**
   * The same, but rejects with `TimeoutError` when the time runs out. Once the action runs, that is ignored
   * while the link is up.
   */
  await(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<number>;
  async await(...args: unknown[]): Promise<number> {
    const { site } = this.#cell;
    const limits = javaLimits(args, FOREVER);
    let party: Party | undefined;
    try {
      return await waiting(site, limits, async (wait) => {
        party = new Party(await this.#cell.attach(wait), this.#parties, wait, this.#action);
        return party.run();
      });
    } catch (error) {
      // As in Java, an abort breaks the barrier even if it comes before the arrival.
      if (!party && limits.signal?.aborted && error === limits.signal.reason) {
        await trying(site, { timeoutMs: 0 }, (wait) => this.#breakWithoutArriving(wait));
      }
      throw error;
    }
  }

  /** How many arrivals trip it. */
  getParties(): number {
    return this.#parties;
  }

  /** How many are waiting; 0 while it is broken. */
  async getNumberWaiting(): Promise<number> {
    return (await this.#cell.query(readState))!.waiting;
  }

  /** Whether it needs a `reset()`. */
  async isBroken(): Promise<boolean> {
    return (await this.#cell.query(readState))!.broken;
  }

  /**
   * Gives those who are waiting `BrokenBarrierError`, and makes the barrier usable again. As in Java, it first
   * lets a running action finish, unless it is called from that action.
   */
  reset(): Promise<void> {
    return reset(this.#cell);
  }

  /**
   * Removes the barrier from ZooKeeper. Objects that have used it get `DestroyedError`, and so do its parties,
   * unless their generation had ended.
   */
  destroy(): Promise<void> {
    giveUpSeats(this.#cell.site);
    return this.#cell.destroy();
  }

  async #breakWithoutArriving(wait: Wait): Promise<void> {
    const { path } = this.#cell.site;
    if ((await this.#cell.query(readState, wait))!.broken) throw brokenBarrier(path);
    const incarnation = await this.#cell.attach(wait);
    while (!(await wait.outcome(wait.inSession((session) => leaveGap(incarnation, session)))));
  }
}
