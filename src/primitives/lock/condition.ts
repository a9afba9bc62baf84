import { SessionEnded } from '../../client/replies.js';
import { showAs } from '../../client/site.js';
import { querying, waiting } from '../../client/wait.js';
import { checkNumber, wanted } from '../../core/arguments.js';
import {
  FOREVER,
  isTimed,
  javaLimits,
  signalLimits,
  type AbortOptions,
  type Limits,
} from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { throwIfLost } from '../../synchronizer/hold/grant.js';
import type { Task } from '../../synchronizer/hold/task.js';
import { ConditionLine } from './condition-line.js';
import { awaitCondition } from './condition-wait.js';
import type { Owners } from './owners.js';

/**
 * A place to wait, across processes, for something that a lock guards. It comes from `lock.newCondition()`,
 * and every method needs that lock held.
 *
 * A wait gives up all the caller's counts, and has them again, with a new fencing token, before it returns
 * or rejects. If that proves impossible it rejects with `HoldLostError`. A session expiry wakes it without
 * a signal, so wait in a loop, as in Java.
 *
 * The lock is given up only once the holder awaits the wait. Under a `Promise.all` the other branches would run on
 * without it, so there a wait rejects with `IllegalMonitorStateError`, and the lock is kept.
 */
export class Condition {
  readonly #owners: Owners;
  readonly #line: ConditionLine;

  /** @internal */
  constructor(owners: Owners, name: string | number) {
    this.#owners = owners;
    this.#line = new ConditionLine(owners.line, name);
    showAs(this, owners.line.site);
  }

  /**
   * Each waiter's Task, if it is in one and of this client.
   * @internal
   */
  static waiters(condition: Condition, asker: Owners): Promise<(Task | undefined)[]> {
    if (!(condition instanceof Condition)) throw new TypeError(wanted('condition', 'a Condition', condition));
    if (condition.#owners.key !== asker.key) {
      throw new RangeError(
        `condition must be this lock's own, but got one of ${condition.#owners.line.path}`,
      );
    }
    asker.writer();
    return querying(asker.line.site, (session) => condition.#line.waiters(session));
  }

  /** Waits for a signal. An abort rejects with its reason, unless the signal came first. */
  await(options?: AbortOptions): Promise<void>;
  /** Waits for a signal, and gives false if the time ran out first. */
  await(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async await(...args: unknown[]): Promise<boolean | void> {
    const signalled = await this.#wait(javaLimits(args, FOREVER));
    if (isTimed(args)) return signalled;
  }

  /** Waits for a signal, and gives the nanoseconds left: zero or less if the time has run out. */
  async awaitNanos(nanosTimeout: number, options?: AbortOptions): Promise<number> {
    const { platform } = this.#owners.line.site.runtime;
    const startMs = platform.now();
    await this.#wait(signalLimits(options, checkNumber('nanosTimeout', nanosTimeout) / 1e6));
    return Math.floor(nanosTimeout - (platform.now() - startMs) * 1e6);
  }

  /** Waits for a signal, and gives false if the deadline came first. */
  async awaitUntil(deadline: Date, options?: AbortOptions): Promise<boolean> {
    if (!(deadline instanceof Date)) throw new TypeError(wanted('deadline', 'a Date', deadline));
    if (Number.isNaN(deadline.getTime())) throw new RangeError(wanted('deadline', 'a valid Date', deadline));
    return this.#wait(
      signalLimits(options, deadline.getTime() - this.#owners.line.site.runtime.platform.wallClock()),
    );
  }

  /** Waits for a signal, with no way to abort. */
  async awaitUninterruptibly(): Promise<void> {
    await this.#wait(FOREVER);
  }

  /**
   * Moves the longest waiter, if there is one, to the end of the lock's queue, and resolves when it is there.
   * If that process has died, this takes until its session expires, and then signals the next.
   */
  signal(): Promise<void> {
    return this.#signal(false);
  }

  /** Moves every waiter to the lock's queue, in order. */
  signalAll(): Promise<void> {
    return this.#signal(true);
  }

  #wait(limits: Limits): Promise<boolean> {
    return waiting(this.#owners.line.site, limits, async (wait) => {
      const signalled = await awaitCondition(this.#owners, this.#line, wait);
      if (!signalled && !wait.timedOut) throw wait.reason;
      return signalled;
    });
  }

  async #signal(all: boolean): Promise<void> {
    const owner = this.#owners.writer();
    try {
      await owner.lost.race(this.#line.signal(owner.entry.session, all, owner.lost));
    } catch (error) {
      if (error instanceof SessionEnded) throwIfLost(owner);
      throw error;
    }
  }
}
