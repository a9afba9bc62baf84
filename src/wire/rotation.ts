import { SYSTEM, type Platform } from '../core/platform.js';
import type { Server } from './connect-string.js';
import { shuffle } from './shuffle.js';

const FIRST_PAUSE_MS = 10;
/** The range of the longest pause. A server may grant a far longer session than the one that was asked for. */
const LONGEST_PAUSE_MS = { least: 100, most: 1000 };
/** A link that ends sooner than this counts as a failure, so a server that hangs up on us causes no spin. */
const STEADY_MS = 100;

/** Which server to try next, and how long to wait first. One serves all of a client's sessions. */
export class Rotation {
  readonly #servers: Server[];
  readonly #platform: Platform;
  #turn = 0;
  #pauses = 0;

  constructor(servers: readonly Server[], platform: Platform = SYSTEM) {
    this.#servers = shuffle(servers, platform);
    this.#platform = platform;
  }

  get size(): number {
    return this.#servers.length;
  }

  get hasStarted(): boolean {
    return this.#turn > 0;
  }

  next(): Server {
    return this.#servers[this.#turn++ % this.size]!;
  }

  /** Notes how long a link carried requests. */
  served(durationMs: number): void {
    this.#pauses = durationMs >= STEADY_MS ? 0 : Math.min(this.#pauses, 3);
  }

  /** None at first, then doubling with jitter. A round of pauses fits in a tenth of all but the shortest session. */
  pauseMs(sessionTimeoutMs: number): number {
    const earlier = this.#pauses++;
    if (earlier === 0) return 0;
    const { least, most } = LONGEST_PAUSE_MS;
    const limitMs = Math.min(most, Math.max(least, sessionTimeoutMs / 10 / this.size));
    return Math.min(limitMs, FIRST_PAUSE_MS * 2 ** (earlier - 1)) * (0.5 + this.#platform.random() / 2);
  }
}
