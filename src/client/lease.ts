/**
 * How long this client may believe in its holds: it must stop before the leader can expire its session.
 *
 * The leader expires a session a timeout after it last heard of it, and a follower passes on what it
 * hears only every half tick. So an answered heartbeat proves that the leader knows of the one *before*,
 * and the lease runs from the time that one was sent. A handshake goes to the leader, and counts at once.
 */
import { Cancellation } from '../core/cancellation.js';
import { at, noop } from '../core/timers.js';

/** The rest of the timeout is the margin for late timers and for clocks that run at different rates. */
const SHARE_OF_TIMEOUT = 0.9;

export class Lease {
  /** The current unbroken stretch of the lease. A hold belongs to one term, and is lost with it. */
  term: Cancellation = Cancellation.already();
  #endsAtMs = -Infinity;
  #stopTimer = noop;
  readonly #onLapse: () => void;

  constructor(onLapse: () => void) {
    this.#onLapse = onLapse;
  }

  /** Reads the clock, so it is right even when a pause has kept the timer from firing. */
  isValid(): boolean {
    if (!this.term.cancelled && performance.now() >= this.#endsAtMs) this.lapse();
    return !this.term.cancelled;
  }

  /** Records that the leader has heard from us at `heardAtMs` or later. */
  extend(heardAtMs: number, timeoutMs: number): void {
    const wasValid = this.isValid();
    const endsAtMs = heardAtMs + SHARE_OF_TIMEOUT * timeoutMs;
    if (endsAtMs <= performance.now()) return;
    if (!wasValid) this.term = new Cancellation();
    this.#endsAtMs = endsAtMs;
    this.#stopTimer();
    this.#stopTimer = at(endsAtMs, () => this.lapse());
  }

  lapse(why: string = 'the ensemble did not confirm the session in time'): void {
    this.#stopTimer();
    this.term.cancel(why);
    this.#onLapse();
  }
}
