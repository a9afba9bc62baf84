/** Java's own semaphore: a counter in a cell, which anyone may raise. */
import type { Observable } from 'rxjs';
import type { Reader } from '../../client/replies.js';
import type { Site, Wait } from '../../client/wait.js';
import { MIN_INT } from '../../core/arguments.js';
import { permitsClaim } from '../../format/contender-name.js';
import { isBetween } from '../../format/record.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import { waitingLine, waitToUpdate } from '../../synchronizer/cell/guarded.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import type { Line } from '../../synchronizer/line/line.js';
import { Roster } from '../../synchronizer/line/roster.js';
import { checkNoOverflow, semaphoreCell, type Permits, type SemaphoreState, type Sized } from './permits.js';

interface Counter extends Sized {
  readonly available: number;
}

function lineOf(incarnation: Incarnation<Counter>): Line {
  return waitingLine(incarnation, 'waiters', { family: 'Semaphore', fair: true });
}

export class OwnerlessPermits implements Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly #cell: Cell<Counter>;

  constructor(site: Site, size: number) {
    this.#cell = semaphoreCell(site, { leased: false, size, available: size }, ({ available }) =>
      isBetween(available, MIN_INT),
    );
    let roster: Roster | undefined;
    this.state$ = this.#cell.stream('semaphore', async (incarnation, reader) => {
      roster ??= new Roster(lineOf(incarnation).folder);
      const [{ state: line }, { state }] = await Promise.all([
        roster.readState(reader),
        incarnation.read(reader),
      ]);
      return {
        holders: [],
        waiters: [...line.holders, ...line.waiters],
        permits: state.size,
        available: state.available,
      };
    });
  }

  async acquire(permits: number, wait: Wait): Promise<{ release: () => Promise<void> }> {
    const attempt = (): Promise<true | undefined> =>
      this.#cell.update<true | undefined>(
        (state) =>
          state.available < permits
            ? { result: undefined }
            : { result: true, state: this.#add(state, -permits) },
        wait,
      );
    if ((await this.queueLength(wait)) > 0 || !(await attempt())) {
      if (wait.isTry) wait.attempted();
      const incarnation = await this.#cell.attach(wait);
      const isPossible = async (reader: Reader): Promise<boolean> =>
        (await incarnation.read(reader)).state.available >= permits;
      await waitToUpdate(
        { line: lineOf(incarnation), claim: permitsClaim(permits), isPossible, attempt },
        wait,
      );
    }
    return { release: () => this.release(permits) };
  }

  release(permits: number): Promise<void> {
    return this.#cell.update((state) => ({ result: undefined, state: this.#add(state, permits) }));
  }

  async available(): Promise<number> {
    return (await this.#cell.get()).available;
  }

  queueLength(wait?: Wait): Promise<number> {
    return this.#cell.query(async (incarnation, reader) => {
      const [{ contenders }] = await Promise.all([
        lineOf(incarnation).folder.view(reader),
        incarnation.read(reader),
      ]);
      return contenders.length;
    }, wait);
  }

  drain(): Promise<number> {
    return this.#cell.update((state) => ({
      result: state.available,
      state: this.#add(state, -state.available),
    }));
  }

  /** The available permits move by as much as the size does, so setting one size twice changes nothing. */
  resize(sizeAfter: (size: number) => number): Promise<void> {
    return this.#cell.update((state) => {
      const size = checkNoOverflow(this.#cell.site.path, sizeAfter(state.size));
      return {
        result: undefined,
        state: size === state.size ? state : { ...this.#add(state, size - state.size), size },
      };
    });
  }

  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  #add(state: Counter, permits: number): Counter {
    if (permits === 0) return state;
    return { ...state, available: checkNoOverflow(this.#cell.site.path, state.available + permits) };
  }
}
