import { detached } from '../core/context.js';
import type { Platform } from '../core/platform.js';
import { noop, type Undo } from '../core/undo.js';

interface Timed {
  setTimer(): void;
}

/**
 * Calls whose deadline is far off. Nearly all end long before it, and a timer is the largest part of a call. So those
 * that overlap share one, and get their own only when it fires.
 */
export class YoungCalls {
  readonly #platform: Platform;
  readonly #calls = new Set<Timed>();
  #delayMs = 0;
  #stopTimer: Undo = noop;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** The call is asked to set its timer after `delayMs`, or earlier. */
  add(call: Timed, delayMs: number): void {
    if (this.#calls.add(call).size > 1 && delayMs >= this.#delayMs) return;
    this.#stopTimer();
    this.#delayMs = delayMs;
    this.#stopTimer = detached(() => this.#platform.after(delayMs, () => this.#age()));
  }

  delete(call: Timed): void {
    if (this.#calls.delete(call) && this.#calls.size === 0) this.#stopTimer();
  }

  #age(): void {
    for (const call of this.#calls) call.setTimer();
    this.#calls.clear();
  }
}
