/** One client's calls on one limiter: it gathers their reservations into few writes, and lets them go in order. */
import { perClient } from '../../client/runtime.js';
import type { Wait } from '../../client/wait.js';
import { afterContinuations, type Platform } from '../../core/platform.js';
import { noop } from '../../core/undo.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

/** Up to this many permits a second, a write for each is no burden, and calls reach the ensemble at once. */
const BUSY_RATE = 100;
const LONGEST_GATHERING_MS = 100;
/** A try may wait for company if its deadline is this far behind all the turns that this client knows of. */
const AMPLE_MS = 1000;
/** Putting many more than this to bed at one go would keep the process busy until the first had missed their turns. */
const MOST_RESERVING = 500;

const tables = perClient<Sleepers>();

export class Sleepers {
  readonly #platform: Platform;
  #calls = 0;
  #lastReading: Promise<void> = Promise.resolve();
  #lastSleep: Promise<void> = Promise.resolve();
  /** At a busy rate, when the last turn of this client falls due, by the platform's clock. */
  #bookedUntilMs = -Infinity;
  #gathering: { readonly over: Promise<void>; readonly end: () => void } | undefined;
  #reserving = 0;
  /** Lets in the callers who wait to reserve, oldest first. */
  readonly #outside = new Set<() => void>();
  #wokenAtMs: number | undefined;

  private constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** Counts a call among them while `body` runs. */
  static async among<T>(
    { site, folder }: Pick<Incarnation<object>, 'site' | 'folder'>,
    body: (sleepers: Sleepers) => Promise<T>,
  ): Promise<T> {
    const table = tables(site.runtime);
    const sleepers = table.get(folder) ?? new Sleepers(site.runtime.platform);
    table.set(folder, sleepers);
    sleepers.#calls++;
    try {
      return await body(sleepers);
    } finally {
      if (--sleepers.#calls === 0) {
        sleepers.#gathering?.end();
        table.delete(folder);
      }
    }
  }

  /** Waits for the caller's reading of the clock, if it needs one, and for those of earlier calls, which it must not pass. */
  async prepared(reading: Promise<unknown> | undefined, wait: Wait): Promise<void> {
    if (reading) this.#lastReading = Promise.allSettled([this.#lastReading, reading]).then(noop);
    await wait.read(this.#lastReading);
    await reading;
  }

  /**
   * Resolves when the caller is to reserve. No turn can come before those that are booked, so it costs nothing to
   * wait for company during the first half of that time. A caller in a hurry takes those who are waiting along.
   */
  gather(deadlineMs: number, wait: Wait): Promise<void> {
    const spareMs = Math.min((this.#bookedUntilMs - this.#platform.now()) / 2, LONGEST_GATHERING_MS);
    const isHurried = deadlineMs < this.#bookedUntilMs + AMPLE_MS;
    if (!this.#gathering && !isHurried && spareMs >= 1) {
      let open!: () => void;
      const over = new Promise<void>((resolve) => (open = resolve));
      const end = (): void => {
        this.#gathering = undefined;
        stopTimer();
        open();
      };
      const stopTimer = this.#platform.after(spareMs, end);
      this.#gathering = { over, end };
    }
    const over = this.#gathering?.over ?? Promise.resolve();
    if (isHurried) this.#gathering?.end();
    return wait.read(over);
  }

  /** Runs `reserve`, for a bounded number of callers at a time, in their order. */
  async admitted<T>(reserve: () => Promise<T>, wait: Wait): Promise<T> {
    let enter!: () => void;
    const entered = new Promise<void>((resolve) => (enter = resolve));
    this.#outside.add(enter);
    if (this.#outside.size === 1) this.#admit();
    try {
      await wait.read(entered);
      return await reserve();
    } finally {
      if (!this.#outside.delete(enter)) this.#reserving--;
      // The next reply must not lie unread behind what the callers of this one are about to do.
      if (this.#reserving === 0 && this.#outside.size > 0)
        void afterContinuations().then(() => this.#admit());
    }
  }

  booked(delayMs: number, rate: number): void {
    this.#bookedUntilMs = rate > BUSY_RATE ? this.#platform.now() + delayMs : -Infinity;
  }

  /** Settles as `sleep` does, but not before the earlier sleeps, since timers of different lengths may swap. */
  woken(sleep: Promise<void>): Promise<void> {
    this.#lastSleep = Promise.allSettled([this.#lastSleep, sleep]).then(noop);
    return this.#lastSleep.then(() => sleep);
  }

  /** How long those who woke together with the caller have been running. That does not make it late. */
  sinceWakingMs(): number {
    const nowMs = this.#platform.now();
    if (this.#wokenAtMs === undefined) void afterContinuations().then(() => (this.#wokenAtMs = undefined));
    return nowMs - (this.#wokenAtMs ??= nowMs);
  }

  #admit(): void {
    for (const enter of this.#outside) {
      if (this.#reserving === MOST_RESERVING) return;
      this.#outside.delete(enter);
      this.#reserving++;
      enter();
    }
  }
}
