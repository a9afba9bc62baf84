/** Java's own semaphore: a counter in a cell, which anyone may raise. */
import type { Observable } from 'rxjs';
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { UnsupportedOperationError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import type { Snapshot } from '../../format/cell.js';
import { permitsClaim } from '../../format/contender-name.js';
import { SEMAPHORE, type Counter } from '../../format/semaphore.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { WaitingLine } from '../../synchronizer/cell/waiting-line.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import { Roster } from '../../synchronizer/line/roster.js';
import { checkMode, checkNoOverflow, checkSize, type Permits, type SemaphoreState } from './permits.js';

function waitersOf(incarnation: Incarnation<Counter>): WaitingLine {
  return new WaitingLine(
    incarnation,
    { name: 'waiters', family: 'Semaphore', fair: true },
    async ({ permits }, reader) => (await incarnation.read(reader)).state.available >= permits,
  );
}

async function countWaiters(incarnation: Incarnation<Counter>, reader: Reader): Promise<number> {
  const [{ contenders }] = await Promise.all([
    waitersOf(incarnation).line.view(reader),
    incarnation.read(reader),
  ]);
  return contenders.length;
}

export class OwnerlessPermits implements Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly #cell: Cell<Counter>;
  readonly #size: number;
  /** The state that it attached to, until its own number has been found to agree with that. */
  #unchecked: Snapshot<Counter> | undefined;

  constructor(site: Site, size: number) {
    this.#size = size;
    this.#cell = new Cell<Counter>(site, SEMAPHORE, {
      initial: { leased: false, size, first: size, available: size },
      check: (stored) => {
        checkMode(site, stored.state, false);
        this.#unchecked = stored;
      },
    });
    let roster: Roster<unknown> | undefined;
    const read = async (incarnation: Incarnation<Counter>, reader: Reader): Promise<SemaphoreState> => {
      roster ??= new Roster(waitersOf(incarnation).line);
      const [{ participants }, { state }] = await Promise.all([
        roster.readParticipants(reader),
        incarnation.read(reader),
      ]);
      const waiters = [...participants.holders, ...participants.waiters];
      return { holders: [], waiters, permits: state.size, available: state.available };
    };
    this.state$ = this.#cell.stream('semaphore', read, {
      holders: [],
      waiters: [],
      permits: size,
      available: size,
    });
  }

  async acquire(permits: number, wait: Wait): Promise<Holding<undefined>> {
    if (wait.limits.maxHoldMs !== undefined)
      throw new UnsupportedOperationError(
        'ownerless permits have no hold for maxHold to end',
        this.#cell.site,
      );
    const incarnation = await this.#cell.attach(wait);
    if (this.#unchecked) await this.#checkSize(incarnation, wait);
    const attempt = (): Promise<true | undefined> =>
      this.#cell.update<true | undefined>(
        (state) =>
          state.available < permits
            ? { result: undefined }
            : { result: true, state: this.#add(state, -permits) },
        wait,
      );
    const waiters = await wait.query((session) => countWaiters(incarnation, session));
    if (waiters > 0 || !(await attempt()))
      await waitersOf(incarnation).update(permitsClaim(permits), attempt, wait);
    return { hold: undefined, release: () => this.release(permits) };
  }

  release(permits: number): Promise<void> {
    return this.#cell.update((state) => ({ result: undefined, state: this.#add(state, permits) }));
  }

  async available(): Promise<number> {
    return (await this.#cell.get()).available;
  }

  async queueLength(): Promise<number> {
    return (await this.#cell.query(countWaiters)) ?? 0;
  }

  drain(): Promise<number> {
    return this.#cell.update((state) => ({
      result: state.available,
      state: this.#add(state, -state.available),
    }));
  }

  /** The available permits move by as much as the size does, so setting one size twice changes nothing. */
  async resize(sizeAfter: (size: number) => number): Promise<void> {
    await this.#cell.update((state) => {
      const size = checkNoOverflow(this.#cell.site.path, sizeAfter(state.size));
      return {
        result: undefined,
        state: size === state.size ? state : { ...this.#add(state, size - state.size), size },
      };
    });
    this.#unchecked = undefined;
  }

  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  /** Only an object that acquires must agree with the stored size, as it was at first or is now. */
  async #checkSize(incarnation: Incarnation<Counter>, wait: Wait): Promise<void> {
    const seen = this.#unchecked!;
    const isKnown = seen.state.size === this.#size;
    checkSize(
      this.#cell.site,
      isKnown ? seen : await wait.query((session) => incarnation.read(session)),
      this.#size,
    );
    this.#unchecked = undefined;
  }

  #add(state: Counter, permits: number): Counter {
    if (permits === 0) return state;
    return { ...state, available: checkNoOverflow(this.#cell.site.path, state.available + permits) };
  }
}
