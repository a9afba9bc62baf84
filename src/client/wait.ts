import { Cancellation, onAbort } from '../core/cancellation.js';
import { ConnectionError, outcomeUnknown, TimeoutError } from '../core/errors.js';
import type { Limits } from '../core/limits.js';
import { checkPrimitivePath } from '../core/paths.js';
import { at, noop, type Undo } from '../core/timers.js';
import { runtimeOf, type Runtime } from './runtime.js';
import type { Session } from './session.js';

/** Where a call is made. */
export interface Site {
  readonly runtime: Runtime;
  readonly path: string;
}

/** Checks the first two arguments of a primitive's constructor. */
export function siteOf(client: unknown, path: unknown): Site {
  return { runtime: runtimeOf(client), path: checkPrimitivePath(path) };
}

/**
 * One caller's patience. It is cancelled by the caller's signal, by the end of the client, or by the deadline.
 * The deadline counts only once the call has had one full attempt, or when the ensemble is unreachable.
 */
export class Wait extends Cancellation {
  timedOut = false;

  readonly #site: Site;
  readonly #deadlineMs: number;
  readonly #timeoutMs: number;
  readonly #stopListening: Undo;
  #stopTimer: Undo;
  #attempted = false;

  /** Call `finish()` when the call is over. */
  constructor(site: Site, { timeoutMs, signal }: Limits) {
    super();
    const { ended, waits } = site.runtime;
    this.#site = site;
    this.#timeoutMs = timeoutMs;
    this.#deadlineMs = performance.now() + timeoutMs;
    this.#stopListening = signal ? onAbort(signal, () => this.cancel(signal.reason)) : noop;
    this.#stopTimer = timeoutMs === Infinity ? noop : at(this.#deadlineMs, () => this.#overdue());
    if (ended.cancelled) this.cancel(ended.reason);
    waits.add(this);
  }

  /** Whether the caller wants one attempt and no waiting. */
  get isTry(): boolean {
    return this.#timeoutMs <= 0;
  }

  /** Records that the call has tried and would now have to wait. This cancels it if its time is up. */
  attempted(): void {
    this.#attempted = true;
    if (performance.now() >= this.#deadlineMs) this.#timeOut();
  }

  /** Runs reads that see all completed writes. */
  query<T>(read: (session: Session) => Promise<T>): Promise<T> {
    const synced = (session: Session): Promise<T> => {
      this.throwIfCancelled();
      session.sync();
      return read(session);
    };
    return this.race(this.#site.runtime.acrossSessions(synced, this));
  }

  /**
   * Waits for work that may have a write under way, and that ends itself on cancellation if it has none.
   * A cancelled caller still gets the true outcome, unless the ensemble is unreachable.
   */
  async outcome<T>(work: Promise<T>): Promise<T> {
    const unknown = new Cancellation();
    let stopWatching = noop;
    const stopListening = this.onCancel((cause) => {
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

  finish(): void {
    this.#stopListening();
    this.#stopTimer();
    this.#site.runtime.waits.delete(this);
  }

  #overdue(): void {
    if (this.#attempted) this.#timeOut();
    else this.#stopTimer = this.#site.runtime.onUnreachable(() => this.#timeOut());
  }

  #timeOut(): void {
    if (this.cancelled) return;
    this.timedOut = true;
    this.cancel(this.timeoutError(this.#timeoutMs, this.#site));
  }

  protected timeoutError(timeoutMs: number, site: Site): Error {
    return new TimeoutError(`timed out after ${timeoutMs} ms`, site);
  }
}

/** The patience of a call that waits for nobody, and so runs out only if the ensemble is unreachable. */
class Call extends Wait {
  protected override timeoutError(timeoutMs: number, site: Site): Error {
    return new ConnectionError(`the ensemble was unreachable for ${timeoutMs} ms`, site);
  }
}

/** A call that makes one attempt, as a try does, but sits out an outage. */
class Attempt extends Call {
  override get isTry(): boolean {
    return true;
  }

  override attempted(): void {
    this.cancel(this);
  }
}

async function during<T>(wait: Wait, body: (wait: Wait) => Promise<T>): Promise<T> {
  try {
    wait.throwIfCancelled();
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

/** Runs a call that does not wait for anyone. It outlasts an outage of up to one session timeout. */
export function calling<T>(site: Site, body: (wait: Wait) => Promise<T>): Promise<T> {
  return during(new Call(site, { timeoutMs: site.runtime.session.timeoutMs }), body);
}

/** Like `calling`, but gives `undefined` as soon as the call would have to wait for someone. */
export function attempting<T>(site: Site, body: (wait: Wait) => Promise<T>): Promise<T | undefined> {
  const attempt = new Attempt(site, { timeoutMs: site.runtime.session.timeoutMs });
  return during(attempt, body).catch((error: unknown) => {
    if (error === attempt) return undefined;
    throw error;
  });
}

/** Runs a call that only reads. */
export function querying<T>(site: Site, read: (session: Session) => Promise<T>): Promise<T> {
  return calling(site, (wait) => wait.query(read));
}
