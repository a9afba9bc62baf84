/**
 * One call's timeout and signal. The caller may leave at any moment, while the protocol runs on to a clean end.
 *
 * A call does four things with its wait: `query` reads, `outcome` sees a write through, `acquire` gets something
 * that must be given back if the caller has left, and `park` sleeps until someone else acts. A timeout fires once
 * the call has parked, or when the ensemble is unreachable. So however short it is, it allows one full attempt.
 */
import { Cancellation, onAbort } from '../core/cancellation.js';
import { ConnectionError, outcomeUnknown, TimeoutError } from '../core/errors.js';
import { ONCE, type Limits } from '../core/limits.js';
import { noop, type Undo } from '../core/undo.js';
import type { Session } from './session.js';
import type { Site } from './site.js';

export class Wait {
  /** Whether the caller left because its time was up. */
  timedOut = false;

  readonly #site: Site;
  readonly #left = new Cancellation();
  readonly #timeoutMs: Limits['timeoutMs'];
  readonly #deadlineMs: number;
  readonly #stopListening: Undo;
  #stopTimer: Undo;
  #hasParked = false;

  /** Call `finish()` when the call is over. `waiting` and its siblings below do that. */
  constructor(site: Site, { timeoutMs, signal }: Limits) {
    const { ended, waits, platform, session } = site.runtime;
    this.#site = site;
    this.#timeoutMs = timeoutMs;
    this.#deadlineMs =
      timeoutMs === Infinity
        ? Infinity
        : platform.now() + (timeoutMs === 'once' ? session.timeoutMs : timeoutMs);
    this.#stopListening = signal ? onAbort(signal, () => this.leave(signal.reason)) : noop;
    this.#stopTimer = timeoutMs === Infinity ? noop : platform.at(this.#deadlineMs, () => this.#overdue());
    if (ended.cancelled) this.leave(ended.reason);
    waits.add(this.#left);
  }

  /** Whether the caller wants one attempt and no waiting. */
  get isTry(): boolean {
    return this.#timeoutMs === 'once' || this.#timeoutMs <= 0;
  }

  get hasLeft(): boolean {
    return this.#left.cancelled;
  }

  /** What the call rejects with, once the caller has left. */
  get reason(): unknown {
    return this.#left.reason;
  }

  throwIfLeft(): void {
    this.#left.throwIfCancelled();
  }

  /** Calls back at once if the caller has left already. */
  onLeave(listener: (reason: unknown) => void): Undo {
    return this.#left.onCancel(listener);
  }

  leave(reason: unknown): void {
    this.#left.cancel(reason);
  }

  /** Waits for someone else. From here on the timeout may fire, and if the time is up `stop` is cancelled already. */
  park<T>(sleep: (stop: Cancellation) => T): T {
    this.#hasParked = true;
    if (
      this.#timeoutMs === 'once' ||
      (this.#deadlineMs < Infinity && this.#site.runtime.platform.now() >= this.#deadlineMs)
    )
      this.#timeOut();
    return sleep(this.#left);
  }

  /** Runs `work` on a connected session, and again on the next if that one ends, for as long as the caller stays. */
  inSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.#site.runtime.acrossSessions(work, this.#left);
  }

  /** Waits for work that changes nothing and waits for nobody. If the caller leaves, it is left to run out. */
  read<T>(work: Promise<T>): Promise<T> {
    return this.#left.race(work);
  }

  /** Runs reads that see all completed writes. */
  query<T>(read: (session: Session) => Promise<T>): Promise<T> {
    return this.read(
      this.inSession((session) => {
        session.fence();
        return read(session);
      }),
    );
  }

  /**
   * Gives the caller the result of `work`. If the caller leaves first, or `lost` is cancelled, the result is undone
   * when it comes, and that is waited for while the ensemble is reachable.
   */
  async acquire<T>(work: Promise<T>, undo: (late: T) => unknown, lost?: Cancellation): Promise<T> {
    try {
      const mine = this.#left.race(work);
      return await (lost ? lost.race(mine) : mine);
    } catch (error) {
      await this.#site.runtime.whileReachable(work.then(undo).then(noop, noop));
      throw error;
    }
  }

  /**
   * Waits for work that may have a write under way, and that ends itself when the caller leaves if it has none.
   * A caller who has left still gets the true outcome, unless the ensemble is unreachable.
   */
  async outcome<T>(work: Promise<T>): Promise<T> {
    const unknown = new Cancellation();
    let stopWatching = noop;
    const stopListening = this.onLeave((cause) => {
      const { runtime, path } = this.#site;
      const giveUp = (): void => unknown.cancel(outcomeUnknown(path, cause));
      stopWatching = runtime.onUnreachable(() => void runtime.drained().then(giveUp));
    });
    try {
      return await unknown.race(work);
    } finally {
      stopListening();
      stopWatching();
    }
  }

  /** Like `outcome` for writes that are safe to repeat, which are made again on each session until they are done. */
  repeating<T>(write: (session: Session) => Promise<T>): Promise<T> {
    let hasBegun = false;
    const work = this.inSession((session) => {
      hasBegun = true;
      return write(session);
    });
    return this.outcome(work).catch((error: unknown) => {
      // The caller left between two sessions, and the first may have got some way.
      throw hasBegun && this.hasLeft && error === this.reason
        ? outcomeUnknown(this.#site.path, error)
        : error;
    });
  }

  finish(): void {
    this.#stopListening();
    this.#stopTimer();
    this.#site.runtime.waits.delete(this.#left);
  }

  #overdue(): void {
    const { runtime, path } = this.#site;
    if (this.#hasParked) return this.#timeOut();
    this.#stopTimer = runtime.onUnreachable(() => {
      const cause = runtime.recentFailure();
      if (this.#timeoutMs !== 'once') return this.#timeOut(cause);
      const message = `the ensemble gave no usable answer for ${runtime.session.timeoutMs} ms`;
      this.leave(new ConnectionError(cause ? `${message} (${cause.message})` : message, { path, cause }));
    });
  }

  #timeOut(cause?: Error): void {
    if (this.hasLeft) return;
    this.timedOut = true;
    const timeoutMs = this.#timeoutMs === 'once' ? 0 : this.#timeoutMs;
    this.leave(new TimeoutError(`timed out after ${timeoutMs} ms`, { path: this.#site.path, cause }));
  }
}

async function during<T>(wait: Wait, body: (wait: Wait) => Promise<T>): Promise<T> {
  try {
    wait.throwIfLeft();
    return await body(wait);
  } finally {
    wait.finish();
  }
}

/** Runs a call that waits, and rejects with `TimeoutError` when its time is up. */
export function waiting<T>(site: Site, limits: Limits, body: (wait: Wait) => Promise<T>): Promise<T> {
  return during(new Wait(site, limits), body);
}

/** Runs a call that waits, and gives `undefined` when its time is up. */
export function trying<T>(
  site: Site,
  limits: Limits,
  body: (wait: Wait) => Promise<T>,
): Promise<T | undefined> {
  const wait = new Wait(site, limits);
  return during(wait, body).catch((error: unknown) => {
    if (wait.timedOut && error === wait.reason) return undefined;
    throw error;
  });
}

/** Runs a call that waits for nobody. It outlasts an outage of up to one session timeout. */
export function calling<T>(site: Site, body: (wait: Wait) => Promise<T>): Promise<T> {
  return waiting(site, ONCE, body);
}

/** Runs a call that only reads. */
export function querying<T>(site: Site, read: (session: Session) => Promise<T>): Promise<T> {
  return calling(site, (wait) => wait.query(read));
}
