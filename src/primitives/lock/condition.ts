import { SessionEnded } from '../../client/replies.js';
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
import { ConditionLine } from './condition-line.js';
import { awaitCondition } from './condition-wait.js';
import type { Ownership } from './ownership.js';

/**
 * A place to wait, across processes, for something that a lock guards. It comes from `lock.newCondition()`,
 * and every method needs that lock held.
 *
 * A wait gives up all the caller's counts, and has them again, with a new fencing token, before it returns
 * or rejects. If that proves impossible it rejects with `HoldLostError`. A session expiry wakes it without
 * a signal, so wait in a loop, as in Java.
 */
export class Condition {
  readonly #ownership: Ownership;
  readonly #line: ConditionLine;

  /** @internal */
  constructor(ownership: Ownership, name: string | number) {
    this.#ownership = ownership;
    this.#line = new ConditionLine(ownership.line, name);
  }

  /** @internal */
  static countWaiters(condition: Condition, asker: Ownership): Promise<number> {
    if (condition.#ownership.key !== asker.key) {
      throw new RangeError(
        `condition must be this lock's own, but got one of ${condition.#ownership.line.path}`,
      );
    }
    asker.exclusiveCount();
    return querying(asker.line.site, (session) => condition.#line.count(session));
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
    const { platform } = this.#ownership.line.site.runtime;
    const startMs = platform.now();
    await this.#wait(signalLimits(options, checkNumber('nanosTimeout', nanosTimeout) / 1e6));
    return Math.floor(nanosTimeout - (platform.now() - startMs) * 1e6);
  }

  /** Waits for a signal, and gives false if the deadline came first. */
  async awaitUntil(deadline: Date, options?: AbortOptions): Promise<boolean> {
    if (!(deadline instanceof Date)) throw new TypeError(wanted('deadline', 'a Date', deadline));
    if (Number.isNaN(deadline.getTime())) throw new RangeError(wanted('deadline', 'a valid Date', deadline));
    return this.#wait(
      signalLimits(options, deadline.getTime() - this.#ownership.line.site.runtime.platform.wallClock()),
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
    return waiting(this.#ownership.line.site, limits, async (wait) => {
      const signalled = await awaitCondition(this.#ownership, this.#line, wait);
      if (!signalled && !wait.timedOut) throw wait.reason;
      return signalled;
    });
  }

  async #signal(all: boolean): Promise<void> {
    const { grant: possession } = this.#ownership.exclusiveCount();
    try {
      await possession.lost.race(this.#line.signal(possession.entry.session, all, possession.lost));
    } catch (error) {
      if (error instanceof SessionEnded) possession.throwIfLost();
      throw error;
    }
  }
}
