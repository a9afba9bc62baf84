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

/** The lease's timer fires this often in its length, so that a stall shows as a gap of about the right size. */
const TICKS = 8;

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
  #lengthMs = 0;
  #tickedAtMs = 0;
  /** The last time that the timer could not fire for several ticks. */
  #stall = { lengthMs: 0, untilMs: -Infinity };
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
    this.#lengthMs = lengthMs;
    if (!wasRunning) this.#tickedAtMs = this.#platform.now();
    this.#tick();
    this.#changed.open();
  }

  /** Records that the wall clock was set forward by this much. */
  allowForStep(stepMs: number): void {
    this.#ends = { ms: this.#ends.ms, wallMs: this.#ends.wallMs + stepMs };
    this.#changed.open();
  }

  lapse(why: string = 'the ensemble did not confirm the session in time'): void {
    this.#stopTimer();
    if (!this.term.cancelled) this.term.cancel(this.#blameStall() ?? why);
    this.#changed.open();
    this.#onLapse();
  }

  #tick(): void {
    this.#noteStall();
    this.#stopTimer();
    const atMs = Math.min(this.#tickedAtMs + this.#lengthMs / TICKS, this.#ends.ms);
    this.#stopTimer = this.#platform.at(atMs, () =>
      this.#platform.now() < this.#ends.ms ? this.#tick() : this.lapse(),
    );
  }

  #noteStall(): void {
    const nowMs = this.#platform.now();
    const lengthMs = nowMs - this.#tickedAtMs;
    if (lengthMs > (3 * this.#lengthMs) / TICKS) this.#stall = { lengthMs, untilMs: nowMs };
    this.#tickedAtMs = nowMs;
  }

  /** A stall is to blame if the lease has run out, and the stall took a large part of it. */
  #blameStall(): string | undefined {
    this.#noteStall();
    const { lengthMs, untilMs } = this.#stall;
    if (this.#platform.now() < this.#ends.ms || untilMs <= this.#ends.ms - this.#lengthMs) return undefined;
    return `this process stalled for about ${Math.round(lengthMs)} ms, with its event loop blocked or paused, and its lease ran out`;
  }
}
