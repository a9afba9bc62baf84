import type { Observable } from 'rxjs';
import type { Site } from '../../client/site.js';
import { querying, trying, waiting } from '../../client/wait.js';
import { checkBoolean, checkName, checkOptions, wanted } from '../../core/arguments.js';
import { MUTEX, type Claim } from '../../format/contender-name.js';
import { UnsupportedOperationError } from '../../core/errors.js';
import {
  javaLimits,
  ONCE,
  optionLimits,
  signalLimits,
  type AbortOptions,
  type Limits,
  type WaitOptions,
} from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { follow } from '../../observables/follow.js';
import { lockRule } from '../../format/rules.js';
import { Line } from '../../synchronizer/line/line.js';
import { behindPredecessor } from '../../synchronizer/line/sleeps.js';
import { Roster, type LockState } from '../../synchronizer/line/roster.js';
import type { Hold } from '../../synchronizer/hold/hold.js';
import { Ownership } from './ownership.js';
import type { Side } from './tenure.js';
import { Condition } from './condition.js';

/** The options of a lock. */
export interface LockOptions {
  /**
   * `true` serves callers strictly in order, across clients. The default, as in Java, is `false`: a client
   * may pass the lock among its own waiters a bounded number of times, which is much faster under contention.
   */
  readonly fair?: boolean | undefined;
}

/** @internal */
export function ownershipOf(site: Site, exclusive: Claim, options: LockOptions | undefined): Ownership {
  const fair = checkBoolean('fair', checkOptions(options, 'fair').fair ?? false);
  // A writer's downgrade leaves an heir, so only a plain lock may do without listing again.
  const sleep = exclusive === MUTEX ? behindPredecessor : undefined;
  return new Ownership(
    new Line<unknown>(site, { family: exclusive.family, rule: lockRule, sleep }, { fair }),
    exclusive,
  );
}

/**
 * A `ReentrantLock`, or one side of a `ReentrantReadWriteLock`.
 *
 * The owner of a hold is the nearest enclosing `withLock` of this lock, else the current `Task`. With neither
 * the call is anonymous: it cannot re-enter, and `unlock()` on the same object releases it.
 *
 * A waiter outlives a session expiry by queueing again. One that gives up leaves nothing behind.
 */
export class Lock<H extends Hold = Hold> {
  readonly #ownership: Ownership;
  readonly #side: Side;
  readonly #site: Site;
  #unnamedConditions = 0;
  #state$: Observable<LockState> | undefined;

  /** @internal */
  constructor(ownership: Ownership, side: Side) {
    this.#ownership = ownership;
    this.#side = side;
    this.#site = ownership.line.site;
  }

  /** Who holds the lock and who waits, other libraries' clients included: now, and after each change. */
  get state$(): Observable<LockState> {
    if (this.#state$) return this.#state$;
    const { key, line } = this.#ownership;
    const roster = new Roster(line);
    return (this.#state$ = follow(
      this.#site.runtime,
      key,
      async (reader) => (await roster.readParticipants(reader)).participants,
    ));
  }

  /** Waits for the lock, or re-enters it. With a `signal` it is `lockInterruptibly`. */
  async lock(options?: AbortOptions): Promise<H> {
    return waiting(this.#site, signalLimits(options), (wait) =>
      this.#ownership.lock(this.#side, wait, false),
    ) as Promise<H>;
  }

  /** Waits for the lock until `signal` aborts, and then rejects with its reason. */
  lockInterruptibly(options?: AbortOptions): Promise<H> {
    return this.lock(options);
  }

  /** Takes the lock if nobody holds it or waits for it. It sits out an outage of up to one session timeout. */
  tryLock(options?: AbortOptions): Promise<boolean>;
  /** Waits for the lock, and gives false if the time runs out. A free lock is taken however short that is. */
  tryLock(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async tryLock(...args: unknown[]): Promise<boolean> {
    return (await this.#try(javaLimits(args, ONCE))) !== null;
  }

  /** Like `tryLock`, but gives the hold, or `null`. With no timeout it makes one attempt. */
  async tryHold(options?: WaitOptions): Promise<H | null> {
    return this.#try(optionLimits(options, ONCE));
  }

  /**
   * Removes one of the caller's counts, as its hold's `release()` does.
   * Rejects with `IllegalMonitorStateError` if the caller has none.
   */
  unlock(): Promise<void> {
    return this.#ownership.unlock(this.#side);
  }

  /**
   * Runs `fn` with the lock held, and releases it when `fn` settles. Safe anywhere: nested calls re-enter,
   * and concurrent ones take turns.
   *
   * Rejects with `TimeoutError` if the lock is not had in time, and with `HoldLostError` if it was lost
   * while `fn` ran, unless `fn` threw an error of its own.
   */
  withLock<T>(fn: (hold: H) => T | PromiseLike<T>, options?: WaitOptions): Promise<T> {
    return this.#ownership.withScope(this.#side, options, fn as (hold: Hold) => T | PromiseLike<T>);
  }

  /** How many counts the caller has; 0 once the hold is lost. Throws for an anonymous caller while one holds it. */
  getHoldCount(): number {
    return this.#ownership.holdCount(this.#side);
  }

  /** Whether `getHoldCount()` is above zero. */
  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  /** Whether this object was made with `fair: true`. */
  isFair(): boolean {
    return this.#ownership.line.fair;
  }

  /** Whether anyone holds it. */
  async isLocked(): Promise<boolean> {
    const view = await querying(this.#site, (session) => this.#ownership.line.view(session));
    return view.contenders.slice(0, view.admitted).some(({ claim }) => claim.mode === this.#side);
  }

  /** Whether anyone waits for it. */
  async hasQueuedThreads(): Promise<boolean> {
    return (await this.getQueueLength()) > 0;
  }

  /** How many wait for it. In unfair mode another client's waiters may count as one, or none while it holds. */
  getQueueLength(): Promise<number> {
    return querying(this.#site, async (session) =>
      this.#ownership.line.countWaiting(await this.#ownership.line.view(session)),
    );
  }

  /**
   * A condition of this lock. Processes share one by giving it the same name; unnamed ones are numbered in
   * the order this object made them. A read lock has none, and throws `UnsupportedOperationError`.
   */
  newCondition(name?: string): Condition {
    if (this.#side === 'shared') {
      throw new UnsupportedOperationError('a read lock has no conditions', { path: this.#site.path });
    }
    return new Condition(
      this.#ownership,
      name === undefined ? ++this.#unnamedConditions : checkName('name', name),
    );
  }

  /** Whether anyone waits on a condition of this lock, which the caller must hold. */
  async hasWaiters(condition: Condition): Promise<boolean> {
    return (await this.getWaitQueueLength(condition)) > 0;
  }

  /** How many wait on a condition of this lock, which the caller must hold. */
  async getWaitQueueLength(condition: Condition): Promise<number> {
    if (!(condition instanceof Condition)) throw new TypeError(wanted('condition', 'a Condition', condition));
    return Condition.countWaiters(condition, this.#ownership);
  }

  async #try(limits: Limits): Promise<H | null> {
    const hold = await trying(this.#site, limits, (wait) => this.#ownership.lock(this.#side, wait, true));
    return (hold as H | undefined) ?? null;
  }
}
