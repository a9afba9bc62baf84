import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { trying, waiting, type OnTimeout, type Wait } from '../../client/wait.js';
import { warn } from '../../core/diagnostics.js';
import type { ExclusiveHold } from '../../core/hold.js';
import { holdLimits, ONCE, type HoldOptions, type Limits } from '../../core/limits.js';
import { MUTEX } from '../../format/contender-name.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { FencedHold } from '../../synchronizer/hold/hold.js';
import { LONG_WAIT_MS } from '../../synchronizer/hold/object-holds.js';
import type { Line } from '../../synchronizer/line/line.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import { timeoutsIn } from '../../synchronizer/line/timeouts.js';
import { publishingWait } from './inner-wait.js';
import {
  isHeld,
  lockables,
  lockKey,
  lockLine,
  lockStates,
  type LockHolding,
  type LockOptions,
} from './lock-line.js';

const NESTED =
  "a call has waited 5 s inside this Mutex's own withLock. A Mutex never re-enters; a ReentrantLock does.";

/**
 * A lock across processes that never re-enters: every call is a new holder, wherever it is made. It stores what
 * a `ReentrantLock` stores, so the two exclude each other on one path, as do Curator's and kazoo's locks.
 */
export class Mutex {
  readonly #line: Line;
  readonly #key: string;
  readonly #onTimeout: OnTimeout;
  #state$: Observable<LockState> | undefined;

  /** Does no I/O. Objects of one path are the same lock. */
  constructor(client: Client, path: string, options?: LockOptions) {
    this.#line = lockLine(siteOf(client, path, this), MUTEX, options);
    this.#key = lockKey(this.#line.site, 'Mutex');
    this.#onTimeout = timeoutsIn(this.#line, 'exclusive');
    lockables.set(this, { line: this.#line, kind: 'Mutex', take: (limits) => this.#take(limits) });
  }

  /** Who holds the lock and who waits, other libraries' clients included: now, and after each change. */
  get state$(): Observable<LockState> {
    return (this.#state$ ??= lockStates(this.#line));
  }

  /**
   * Runs `fn` with the lock held, and releases it when `fn` settles. Rejects with `TimeoutError` if the lock is
   * not had in time, and with `HoldLostError` if it was lost while `fn` ran, unless `fn` threw an error of its own.
   */
  withLock<T>(fn: (hold: ExclusiveHold) => T | PromiseLike<T>, options?: HoldOptions): Promise<T> {
    return runHeld<ExclusiveHold, T>(this.#line.site.runtime, fn, () => this.#take(holdLimits(options)));
  }

  /** Waits for the lock. There is no `unlock()`: release the hold. Rejects with `TimeoutError` if the time runs out. */
  async lock(options?: HoldOptions): Promise<ExclusiveHold> {
    return (await this.#take(holdLimits(options))).hold;
  }

  /** Gives the hold, or `null` if the time runs out. With no timeout it makes one attempt. */
  async tryHold(options?: HoldOptions): Promise<ExclusiveHold | null> {
    const limits = holdLimits(options, ONCE);
    return (
      (await trying(this.#line.site, limits, (wait) => this.#acquire(wait), this.#onTimeout))?.hold ?? null
    );
  }

  /** Whether anyone holds it. */
  isLocked(): Promise<boolean> {
    return isHeld(this.#line, 'exclusive');
  }

  #take(limits: Limits): Promise<LockHolding<FencedHold>> {
    return waiting(this.#line.site, limits, (wait) => this.#acquire(wait), this.#onTimeout);
  }

  async #acquire(wait: Wait): Promise<LockHolding<FencedHold>> {
    const { site } = this.#line;
    const outer = Scope.current()?.around(this.#key)[0];
    const nag = (): unknown => outer!.isRunning && warn('NESTED_MUTEX', `${site.path}: ${NESTED}`);
    const granted = publishingWait(site, wait, this.#line.acquire(MUTEX, wait));
    const grant = await (outer ? granted.finally(site.runtime.platform.after(LONG_WAIT_MS, nag)) : granted);
    const hold = new FencedHold(grant);
    FencedHold.limit(hold, grant, site, wait.limits.maxHoldMs);
    return { hold, grant, scope: new Scope(grant, this.#key), release: () => hold.release() };
  }
}
