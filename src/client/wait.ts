/**
 * One call's timeout and signal. The caller may leave at any moment, while the protocol runs on to a clean end.
 *
 * A call does four things with its wait: `query` reads, `outcome` sees a write through, `acquire` gets something
 * that must be given back if the caller has left, and `park` sleeps until someone else acts. A timeout fires once
 * the call has parked, or when the ensemble is unreachable. So however short it is, it allows one full attempt.
 */
import { blame, type CallSite } from '../core/call-site.js';
import { Cancellation, onAbort, whenSettled } from '../core/cancellation.js';
import { ConnectionError, outcomeUnknown, TimeoutError } from '../core/errors.js';
import { ONCE, type Limits } from '../core/limits.js';
import type { Participant } from '../core/participant.js';
import { noop, type Undo } from '../core/undo.js';
import { currentContext, type Call } from './drain.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Site } from './site.js';

/** Hears that a call's time is up, and gives the error for it. A try's error is not thrown. */
export type OnTimeout = (wait: Wait, isThrown: boolean) => Promise<unknown>;

let lastId = 0;

export class Wait implements Call {
  /** Whether the caller left because its time was up. */
  timedOut = false;
  /** Hears each time that the call parks. */
  onPark: () => void = noop;
  readonly id = ++lastId;
  readonly limits: Limits;
  readonly sinceMs: number;
  readonly start: CallSite | undefined;
  /** The async context in which it began. */
  readonly context = currentContext();

  readonly #site: Site;
  readonly #left = new Cancellation();
  readonly #timeoutMs: Limits['timeoutMs'];
  #deadlineMs: number;
  readonly #isUsers: boolean;
  readonly #stopListening: Undo;
  #stopTimer: Undo = noop;
  #hasParked = false;
  #holdsUpDrain = false;

  /**
   * Call `finish()` when it is over. A user's call goes through `waiting` or one of its siblings below, which do
   * that, and say so. Any other wait is the library's own, and a drain neither refuses it nor waits for it.
   */
  constructor(
    site: Site,
    limits: Limits,
    isUsers: boolean = false,
    start: CallSite | undefined = limits.start,
  ) {
    const { ended, drain, platform, session, youngCalls } = site.runtime;
    const { timeoutMs, signal } = limits;
    this.limits = limits;
    this.sinceMs = platform.now();
    this.#site = site;
    this.#timeoutMs = timeoutMs;
    this.start = start;
    this.#isUsers = isUsers;
    this.#deadlineMs = (start?.atMs ?? this.sinceMs) + (timeoutMs === 'once' ? session.timeoutMs : timeoutMs);
    this.#stopListening = signal ? onAbort(signal, () => this.leave(signal.reason)) : noop;
    if (timeoutMs === 'once' && !start) youngCalls.add(this, session.timeoutMs / 2);
    else if (timeoutMs !== Infinity) this.setTimer();
    if (ended.cancelled) this.leave(ended.reason);
    drain.calls.add(this);
    // Or a stream of reads would keep a drain from ever ending.
    if (isUsers && !(drain.begun.cancelled && this.isTry)) this.#holdUpDrain();
    this.heedDrain();
  }

  /** The wait of the whole call, where this one is a part of that. */
  get call(): Wait {
    return this;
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

  /** For a call of many steps that waits for nobody: after each, it may sit out a whole outage again. */
  renew(): void {
    const { platform, session } = this.#site.runtime;
    if (this.#timeoutMs !== 'once') return;
    this.#deadlineMs = platform.now() + session.timeoutMs;
    this.setTimer();
  }

  setTimer(): void {
    this.#stopTimer();
    this.#stopTimer = this.#site.runtime.platform.at(this.#deadlineMs, () => this.#overdue());
  }

  heedDrain(): void {
    const { drain } = this.#site.runtime;
    if (!drain.begun.cancelled || !this.#isUsers) return;
    const { inDrain } = this.limits;
    const works =
      inDrain === 'works' ||
      (inDrain === 'works unless it must wait' && !this.#hasParked) ||
      (inDrain !== 'refused' && (this.isTry || this.context?.body?.runsIn(drain)));
    if (!works) this.leave(drain.begun.reason);
  }

  /** Waits for someone else. From here on the timeout may fire, and if the time is up `stop` is cancelled already. */
  park<T>(sleep: (stop: Cancellation) => T): T {
    this.#hasParked = true;
    this.onPark();
    if (
      this.#timeoutMs === 'once' ||
      (this.#deadlineMs < Infinity && this.#site.runtime.platform.now() >= this.#deadlineMs)
    )
      this.#timeOut();
    this.heedDrain();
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
        const leaving = session.batches.leaving(this.#site.path);
        return leaving ? leaving.then(() => read(session)) : read(session);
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
  outcome<T>(work: Promise<T>): Promise<T> {
    const { runtime, path } = this.#site;
    if (this.#isUsers && runtime.drain.calls.has(this)) this.#holdUpDrain();
    return new Promise((resolve, reject) => {
      let stopWatching = noop;
      const stopListening = this.onLeave((cause) => {
        const giveUp = (): void => reject(outcomeUnknown(path, cause));
        stopWatching = runtime.onUnreachable(() => void runtime.settled().then(giveUp));
      });
      whenSettled(work, () => (stopListening(), stopWatching()), resolve, reject);
    });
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

  /** The error for its timeout. `more` is added to the message. */
  timeoutError(more: string = '', holders?: Participant[], cause?: Error): TimeoutError {
    const message = `timed out after ${this.#timeoutMs === 'once' ? 0 : this.#timeoutMs} ms${more}`;
    return new TimeoutError(message, { path: this.#site.path, holders, cause });
  }

  timeoutInOutage(): TimeoutError {
    const cause = this.#noConnection('the ensemble gave no usable answer');
    return this.timeoutError('; the ensemble is unreachable', [], cause);
  }

  finish(): void {
    const { drain, youngCalls } = this.#site.runtime;
    this.#stopListening();
    this.#stopTimer();
    if (this.#timeoutMs === 'once') youngCalls.delete(this);
    if (drain.calls.delete(this) && this.#holdsUpDrain) drain.leave();
  }

  #holdUpDrain(): void {
    if (!this.#holdsUpDrain) this.#site.runtime.drain.enter();
    this.#holdsUpDrain = true;
  }

  #overdue(): void {
    const { runtime } = this.#site;
    if (this.#hasParked) return this.#timeOut();
    this.#stopTimer = runtime.onUnreachable(() => {
      if (this.#timeoutMs !== 'once') return this.#timeOut(true);
      this.leave(
        this.#noConnection(`the ensemble gave no usable answer for ${runtime.session.timeoutMs} ms`),
      );
    });
  }

  #noConnection(message: string): ConnectionError {
    const { runtime, path } = this.#site;
    const cause = runtime.recentFailure();
    return new ConnectionError(cause ? `${message} (${cause.message})` : message, { path, cause });
  }

  #timeOut(isUnreachable: boolean = this.#site.runtime.session.link.cancelled): void {
    if (this.hasLeft) return;
    this.timedOut = true;
    this.leave(isUnreachable ? this.timeoutInOutage() : this.timeoutError());
  }
}

/** Notes where a call was made, if it can time out. */
export function callSiteOf(
  { callSites, platform }: Runtime,
  { timeoutMs, start }: Limits,
): CallSite | undefined {
  return (
    start ?? (timeoutMs === Infinity || timeoutMs === 'once' ? undefined : callSites.note(platform.now()))
  );
}

async function during<T>(
  wait: Wait,
  body: (wait: Wait) => Promise<T>,
  throws: boolean,
  onTimeout: OnTimeout | undefined,
): Promise<T | undefined> {
  try {
    wait.throwIfLeft();
    return await body(wait);
  } catch (error) {
    if (!wait.timedOut || error !== wait.reason) throw error;
    const explained = onTimeout ? await onTimeout(wait, throws) : error;
    if (throws) throw blame(explained as Error, wait.start);
    return undefined;
  } finally {
    wait.finish();
  }
}

/** Runs a call that waits, and rejects with `TimeoutError` when its time is up. */
export function waiting<T>(
  site: Site,
  limits: Limits,
  body: (wait: Wait) => Promise<T>,
  onTimeout?: OnTimeout,
): Promise<T> {
  const wait = new Wait(site, limits, true, callSiteOf(site.runtime, limits));
  return during(wait, body, true, onTimeout) as Promise<T>;
}

/** Runs a call that waits, and gives `undefined` when its time is up. */
export function trying<T>(
  site: Site,
  limits: Limits,
  body: (wait: Wait) => Promise<T>,
  onTimeout?: OnTimeout,
): Promise<T | undefined> {
  return during(new Wait(site, limits, true), body, false, onTimeout);
}

/** Runs a call that waits for nobody. It outlasts an outage of up to one session timeout. */
export function calling<T>(site: Site, body: (wait: Wait) => Promise<T>): Promise<T> {
  return waiting(site, ONCE, body);
}

/** Runs a call that only reads. */
export function querying<T>(site: Site, read: (session: Session) => Promise<T>): Promise<T> {
  return calling(site, (wait) => wait.query(read));
}
