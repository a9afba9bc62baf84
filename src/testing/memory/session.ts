import type { Platform } from '../../core/platform.js';
import type { Undo } from '../../core/undo.js';

/** The server's record of a session: who is serving it, and when it runs out. */
export class ServerSession {
  readonly id: bigint;
  readonly endpoint: number;
  /** Closes the link that it is on, if it is on one. */
  detach: (() => void) | undefined;
  readonly #timeoutMs: number;
  readonly #onTimeout: () => void;
  readonly #platform: Platform;
  #heardAtMs: number;
  #stopTimer: Undo;

  constructor(platform: Platform, id: bigint, endpoint: number, timeoutMs: number, onTimeout: () => void) {
    this.id = id;
    this.endpoint = endpoint;
    this.#timeoutMs = timeoutMs;
    this.#onTimeout = onTimeout;
    this.#platform = platform;
    this.#heardAtMs = platform.now();
    this.#stopTimer = platform.after(timeoutMs, () => this.#check(), true);
  }

  touch(): void {
    this.#heardAtMs = this.#platform.now();
  }

  end(): void {
    this.#stopTimer();
    this.detach?.();
  }

  #check(): void {
    const leftMs = this.#heardAtMs + this.#timeoutMs - this.#platform.now();
    if (leftMs > 0) this.#stopTimer = this.#platform.after(leftMs, () => this.#check(), true);
    else this.#onTimeout();
  }
}
