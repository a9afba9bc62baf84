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

const MAX_BACKOFF_MS = 250;
const CONFLICTS_BEFORE_RIGHT_OF_WAY = 8;
const WINS_BETWEEN_LOOKS = 16;
/** Long enough for the other writer to finish a failing attempt, read, and write. */
const PAUSE_ROUND_TRIPS = 4;

export class Contention {
  readonly #runtime: Runtime;
  readonly #path: string;
  #conflicts = 0;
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
    await this.#runtime.ended.sleep(Math.min(MAX_BACKOFF_MS, PAUSE_ROUND_TRIPS * roundTripMs));
    return true;
  }

  /** Resolves when it is time to try again. */
  async lost(session: Session, roundTripMs: number): Promise<void> {
    this.#wins = 0;
    if (++this.#conflicts >= CONFLICTS_BEFORE_RIGHT_OF_WAY && this.#favoured !== session) {
      const reply = await session.request(creation(this.#runtime, this.#path, 'ephemeral'));
      if (reply.ok || reply.resent) this.#favoured = session;
    }
    if (this.#favoured === session) return;
    const ceilingMs = Math.min(MAX_BACKOFF_MS, Math.max(1, roundTripMs) * 2 ** this.#conflicts);
    await this.#runtime.ended.sleep(Math.random() * ceilingMs);
  }

  /** There is nothing left to write. */
  rest(): void {
    this.#conflicts = 0;
    void this.#favoured?.request(deletion(this.#path));
    this.#favoured = undefined;
  }
}
