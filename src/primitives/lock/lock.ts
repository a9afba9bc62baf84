import type { Observable } from 'rxjs';
import { showAs, type Site } from '../../client/site.js';
import { querying } from '../../client/wait.js';
import { checkName, wanted } from '../../core/arguments.js';
import { quote } from '../../core/describe.js';
import { UnsupportedOperationError } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import {
  holdLimits,
  javaLimits,
  ONCE,
  signalLimits,
  type AbortOptions,
  type HoldOptions,
  type Limits,
} from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { positionOf } from '../../format/line.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import { holdsOf } from '../../synchronizer/line/tenure.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { Task } from '../../synchronizer/hold/task.js';
import { Condition } from './condition.js';
import type { Side } from './owner.js';
import { isHeld, localHolders, lockables, lockStates, queuedTasks } from './lock-line.js';
import type { Owners } from './owners.js';
import type { ReentrantHold } from './reentrant-hold.js';

/**
 * A `ReentrantLock`, or one side of a `ReentrantReadWriteLock`.
 *
 * The owner of a hold is the nearest enclosing `withLock` of this lock, else the current `Task`. With neither
 * the call is anonymous, and `unlock()` on the same object releases it.
 *
 * A call re-enters only while the holder is awaiting it. Any other call waits, as another thread would. After
 * 5 s behind one hold that encloses it, it rejects with `IllegalMonitorStateError`: use `hold.run` to re-enter
 * from anywhere, or `Task.run` to wait without limit.
 *
 * A waiter outlives a session expiry by queueing again. One that gives up leaves nothing behind.
 */
export class Lock<H extends Hold = Hold> {
  readonly #owners: Owners;
  readonly #side: Side;
  readonly #site: Site;
  readonly #kind: string;
  #unnamedConditions = 0;
  #state$: Observable<LockState> | undefined;

  /** @internal */
  constructor(owners: Owners, side: Side, kind: string) {
    this.#owners = owners;
    this.#side = side;
    this.#site = owners.line.site;
    this.#kind = kind;
    showAs(this, this.#site, kind);
    lockables.set(this, { line: owners.line, kind, take: (limits) => owners.takeScope(side, limits) });
  }

  /** Who holds the lock and who waits, other libraries' clients included: now, and after each change. */
  get state$(): Observable<LockState> {
    return (this.#state$ ??= lockStates(this.#owners.line));
  }

  /** Waits for the lock, or re-enters it. With a `signal` it is `lockInterruptibly`. */
  async lock(options?: AbortOptions): Promise<H & ReentrantHold> {
    return this.#take(signalLimits(options), 'lock') as Promise<H & ReentrantHold>;
  }

  /** Waits for the lock until `signal` aborts, and then rejects with its reason. */
  lockInterruptibly(options?: AbortOptions): Promise<H & ReentrantHold> {
    return this.lock(options);
  }

  /**
   * Takes the lock if nobody holds it or waits for it. A read lock also joins those who are reading, even if a writer
   * waits. It sits out an outage of up to one session timeout.
   */
  tryLock(options?: AbortOptions): Promise<boolean>;
  /** Waits for the lock, and gives false if the time runs out. A free lock is taken however short that is. */
  tryLock(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async tryLock(...args: unknown[]): Promise<boolean> {
    return this.#take(javaLimits(args, ONCE), 'tryLock').then((hold) => hold !== undefined);
  }

  /** Like a timed `tryLock`, but gives the hold, or `null`. With no timeout it makes one attempt, and passes no waiter. */
  async tryHold(options?: HoldOptions): Promise<(H & ReentrantHold) | null> {
    return this.#take(holdLimits(options, ONCE), 'tryHold').then((hold) => hold ?? null);
  }

  /**
   * Removes one of the caller's counts, as its hold's `release()` does. The owner need not await this call.
   * Rejects with `IllegalMonitorStateError` if the caller has none.
   */
  unlock(): Promise<void> {
    return this.#owners.unlock(this.#side);
  }

  /**
   * Runs `fn` with the lock held, and releases it when `fn` settles. A nested call re-enters once the
   * holder awaits it, and concurrent ones take turns.
   *
   * Rejects with `TimeoutError` if the lock is not had in time, and with `HoldLostError` if it was lost
   * while `fn` ran, unless `fn` threw an error of its own.
   */
  withLock<T>(fn: (hold: H & ReentrantHold) => T | PromiseLike<T>, options?: HoldOptions): Promise<T> {
    return runHeld<Hold, T>(this.#site.runtime, fn as (hold: Hold) => T | PromiseLike<T>, () =>
      this.#owners.takeScope(this.#side, holdLimits(options)),
    );
  }

  /**
   * How many counts the caller has; 0 once the hold is lost. Throws `IllegalMonitorStateError` where there is no
   * telling: while the lock is held anonymously, or by an owner that is not seen to await the caller.
   */
  getHoldCount(): number {
    return this.#owners.holdCount(this.#side);
  }

  /** Whether `getHoldCount()` is above zero. */
  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  /** Whether this object was made with `fair: true`. */
  isFair(): boolean {
    return this.#owners.line.fair;
  }

  /** Whether anyone holds it. */
  isLocked(): Promise<boolean> {
    return isHeld(this.#owners.line, this.#side);
  }

  /**
   * The Task of this client that holds it exclusively. It is `undefined` for a holder in another client or in no Task,
   * which `state$` shows, and for a read lock.
   */
  getOwner(): Promise<Task | undefined> {
    const { line } = this.#owners;
    return querying(this.#site, async (session) => {
      const { contenders } = await line.view(session);
      const holders = this.#side === 'shared' ? [] : localHolders(line, 'exclusive');
      return holders.find(({ entry }) => positionOf(contenders, entry.name) >= 0)?.task;
    });
  }

  /** Whether a Task is among `getQueuedThreads()`. */
  async hasQueuedThread(task: Task): Promise<boolean> {
    if (!(task instanceof Task)) throw new TypeError(wanted('task', 'a Task', task));
    return (await this.getQueuedThreads()).includes(task);
  }

  /** The Tasks that wait for it through this client, in no set order. Each has its place, and `getQueueLength()` counts it. */
  getQueuedThreads(): Promise<Task[]> {
    return queuedTasks(this.#owners.line);
  }

  /** Whether anyone waits for it. */
  async hasQueuedThreads(): Promise<boolean> {
    return (await this.getQueueLength()) > 0;
  }

  /** How many wait for it. In unfair mode another client's waiters may count as one, or none while it holds. */
  getQueueLength(): Promise<number> {
    return querying(this.#site, async (session) =>
      this.#owners.line.countWaiting(await this.#owners.line.view(session)),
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
      this.#owners,
      name === undefined ? ++this.#unnamedConditions : checkName('name', name),
    );
  }

  /** Whether anyone waits on a condition of this lock, which the caller must hold. */
  async hasWaiters(condition: Condition): Promise<boolean> {
    return (await this.getWaitQueueLength(condition)) > 0;
  }

  /** How many wait on a condition of this lock, which the caller must hold. */
  async getWaitQueueLength(condition: Condition): Promise<number> {
    return (await Condition.waiters(condition, this.#owners)).length;
  }

  /** The Tasks of this client that wait on a condition and have not been signalled. The caller must hold this lock. */
  async getWaitingThreads(condition: Condition): Promise<Task[]> {
    return [...new Set(await Condition.waiters(condition, this.#owners))].filter(
      (task) => task !== undefined,
    );
  }

  /** What this client holds of it. It makes no request, so it knows nothing of other clients. */
  toString(): string {
    return `${this.#kind}(${this.#site.path})[${this.#describeHolders()} in this client]`;
  }

  #describeHolders(): string {
    const holders = localHolders(this.#owners.line, this.#side);
    if (this.#side === 'shared') return `Read locks = ${holdsOf(holders)}`;
    if (holders.length === 0) return 'Unlocked';
    const { task } = holders[0]!;
    return `Locked by ${task?.name === undefined ? (task ? 'a Task' : 'a caller') : `Task ${quote(task.name)}`}`;
  }

  /** No method of this class may `await` it: in a trace that would pass for a function of the caller's. */
  #take(limits: Limits, method: 'lock' | 'tryLock' | 'tryHold'): Promise<(H & ReentrantHold) | undefined> {
    return this.#owners.lock(this.#side, limits, method) as Promise<(H & ReentrantHold) | undefined>;
  }
}
