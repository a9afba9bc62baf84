/**
 * How long this client may believe in its holds: it must stop before the leader can expire its session.
 * heartbeat.ts says what proves that the leader has heard from us.
 *
 * The lease runs on the monotonic clock. That stands still on a suspended machine, so the lease is also in doubt
 * whenever the wall clock says that it is over. Doubt makes holds invalid, but loses none: it may be the wall
 * clock that is wrong.
 */
import { Cancellation } from '../core/cancellation.js';
import { Gate } from '../core/gate.js';
import type { Platform } from '../core/platform.js';
import { noop } from '../core/undo.js';

/** The rest of the timeout is the margin for late timers and for clocks that run at different rates. */
const SHARE_OF_TIMEOUT = 0.9;

/** One moment on both clocks. */
export interface Moment {
  readonly ms: number;
  readonly wallMs: number;
}

export class Lease {
  /** The current unbroken stretch of the lease. A hold belongs to one term, and is lost with it. */
  term: Cancellation = Cancellation.already();
  /** Opened when someone finds the lease in doubt. */
  readonly doubted = new Gate();

  readonly #platform: Platform;
  readonly #onLapse: () => void;
  readonly #changed = new Gate();
  #ends: Moment = { ms: -Infinity, wallMs: -Infinity };
  #stopTimer = noop;

  constructor(platform: Platform, onLapse: () => void) {
    this.#platform = platform;
    this.#onLapse = onLapse;
  }

  /** Whether the term lasts. It reads the clock, so it is right even when a pause has kept the timer from firing. */
  isRunning(): boolean {
    if (!this.term.cancelled && this.#platform.now() >= this.#ends.ms) this.lapse();
    return !this.term.cancelled;
  }

  /** Whether the term lasts, beyond doubt. */
  isValid(): boolean {
    if (!this.isRunning()) return false;
    if (this.#platform.wallClock() < this.#ends.wallMs) return true;
    this.doubted.open();
    return false;
  }

  /** Resolves once the lease is valid or has lapsed. */
  async beyondDoubt(): Promise<void> {
    while (!this.isValid() && !this.term.cancelled) await this.#changed.opened();
  }

  /** Records that the leader has heard from us at that moment or later. */
  extend(heard: Moment, timeoutMs: number): void {
    const wasRunning = this.isRunning();
    const lengthMs = SHARE_OF_TIMEOUT * timeoutMs;
    if (heard.ms + lengthMs <= this.#platform.now()) return;
    if (!wasRunning) this.term = new Cancellation();
    this.#ends = { ms: heard.ms + lengthMs, wallMs: heard.wallMs + lengthMs };
    this.#stopTimer();
    this.#stopTimer = this.#platform.at(this.#ends.ms, () => this.lapse());
    this.#changed.open();
  }

  /** Records that the wall clock was set forward by this much. */
  allowForStep(stepMs: number): void {
    this.#ends = { ms: this.#ends.ms, wallMs: this.#ends.wallMs + stepMs };
    this.#changed.open();
  }

  lapse(why: string = 'the ensemble did not confirm the session in time'): void {
    this.#stopTimer();
    this.term.cancel(why);
    this.#changed.open();
    this.#onLapse();
  }
}
