/** One simulated process: its clocks, which may be wrong, and its event loop, which may stall or stop. */
import type { Undo } from '../../core/undo.js';
import { SimulatedPlatform } from './simulated-platform.js';
import type { VirtualTime } from './virtual-time.js';

export class Machine extends SimulatedPlatform {
  /** How far its wall clock is off. */
  errorMs = 0;
  /** The time that its monotonic clock has not counted, as on a machine that was suspended. */
  missedMs = 0;
  /** It runs no timer and reads no socket before then. */
  pausedUntilMs = 0;
  readonly #time: VirtualTime;
  #rate = 1;
  #rateSinceMs = 0;
  #gainedBeforeMs = 0;

  constructor(time: VirtualTime) {
    super(time.dice);
    this.#time = time;
  }

  get isPaused(): boolean {
    return this.pausedUntilMs > this.#time.nowMs;
  }

  now(): number {
    return this.#time.nowMs + this.#gainedMs() - this.missedMs;
  }

  wallClock(): number {
    return this.#time.wallClock() + Math.round(this.#gainedMs()) + this.errorMs;
  }

  pause(lengthMs: number): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, this.#time.nowMs + lengthMs);
  }

  /** None of its timers fires again. */
  crash(): void {
    this.pausedUntilMs = Infinity;
  }

  /** From now on both of its clocks advance by this much in each true millisecond. */
  setRate(rate: number): void {
    this.#gainedBeforeMs = this.#gainedMs();
    this.#rateSinceMs = this.#time.nowMs;
    this.#rate = rate;
  }

  exactlyAfter(delayMs: number, callback: () => void): Undo {
    const time = this.#time;
    const fire = (): void => {
      if (!this.isPaused) {
        time.woken = this;
        callback();
      } else if (this.pausedUntilMs < Infinity) stop = time.exactlyAt(this.pausedUntilMs, fire);
    };
    let stop = time.exactlyAfter(delayMs, fire);
    return () => stop();
  }

  protected override trueLengthOf(delayMs: number): number {
    return delayMs / this.#rate;
  }

  #gainedMs(): number {
    return this.#gainedBeforeMs + (this.#time.nowMs - this.#rateSinceMs) * (this.#rate - 1);
  }
}
