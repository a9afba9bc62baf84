/** What a client has under way, so that closing it hands nothing over while the work that it guards still runs. */
import { Cancellation } from '../core/cancellation.js';
import { ownerContext } from '../core/context.js';
import { ClosedError } from '../core/errors.js';
import type { Platform } from '../core/platform.js';
import { noop, type Undo } from '../core/undo.js';

/** How long a holder whose signal the library has aborted is given to stop, before its hold passes on. */
export const GRACE_MS = 1000;

/** A call under way. */
export interface Call {
  leave(reason: unknown): void;
  /** Leaves if the drain has begun and does not wait for such a call. */
  heedDrain(): void;
}

/** What the client reads in the async context. */
export interface Context {
  readonly body: Body | undefined;
}

export function currentContext(): Context | undefined {
  return ownerContext.getStore() as Context | undefined;
}

/** A user's function that the library runs. Whatever it starts is inside it, until it has settled. */
export class Body {
  readonly #drain: Drain;
  readonly #outer: Body | undefined;
  #isRunning = true;

  constructor(drain: Drain, outer: Body | undefined) {
    // So that a chain of bodies that each start the next does not grow.
    while (outer && !outer.#isRunning) outer = outer.#outer;
    this.#drain = drain;
    this.#outer = outer;
  }

  /** Whether this one, or one around it, is a running body of that client. */
  runsIn(drain: Drain): boolean {
    if (this.#isRunning && this.#drain === drain) return true;
    for (let body = this.#outer; body; body = body.#outer)
      if (body.#isRunning && body.#drain === drain) return true;
    return false;
  }

  end(): void {
    this.#isRunning = false;
  }
}

export class Drain {
  /** Cancelled, with a `ClosedError`, when a drain begins or the client closes. Nothing new may start after that. */
  readonly begun = new Cancellation();
  readonly calls = new Set<Call>();
  readonly #platform: Platform;
  #busy = 0;
  #bodies = 0;
  #holders = 0;
  #onIdle: () => void = noop;
  #onNoHolder: () => void = noop;
  #deadlineMs = Infinity;
  #stopTimer: Undo = noop;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** Keeps a drain from ending, until the matching `leave`. */
  enter(): void {
    this.#busy++;
  }

  leave(): void {
    if (--this.#busy === 0) this.#onIdle();
  }

  /** Call it between `enter` and `leave`. A plain `close()` too waits a little for a body that `holds`. */
  beginBody(outer: Body | undefined, holds: boolean): Body {
    this.#bodies++;
    if (holds) this.#holders++;
    return new Body(this, outer);
  }

  endBody(body: Body, holds: boolean): void {
    body.end();
    // The waits that are left were started by bodies that did not wait for them.
    if (--this.#bodies === 0 && this.begun.cancelled) this.#tellCalls();
    if (holds && --this.#holders === 0) this.#onNoHolder();
  }

  /** Calls `close` the moment that nothing is under way, or when the time is up. The earliest limit counts. */
  begin(limitMs: number, close: () => void): void {
    const deadlineMs = this.#platform.now() + limitMs;
    if (deadlineMs < this.#deadlineMs) {
      this.#deadlineMs = deadlineMs;
      this.#stopTimer();
      this.#stopTimer = this.#platform.at(deadlineMs, close);
    }
    this.#onIdle = close;
    this.enter();
    this.begun.cancel(new ClosedError('the client is closing'));
    this.#tellCalls();
    this.leave();
  }

  /** The client is closed. */
  end(error: Error): void {
    this.#stopTimer();
    this.#onIdle = noop;
    this.begun.cancel(error);
  }

  get hasHolders(): boolean {
    return this.#holders > 0;
  }

  /** Calls back once no body runs under a hold, or when their grace is over. */
  afterGrace(callback: () => void): void {
    if (!this.hasHolders) return callback();
    const stopTimer = this.#platform.shortly(GRACE_MS, () => this.#onNoHolder());
    this.#onNoHolder = () => {
      this.#onNoHolder = noop;
      stopTimer();
      callback();
    };
  }

  #tellCalls(): void {
    for (const call of this.calls) call.heedDrain();
  }
}
