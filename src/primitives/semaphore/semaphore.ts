import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf, type Site } from '../../client/site.js';
import { trying, waiting } from '../../client/wait.js';
import { checkBoolean, checkInteger, checkOptions, MIN_INT } from '../../core/arguments.js';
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
import { TimeUnit } from '../../core/time-unit.js';
import { runHeld, type Holding } from '../../synchronizer/hold/body.js';
import type { Task } from '../../synchronizer/hold/task.js';
import { LeasedPermits } from './leased-permits.js';
import { OwnerlessPermits } from './ownerless-permits.js';
import type { Permits, Release, SemaphoreState } from './permits.js';

/** The options of a semaphore. */
export interface SemaphoreOptions<Leased extends boolean = boolean> {
  /**
   * `true` serves callers in order. By default a client may pass leased permits among its own waiters, and a caller
   * takes free ownerless permits although others wait.
   */
  readonly fair?: boolean | undefined;
  /**
   * By default permits are leased: they have a holder, and a crash returns them. `false` gives Java's
   * ownerless counter, for signalling: anyone may release, the count may be negative, and a crash returns nothing.
   */
  readonly leased?: Leased | undefined;
}

/** What acquiring gives: a hold on leased permits, and nothing for ownerless ones. */
export type Acquired<Leased extends boolean> = Leased extends true ? Hold : undefined;

/** Splits off the leading number of permits, which is 1 if left out. */
function splitPermits(args: readonly unknown[]): [permits: number, rest: readonly unknown[]] {
  const [first, second] = args;
  if (second instanceof TimeUnit || (typeof first === 'object' && first !== null)) return [1, args];
  return [first === undefined ? 1 : checkInteger('permits', first, 0), args.slice(1)];
}

/** A limit, across processes, on how many may do something at once. A request is all or nothing. */
export class Semaphore<Leased extends boolean = true> {
  readonly #site: Site;
  readonly #permits: Permits;
  readonly #fair: boolean;
  readonly #leased: boolean;

  /** Does no I/O. Once a size is stored, acquiring is a `MismatchError` unless `permits` is that size, or the first. */
  constructor(client: Client, path: string, permits: number, options?: SemaphoreOptions<Leased>) {
    const { fair = false, leased = true } = checkOptions(options, 'fair', 'leased');
    this.#site = siteOf(client, path, this);
    this.#fair = checkBoolean('fair', fair);
    this.#leased = checkBoolean('leased', leased);
    const size = this.#checkSize(permits);
    this.#permits = leased
      ? new LeasedPermits(this.#site, size, fair)
      : new OwnerlessPermits(this.#site, size, fair);
  }

  /** The size, the available permits, and who holds and waits: now, and after each change. */
  get state$(): Observable<SemaphoreState> {
    return this.#permits.state$;
  }

  /** Waits for one permit. */
  acquire(options?: AbortOptions): Promise<Acquired<Leased>>;
  /** Waits for this many permits. A large request at the head of the queue holds up smaller ones that queue behind it. */
  acquire(permits: number, options?: AbortOptions): Promise<Acquired<Leased>>;
  async acquire(...args: unknown[]): Promise<Acquired<Leased>> {
    const [permits, [options]] = splitPermits(args);
    const limits = signalLimits(options as AbortOptions | undefined);
    const { hold } = await this.#take(permits, limits, 'either');
    return hold as Acquired<Leased>;
  }

  /** Waits for permits, with no way to abort. */
  async acquireUninterruptibly(permits: number = 1): Promise<Acquired<Leased>> {
    return this.acquire(checkInteger('permits', permits, 0));
  }

  /** Takes one permit if it is free. A leased one is refused while anyone waits. */
  tryAcquire(options?: AbortOptions): Promise<boolean>;
  /** Takes this many permits if they are free. Leased ones are refused while anyone waits. */
  tryAcquire(permits: number, options?: AbortOptions): Promise<boolean>;
  /** Waits for one permit, and gives false if the time runs out. */
  tryAcquire(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  /** Waits for this many permits, and gives false if the time runs out. */
  tryAcquire(permits: number, timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async tryAcquire(...args: unknown[]): Promise<boolean> {
    const [permits, rest] = splitPermits(args);
    return (await this.#try(permits, javaLimits(rest, ONCE), 'unseen')) !== undefined;
  }

  /** Like `tryAcquire`, but gives the hold, or `null`. With no timeout it makes one attempt. Leased permits only. */
  tryHold(options?: HoldOptions): Promise<Hold | null>;
  /** The same, for this many permits. */
  tryHold(permits: number, options?: HoldOptions): Promise<Hold | null>;
  async tryHold(...args: unknown[]): Promise<Hold | null> {
    if (!this.#leased)
      throw new UnsupportedOperationError('ownerless permits have no Hold; use tryAcquire', this.#site);
    const [permits, [options]] = splitPermits(args);
    const limits = holdLimits(options as HoldOptions | undefined, ONCE);
    return (await this.#try(permits, limits, 'by hold'))?.hold ?? null;
  }

  /**
   * Runs `fn` with this many permits, and releases them when it settles. Rejects with `TimeoutError` if they
   * are not had in time, and with `HoldLostError` if they were lost, unless `fn` threw an error of its own.
   */
  withPermits<T>(
    permits: number,
    fn: (hold: Acquired<Leased>) => T | PromiseLike<T>,
    options?: HoldOptions,
  ): Promise<T> {
    return runHeld(this.#site.runtime, fn as (hold: Hold | undefined) => T | PromiseLike<T>, () =>
      this.#take(checkInteger('permits', permits, 0), holdLimits(options), 'scoped'),
    );
  }

  /** Returns permits. Leased ones must have been acquired through this object, or it is an `IllegalMonitorStateError`. */
  async release(permits: number = 1): Promise<void> {
    await this.#permits.release(checkInteger('permits', permits, 0));
  }

  /** How many permits are free. It is negative while more are held than a lowered size allows. */
  availablePermits(): Promise<number> {
    return this.#permits.available();
  }

  /**
   * Acquires all free permits and gives their number; leased ones only if nobody is waiting. As in Java,
   * a negative count is raised to zero, and given as it was.
   */
  drainPermits(): Promise<number> {
    return this.#permits.drain();
  }

  /** Lowers the size by this much. It never waits, and evicts nobody. */
  async reducePermits(reduction: number): Promise<void> {
    checkInteger('reduction', reduction, 0);
    await this.#permits.resize((size) => size - reduction);
  }

  /** Sets the size for everyone. A raised size wakes waiters; a lowered one evicts nobody. */
  async setPermits(permits: number): Promise<void> {
    const size = this.#checkSize(permits);
    await this.#permits.resize(() => size, size);
  }

  /** Whether this object was made with `fair: true`. */
  isFair(): boolean {
    return this.#fair;
  }

  /** Whether anyone waits for permits. */
  async hasQueuedThreads(): Promise<boolean> {
    return (await this.getQueueLength()) > 0;
  }

  /** How many wait for permits. In unfair mode another client's waiters may count as one. */
  getQueueLength(): Promise<number> {
    return this.#permits.queueLength();
  }

  /** The Tasks that wait for permits through this client, in no set order. Each has its place, and `getQueueLength()` counts it. */
  getQueuedThreads(): Promise<Task[]> {
    return this.#permits.queuedTasks();
  }

  /** Removes the semaphore from ZooKeeper. Waiters get `DestroyedError`; holders keep their permits until they release. */
  destroy(): Promise<void> {
    return this.#permits.destroy();
  }

  /** The available permits as this object last saw them, with its own changes. It makes no request. */
  toString(): string {
    return `Semaphore(${this.#site.path})[Permits = ${this.#permits.lastSeen()}, as last seen]`;
  }

  #take(permits: number, limits: Limits, release: Release): Promise<Holding<Hold | undefined>> {
    const all = this.#permits;
    return waiting(this.#site, limits, (wait) => all.acquire(permits, wait, release), all.onTimeout);
  }

  #try(permits: number, limits: Limits, release: Release): Promise<Holding<Hold | undefined> | undefined> {
    const all = this.#permits;
    return trying(this.#site, limits, (wait) => all.acquire(permits, wait, release), all.onTimeout);
  }

  #checkSize(permits: number): number {
    return checkInteger('permits', permits, this.#leased ? 0 : MIN_INT);
  }
}
