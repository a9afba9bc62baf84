import { HELD, type Held } from '../../client/guard.js';
import type { Site } from '../../client/site.js';
import type { Cancellation } from '../../core/cancellation.js';
import { callersContext } from '../../core/context.js';
import { HoldLostError } from '../../core/errors.js';
import type { ExclusiveHold, Hold } from '../../core/hold.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Grant, Revocable } from './grant.js';

/** The caller's handle on a grant. */
export class GrantHold implements Hold {
  #grant: Grant;
  #onRelease: ((hold: GrantHold) => Promise<void>) | undefined;
  #hasMoved = false;
  #signal: AbortSignal | undefined;
  #abort: ((reason: unknown) => void) | undefined;
  #stopListening: Undo = noop;
  #stopTimer: Undo = noop;

  constructor(grant: Grant, onRelease: (hold: GrantHold) => Promise<void>) {
    this.#grant = grant;
    this.#onRelease = onRelease;
  }

  /** Does what releasing would do, but leaves the hold standing, on another grant. Any number may stand on that. */
  static move(hold: GrantHold, onto: Grant): Promise<void> {
    const onRelease = hold.#onRelease!;
    hold.#grant.isValid();
    hold.#stopListening();
    hold.#stopTimer();
    hold.#grant = onto;
    hold.#onRelease = () => onto.release();
    hold.#hasMoved = true;
    if (hold.#signal) hold.#listen();
    return onRelease(hold);
  }

  /** Has `grant` revoked unless the hold is released in time. */
  static limit(hold: GrantHold, grant: Revocable, site: Site, maxHoldMs: number | undefined): void {
    hold.#stopTimer = revokeAfter(grant, site, maxHoldMs);
  }

  /** Asks the holder to stop, and leaves the hold valid. */
  static abort(hold: GrantHold, reason: unknown): void {
    if (!hold.signal.aborted) hold.#abort!(reason);
  }

  /** Made on demand: most holds are never asked for it, and an `AbortController` costs more than a hand-off. */
  get signal(): AbortSignal {
    if (!this.#signal) {
      const controller = new AbortController();
      this.#signal = controller.signal;
      this.#abort = aborter(controller);
      this.#listen();
      if (!this.#onRelease) this.#stopListening();
    }
    this.#grant.isValid();
    return this.#signal;
  }

  isValid(): boolean {
    return this.#onRelease !== undefined && this.#grant.isValid();
  }

  async release(): Promise<void> {
    const onRelease = this.#onRelease;
    this.#onRelease = undefined;
    // A lapse that nobody has noticed yet aborts the signal here.
    if (this.#signal) this.#grant.isValid();
    this.#stopListening();
    this.#stopTimer();
    await onRelease?.(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  [HELD](): Held {
    return this.#grant;
  }

  #listen(): void {
    const { lost } = this.#grant;
    this.#stopListening = this.#hasMoved
      ? whileInUse(this.#signal!, this.#abort!, lost)
      : lost.onCancel(this.#abort!);
  }
}

/** The timer of a `maxHold`. */
export function revokeAfter(
  grant: Pick<Revocable, 'revoke'>,
  site: Site,
  maxHoldMs: number | undefined,
): Undo {
  if (maxHoldMs === undefined) return noop;
  const why = `the hold was lost: it outlasted its maxHold of ${maxHoldMs} ms`;
  return site.runtime.platform.after(maxHoldMs, () => grant.revoke(new HoldLostError(why, site)), true);
}

/** Gives a function that aborts in the present async context, less its owner. */
export function aborter(controller: AbortController): (reason: unknown) => void {
  const inContext = callersContext();
  return (reason) => inContext(() => controller.abort(reason));
}

const aborters = new WeakMap<AbortSignal, unknown>();
const unused = new FinalizationRegistry<Undo>((stopListening) => stopListening());

/** Listens only for as long as someone has the signal. Most holds that have moved are never released. */
function whileInUse(signal: AbortSignal, abort: (reason: unknown) => void, lost: Cancellation): Undo {
  aborters.set(signal, abort);
  const weak = new WeakRef(abort);
  const stopListening = lost.onCancel((reason) => weak.deref()?.(reason));
  unused.register(signal, stopListening);
  return stopListening;
}

/** The handle on an exclusive grant. */
export class FencedHold extends GrantHold implements ExclusiveHold {
  readonly #grant: Grant;

  constructor(grant: Grant) {
    super(grant, () => grant.release());
    this.#grant = grant;
  }

  get fencingToken(): bigint {
    return this.#grant.token!;
  }
}
