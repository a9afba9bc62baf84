/**
 * What a writer does about other writers.
 *
 * A loser backs off, and a winner reuses the version it wrote, so one writer at a time gets a run with no
 * conflicts. But then a busy or a nearby winner would never lose. So a writer that keeps losing takes the right
 * of way, an ephemeral node, and stops backing off. The others look for that node now and then, and pause until
 * it goes. The node says how long its writer needs, so that a dead one does not stop them for good.
 * This only affects who goes first: the compare-and-set alone keeps the state right.
 */
import { lookingOut, type Lookout } from '../../client/lookout.js';
import type { Runtime } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';
import { encodeRecord, isCount, parseRecord } from '../../format/record.js';
import { noop } from '../../core/timers.js';

/** The back-off stops growing at the longer of these two. A crowded server's round trips grow, and so it does. */
const BACKOFF_LIMIT_MS = 40;
const BACKOFF_LIMIT_ROUND_TRIPS = 24;
const MAX_SLEEP_MS = 1000;
/** Fewer writes by others than this are no sign of a run. */
const SHORTEST_RUN = 4;
/** How long a writer loses before it asks for the right of way, and between one asking and the next. */
const PATIENCE_MS = 400;
const BETWEEN_LOOKS_MS = 50;
/** Enough to finish a failing attempt, read, and write. */
const ROUND_TRIPS_NEEDED = 5;
const MAX_PAUSE_MS = 5000;

export class Contention {
  /** Set while this writer gives way to another. */
  pause: Promise<unknown> | undefined;

  readonly #runtime: Runtime;
  readonly #path: string;
  #conflicts = 0;
  #losingSinceMs = 0;
  #lostAt = { version: 0, timeMs: 0 };
  #roundTripMs = 0;
  #nextLookMs = performance.now() + BETWEEN_LOOKS_MS;
  /** The session in which this writer has the right of way, or may have. */
  #favoured: Session | undefined;

  constructor(runtime: Runtime, folder: string) {
    this.#runtime = runtime;
    this.#path = `${folder}/right-of-way`;
  }

  /** Looks, in the background and if it is time to, whether another writer has the right of way. */
  lookAround(session: Session): void {
    if (this.#favoured === session || performance.now() < this.#nextLookMs) return;
    this.#nextLookMs = Infinity;
    void lookingOut(session, (lookout) => this.#giveWay(lookout))
      // Whatever has gone wrong, the writes will meet it too.
      .catch(noop)
      .then(() => (this.#nextLookMs = performance.now() + BETWEEN_LOOKS_MS));
  }

  /** Whether another writer has been on a run since this one lost, so that a write now would only fail. */
  isHopeless(session: Session, version: number): boolean {
    if (this.#conflicts === 0 || this.#favoured === session) return false;
    const writes = version - this.#lostAt.version;
    return (
      writes >= SHORTEST_RUN && writes * 2 * this.#roundTripMs >= performance.now() - this.#lostAt.timeMs
    );
  }

  /**
   * Resolves when it is time to try again. `version` is the one that this writer last saw. The more `updates`
   * share the cost of a failed write, the sooner that is.
   */
  async lost(
    session: Session,
    version: number,
    updates: number,
    roundTripMs: number = this.#roundTripMs,
  ): Promise<void> {
    this.#roundTripMs = roundTripMs;
    this.#lostAt = { version, timeMs: performance.now() };
    if (this.#conflicts++ === 0) this.#losingSinceMs = performance.now();
    if (this.#favoured !== session && performance.now() - this.#losingSinceMs >= PATIENCE_MS)
      await this.#askForWay(session);
    const roundTrips = 2 ** (this.#conflicts - 1) / Math.sqrt(updates);
    if (this.#favoured === session || roundTrips < 1) return;
    const limitMs = Math.min(
      Math.max(BACKOFF_LIMIT_MS, BACKOFF_LIMIT_ROUND_TRIPS * roundTripMs),
      MAX_SLEEP_MS,
    );
    await this.#runtime.ended.sleep(Math.random() * Math.min(limitMs, Math.max(1, roundTripMs) * roundTrips));
  }

  /** This writer has won, or has nothing left to write. */
  rest(): void {
    this.#conflicts = 0;
    void this.#favoured?.request(deletion(this.#path));
    this.#favoured = undefined;
  }

  async #askForWay(session: Session): Promise<void> {
    this.#losingSinceMs = performance.now();
    const data = encodeRecord('right-of-way', { needsMs: Math.ceil(ROUND_TRIPS_NEEDED * this.#roundTripMs) });
    const reply = await session.request(creation(this.#runtime, this.#path, 'ephemeral', data));
    if (reply.ok || reply.resent) this.#favoured = session;
  }

  async #giveWay(lookout: Lookout): Promise<void> {
    const node = await lookout.readIfPresent('getData', this.#path);
    const needsMs = node && parseRecord(node.data)?.needsMs;
    if (!isCount(needsMs)) return;
    // The other writers look at other moments, and all the pauses must overlap.
    this.pause = lookout.changesWithin(Math.min(2 * BETWEEN_LOOKS_MS + needsMs, MAX_PAUSE_MS));
    await this.pause.finally(() => (this.pause = undefined));
  }
}
