/**
 * What a writer does about other writers.
 *
 * A loser backs off, and a winner reuses the version it wrote, so one writer at a time gets a run with no
 * conflicts. But then a busy winner would never lose. So a writer that keeps losing takes the right of way,
 * an ephemeral node, and stops backing off; a writer on a run looks for that node now and then, and pauses.
 * This only affects who goes first: the compare-and-set alone keeps the state right.
 */
import type { Runtime } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';

/** The back-off stops growing at the longer of these two. A crowded server's round trips grow, and so it does. */
const BACKOFF_LIMIT_MS = 40;
const BACKOFF_LIMIT_ROUND_TRIPS = 24;
const MAX_SLEEP_MS = 1000;
/** How long a writer loses before it asks for the right of way, and between one asking and the next. */
const PATIENCE_MS = 400;
const WINS_BETWEEN_LOOKS = 32;
const SHORTEST_RUN = 4;
/** Long enough for the other writer to finish a failing attempt, read, and write. */
const PAUSE_ROUND_TRIPS = 4;

export class Contention {
  readonly #runtime: Runtime;
  readonly #path: string;
  #conflicts = 0;
  #losingSinceMs = 0;
  #lostAt = { version: 0, timeMs: 0 };
  #roundTripMs = 0;
  #wins = 0;
  #mustPause = false;
  /** The session in which this writer has the right of way, or may have. */
  #favoured: Session | undefined;

  constructor(runtime: Runtime, folder: string) {
    this.#runtime = runtime;
    this.#path = `${folder}/right-of-way`;
  }

  /** Resolves to true, after a pause, if this writer has given way and so should read afresh. */
  async won(session: Session, roundTripMs: number): Promise<boolean> {
    this.rest();
    if (++this.#wins % WINS_BETWEEN_LOOKS === 0) {
      void session
        .send({ op: 'exists', path: this.#path, watch: false })
        .then(({ ok }) => (this.#mustPause = ok));
    }
    if (!this.#mustPause) return false;
    this.#mustPause = false;
    await this.#sleep(PAUSE_ROUND_TRIPS * roundTripMs);
    return true;
  }

  /** Whether another writer has been on a run since this one lost, so that a write now would only fail. */
  isHopeless(session: Session, version: number): boolean {
    if (this.#conflicts === 0 || this.#favoured === session) return false;
    const writes = version - this.#lostAt.version;
    return (
      writes >= SHORTEST_RUN && writes * 2 * this.#roundTripMs >= performance.now() - this.#lostAt.timeMs
    );
  }

  /** Resolves when it is time to try again. `version` is the one that this writer last saw. */
  async lost(session: Session, version: number, roundTripMs: number = this.#roundTripMs): Promise<void> {
    this.#roundTripMs = roundTripMs;
    this.#lostAt = { version, timeMs: performance.now() };
    this.#wins = 0;
    if (this.#conflicts++ === 0) this.#losingSinceMs = performance.now();
    if (this.#favoured !== session && performance.now() - this.#losingSinceMs >= PATIENCE_MS) {
      this.#losingSinceMs = performance.now();
      const reply = await session.request(creation(this.#runtime, this.#path, 'ephemeral'));
      if (reply.ok || reply.resent) this.#favoured = session;
    }
    if (this.#favoured === session) return;
    const limitMs = Math.max(BACKOFF_LIMIT_MS, BACKOFF_LIMIT_ROUND_TRIPS * roundTripMs);
    await this.#sleep(
      Math.random() * Math.min(limitMs, Math.max(1, roundTripMs) * 2 ** (this.#conflicts - 1)),
    );
  }

  /** There is nothing left to write. */
  rest(): void {
    this.#conflicts = 0;
    void this.#favoured?.request(deletion(this.#path));
    this.#favoured = undefined;
  }

  #sleep(delayMs: number): Promise<void> {
    return this.#runtime.ended.sleep(Math.min(delayMs, MAX_SLEEP_MS));
  }
}
