import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { trying, waiting, type Wait } from '../../client/wait.js';
import { checkFunction } from '../../core/arguments.js';
import { warn } from '../../core/diagnostics.js';
import { ONCE, optionLimits, type WaitOptions } from '../../core/limits.js';
import { MUTEX } from '../../format/contender-name.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { holdOn, thenRelease, type ExclusiveHold } from '../../synchronizer/hold/hold.js';
import type { Line } from '../../synchronizer/line/line.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import { isHeld, lockLine, lockStates, type LockOptions } from './lock-line.js';

const LONG_WAIT_MS = 5000;

/**
 * A lock across processes that never re-enters: every call is a new holder, wherever it is made. It stores what
 * a `ReentrantLock` stores, so the two exclude each other on one path, as do Curator's and kazoo's locks.
 */
export class Mutex {
  readonly #line: Line;
  readonly #key: string;
  #state$: Observable<LockState> | undefined;

  /** Does no I/O. Objects of one path are the same lock. */
  constructor(client: Client, path: string, options?: LockOptions) {
    this.#line = lockLine(siteOf(client, path), MUTEX, options);
    this.#key = `Mutex ${this.#line.path}`;
  }

  /** Who holds the lock and who waits, other libraries' clients included: now, and after each change. */
  get state$(): Observable<LockState> {
    return (this.#state$ ??= lockStates(this.#line));
  }

  /**
   * Runs `fn` with the lock held, and releases it when `fn` settles. Rejects with `TimeoutError` if the lock is
   * not had in time, and with `HoldLostError` if it was lost while `fn` ran, unless `fn` threw an error of its own.
   */
  async withLock<T>(fn: (hold: ExclusiveHold) => T | PromiseLike<T>, options?: WaitOptions): Promise<T> {
    checkFunction('fn', fn);
    const hold = await this.lock(options);
    const scope = new Scope(this.#line.site.runtime, this.#key);
    return await thenRelease(
      () => scope.run(fn, hold),
      () => (scope.end(), hold.release()),
    );
  }

  /** Waits for the lock. There is no `unlock()`: release the hold. Rejects with `TimeoutError` if the time runs out. */
  async lock(options?: WaitOptions): Promise<ExclusiveHold> {
    return waiting(this.#line.site, optionLimits(options), (wait) => this.#acquire(wait));
  }

  /** Gives the hold, or `null` if the time runs out. With no timeout it makes one attempt. */
  async tryHold(options?: WaitOptions): Promise<ExclusiveHold | null> {
    return (
      (await trying(this.#line.site, optionLimits(options, ONCE), (wait) => this.#acquire(wait))) ?? null
    );
  }

  /** Whether anyone holds it. */
  isLocked(): Promise<boolean> {
    return isHeld(this.#line, 'exclusive');
  }

  async #acquire(wait: Wait): Promise<ExclusiveHold> {
    const { runtime, path } = this.#line.site;
    const outer = Scope.current()
      ?.around(this.#key)
      .find(({ owner }) => owner === runtime);
    const message = `${path}: a call has waited 5 s inside this Mutex's own withLock. A Mutex never re-enters; a ReentrantLock does.`;
    const stopTimer =
      outer && runtime.platform.after(LONG_WAIT_MS, () => outer.isRunning && warn('NESTED_MUTEX', message));
    return holdOn(await this.#line.acquire(MUTEX, wait).finally(stopTimer)) as ExclusiveHold;
  }
}
