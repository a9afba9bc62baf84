/** One client's calls on one limiter: it gathers their reservations into few writes, and lets them go in order. */
import { perClient } from '../../client/runtime.js';
import type { Wait } from '../../client/wait.js';
import type { Platform } from '../../core/platform.js';
import { noop } from '../../core/undo.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

/** Up to this many permits a second, a write for each is no burden, and calls reach the ensemble at once. */
const BUSY_RATE = 100;
const LONGEST_GATHERING_MS = 100;
/** A try may wait for company if its deadline is this far behind all the turns that this client knows of. */
const AMPLE_MS = 1000;

const tables = perClient<Sleepers>();

/** Gives a function that passes on the outcome of each piece of work, but not before those that it was given earlier. */
function inOrder(): (work: Promise<unknown>) => Promise<unknown> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const ended = work.then(noop, noop);
    last = last.then(() => ended);
    return last.then(() => work);
  };
}

export class Sleepers {
  /** A try may have to read the clock before it reserves, and later calls must not pass it. */
  readonly prepared = inOrder();
  /** Timers of different lengths may swap. */
  readonly woken = inOrder();
  readonly #platform: Platform;
  #calls = 0;
  /** At a busy rate, when the last turn of this client falls due, by the platform's clock. */
  #bookedUntilMs = -Infinity;
  #gathering: { readonly over: Promise<void>; readonly end: () => void } | undefined;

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

  booked(delayMs: number, rate: number): void {
    this.#bookedUntilMs = rate > BUSY_RATE ? this.#platform.now() + delayMs : -Infinity;
  }
}
