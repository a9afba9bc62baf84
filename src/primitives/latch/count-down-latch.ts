import { distinctUntilChanged, map, type Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { creation } from '../../client/tree.js';
import { siteOf } from '../../client/site.js';
import { calling, trying, type Wait } from '../../client/wait.js';
import { checkInteger, checkName, checkOptions } from '../../core/arguments.js';
import type { Write } from '../../core/connection.js';
import { isRefusal, MismatchError } from '../../core/errors.js';
import { FOREVER, isTimed, javaLimits, type AbortOptions } from '../../core/limits.js';
import { countedPath, LATCH, type LatchState } from '../../format/latch.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Step } from '../../synchronizer/cell/combiner.js';

/** The options of `CountDownLatch.countDown`. */
export interface CountDownOptions {
  /** Counts at most once for this id, whichever process gives it and however often. */
  readonly id?: string | undefined;
}

function decrement(state: LatchState, writes?: Write[]): Step<LatchState, LatchState> {
  if (state.remaining === 0) return { result: state };
  const lowered = { ...state, remaining: state.remaining - 1 };
  return { result: lowered, state: lowered, writes };
}

/** A gate that opens, for good, when it has been counted down to zero from any processes. */
export class CountDownLatch {
  /** The count: now, and after each change. */
  readonly count$: Observable<number>;
  readonly #cell: Cell<LatchState>;
  #seen: number;

  /** Does no I/O. The first use creates the latch, or attaches to one that was made with the same count. */
  constructor(client: Client, path: string, count: number) {
    const site = siteOf(client, path, this);
    this.#seen = checkInteger('count', count, 0);
    this.#cell = new Cell<LatchState>(site, LATCH, {
      initial: { count, remaining: count, lingers: true },
      check({ state: stored }) {
        if (stored.count !== count)
          throw new MismatchError(`the latch has a count of ${stored.count}, not ${count}`, site);
      },
    });
    this.count$ = this.#cell.states().pipe(
      map((state) => this.#countOf(state)),
      distinctUntilChanged(),
    );
  }

  /** Lowers the count by one, exactly once even if a reply is lost. At zero it does nothing. */
  async countDown(options?: CountDownOptions): Promise<void> {
    const { id } = checkOptions(options, 'id');
    if (id === undefined) return void this.#countOf(await this.#cell.update((state) => decrement(state)));
    checkName('id', id);
    return calling(this.#cell.site, (wait) => this.#countOnce(id, wait));
  }

  /** Waits until the count is zero. */
  await(options?: AbortOptions): Promise<void>;
  /** Waits until the count is zero, and gives false if the time runs out first. */
  await(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async await(...args: unknown[]): Promise<boolean | void> {
    const opened = await trying(this.#cell.site, javaLimits(args, FOREVER), (wait) =>
      this.#cell.until((state) => this.#countOf(state) === 0, wait),
    );
    if (isTimed(args)) return opened !== undefined;
  }

  /** The count now. */
  async getCount(): Promise<number> {
    return this.#countOf(await this.#cell.get());
  }

  /**
   * Removes the latch from ZooKeeper. Objects that have used it get `DestroyedError`, and so do its waiters,
   * unless it had opened.
   */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  /** The count that this object last saw. It makes no request. */
  toString(): string {
    return `CountDownLatch(${this.#cell.site.path})[Count = ${this.#seen}, as last seen]`;
  }

  #countOf({ remaining }: LatchState): number {
    this.#seen = Math.min(this.#seen, remaining);
    return remaining;
  }

  async #countOnce(id: string, wait: Wait): Promise<void> {
    const path = countedPath((await this.#cell.attach(wait)).folder, id);
    const writes = [creation(this.#cell.site.runtime, path, 'persistent')];
    while (!(await wait.query((session) => session.read('exists', path)))) {
      try {
        return void this.#countOf(await this.#cell.update((state) => decrement(state, writes), wait));
      } catch (error) {
        // The same id is being counted elsewhere. Look again, in case that attempt comes to nothing.
        if (!isRefusal(error, 'NODE_EXISTS')) throw error;
      }
    }
  }
}
