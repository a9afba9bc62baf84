/**
 * The time by the ensemble's clock, which is its leader's.
 *
 * That clock shows only in the stats of nodes. A write is stamped between its sending and its reply, so each one
 * bounds the time from both sides, and this process's monotonic clock carries those bounds forward. The wall clock
 * plays no part. Bounds last for a few seconds, since clocks drift, and for one link, since a new leader drops all links.
 */
import { Cancellation } from '../core/cancellation.js';
import type { Platform } from '../core/platform.js';
import { ANY_VERSION, NO_DATA } from '../core/znode.js';
import { failed, valueOf } from './replies.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Wait } from './wait.js';

/** Clocks that differ by 500 parts in a million, the most that NTP corrects, are 5 ms apart by then. */
const FRESH_MS = 10_000;
/** Bounds that are further apart than this, and two round trips, are worth a new reading. */
const BLURRED_MS = 100;

/** The ensemble's clock read `ensembleMs` no later, or no sooner, than ours read `localMs`. */
interface Bound {
  readonly ensembleMs: number;
  readonly localMs: number;
}

const timeBy = ({ ensembleMs, localMs }: Bound, nowMs: number): number => ensembleMs + (nowMs - localMs);

const clocks = new WeakMap<Runtime, EnsembleClock>();

/** One client's view of that clock, in milliseconds since the epoch. */
export class EnsembleClock {
  readonly #runtime: Runtime;
  readonly #platform: Platform;
  /** The readings under way, by their dials. */
  readonly #readings = new Map<string, Promise<void>>();
  #low: Bound = { ensembleMs: -Infinity, localMs: 0 };
  #high: Bound = { ensembleMs: Infinity, localMs: 0 };
  #link = Cancellation.already();
  #notedAtMs = 0;

  private constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#platform = runtime.platform;
  }

  static of(runtime: Runtime): EnsembleClock {
    let clock = clocks.get(runtime);
    if (!clock) clocks.set(runtime, (clock = new EnsembleClock(runtime)));
    return clock;
  }

  /** It is at least this late, as far as this client has seen. */
  earliest(): number {
    return timeBy(this.#low, this.#platform.now());
  }

  /** It is at most this late. */
  latest(): number {
    return timeBy(this.#high, this.#platform.now());
  }

  /** Takes in the `mtime` of a write that was sent on `link` at `sentAtMs` by the platform's clock, and has been answered. */
  note(mtime: number, sentAtMs: number, link: Cancellation): void {
    const nowMs = this.#platform.now();
    const low = { ensembleMs: mtime, localMs: nowMs };
    // A stamp is rounded down.
    const high = { ensembleMs: mtime + 1, localMs: sentAtMs };
    const [earliest, latest] = [timeBy(this.#low, nowMs), timeBy(this.#high, nowMs)];
    // Where the old bounds contradict the new, a clock has been set or has drifted.
    const startsAfresh = !this.isFresh() || mtime > latest || timeBy(high, nowMs) < earliest;
    if (startsAfresh || mtime > earliest) this.#low = low;
    if (startsAfresh || timeBy(high, nowMs) < latest) this.#high = high;
    this.#link = link;
    this.#notedAtMs = nowMs;
  }

  /** Gives `earliest()`. Unless this client has written lately, it first writes to `dial`, a node that is kept for this. */
  async now(dial: string, wait: Wait): Promise<number> {
    while (!this.isFresh()) await this.#read(dial, wait);
    return this.earliest();
  }

  /**
   * Sleeps for as long as it now is until `atMs`, and parks only if that is to come. It does not look again, so a
   * caller that must not be early although the ensemble's clock is set back asks `now` afterwards.
   */
  async sleepUntil(atMs: number, dial: string, wait: Wait): Promise<void> {
    if (!this.isFresh()) await this.now(dial, wait);
    // A slow reply says little, and would make the sleep too long by as much.
    if (atMs > this.earliest() && this.#isBlurred()) await this.#read(dial, wait);
    const delayMs = atMs - this.earliest();
    if (delayMs > 0) await wait.park((stop) => this.#platform.sleep(delayMs, stop));
    wait.throwIfLeft();
  }

  /** Like `now`, but it also writes if a slow reply has left the bounds far apart. */
  async sharpNow(dial: string, wait: Wait): Promise<number> {
    if (!this.isFresh()) await this.now(dial, wait);
    if (this.#isBlurred()) await this.#read(dial, wait);
    return this.earliest();
  }

  /** Whether `sharpNow` would need no request. */
  isSharp(): boolean {
    return this.isFresh() && !this.#isBlurred();
  }

  /** Whether `now` would need no request. */
  isFresh(): boolean {
    return !this.#link.cancelled && this.#platform.now() - this.#notedAtMs < FRESH_MS;
  }

  #isBlurred(): boolean {
    return this.latest() - this.earliest() > BLURRED_MS + 2 * this.#runtime.session.handshakeMs;
  }

  /** Makes one attempt, which all who ask meanwhile share. */
  #read(dial: string, wait: Wait): Promise<void> {
    const join = (session: Session): Promise<void> => {
      const reading =
        this.#readings.get(dial) ?? this.#touch(session, dial).finally(() => this.#readings.delete(dial));
      this.#readings.set(dial, reading);
      return reading;
    };
    return wait.read(wait.inSession(join));
  }

  async #touch(session: Session, path: string): Promise<void> {
    const { link } = session;
    const sentAtMs = this.#platform.now();
    const reply = await session.send({ op: 'setData', path, data: NO_DATA, version: ANY_VERSION });
    if (!failed(reply, 'NOT_SENT', 'CONNECTION_LOSS')) this.note(valueOf(reply, path).mtime, sentAtMs, link);
  }
}
