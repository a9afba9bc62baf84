import { backgroundTimer, type Timer } from './timer.js';

/** The server's record of a session: who is serving it, and when it runs out. */
export class ServerSession {
  readonly id: bigint;
  readonly endpoint: number;
  /** Closes the link that it is on, if it is on one. */
  detach: (() => void) | undefined;
  readonly #timeoutMs: number;
  readonly #onTimeout: () => void;
  #heardAtMs = performance.now();
  #timer: Timer;

  constructor(id: bigint, endpoint: number, timeoutMs: number, onTimeout: () => void) {
    this.id = id;
    this.endpoint = endpoint;
    this.#timeoutMs = timeoutMs;
    this.#onTimeout = onTimeout;
    this.#timer = backgroundTimer(() => this.#check(), timeoutMs);
  }

  touch(): void {
    this.#heardAtMs = performance.now();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.detach?.();
  }

  #check(): void {
    const leftMs = this.#heardAtMs + this.#timeoutMs - performance.now();
    if (leftMs > 0) this.#timer = backgroundTimer(() => this.#check(), Math.ceil(leftMs));
    else this.#onTimeout();
  }
}
