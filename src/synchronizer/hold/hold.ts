import type { Cancellation } from '../../core/cancellation.js';
import { callersContext } from '../../core/context.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Grant } from './grant.js';

/** A lock or permits that you have been granted. `await using` releases it. */
export interface Hold extends AsyncDisposable {
  /**
   * Aborts with `HoldLostError` when the hold is lost. That is before anyone else is granted it, provided
   * that this process's event loop is running. A release does not abort it.
   */
  readonly signal: AbortSignal;
  /** Whether it is still held. It reads the monotonic clock, so it is right straight after a pause too. */
  isValid(): boolean;
  /**
   * Ends the hold at once, and resolves when the server has confirmed that or the link is known to be down.
   * Rejects with `HoldLostError`, having cleaned up, if the hold was lost. Calling it again does nothing.
   */
  release(): Promise<void>;
}

/** A hold that nobody shares. */
export interface ExclusiveHold extends Hold {
  /**
   * Rises with each exclusive grant of the path, and fits a signed 64-bit column. Pass it to the resource,
   * which should refuse a lower one than it has seen. Re-entry keeps it, and `Condition.await` renews it.
   */
  readonly fencingToken: bigint;
}

/** The caller's handle on a grant. */
export class GrantHold implements Hold {
  #grant: Grant;
  #onRelease: ((hold: GrantHold) => Promise<void>) | undefined;
  #hasMoved = false;
  #signal: AbortSignal | undefined;
  #abort: ((reason: unknown) => void) | undefined;
  #stopListening: Undo = noop;

  constructor(grant: Grant, onRelease: (hold: GrantHold) => Promise<void>) {
    this.#grant = grant;
    this.#onRelease = onRelease;
  }

  /** Does what releasing would do, but leaves the hold standing, on another grant. Any number may stand on that. */
  static move(hold: GrantHold, onto: Grant): Promise<void> {
    const onRelease = hold.#onRelease!;
    hold.#grant.isValid();
    hold.#stopListening();
    hold.#grant = onto;
    hold.#onRelease = () => onto.release();
    hold.#hasMoved = true;
    if (hold.#signal) hold.#listen();
    return onRelease(hold);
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
    this.#grant.isValid();
    this.#stopListening();
    await onRelease?.(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  #listen(): void {
    const { lost } = this.#grant;
    this.#stopListening = this.#hasMoved
      ? whileInUse(this.#signal!, this.#abort!, lost)
      : lost.onCancel(this.#abort!);
  }
}

function aborter(controller: AbortController): (reason: unknown) => void {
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

class FencedHold extends GrantHold implements ExclusiveHold {
  readonly #grant: Grant;

  constructor(grant: Grant, onRelease: () => Promise<void>) {
    super(grant, onRelease);
    this.#grant = grant;
  }

  get fencingToken(): bigint {
    return this.#grant.token!;
  }
}

export function holdOn(grant: Grant, onRelease: () => Promise<void> = () => grant.release()): Hold {
  return new (grant.token !== undefined ? FencedHold : GrantHold)(grant, onRelease);
}

/** Runs `body`, then releases. The body's own error wins over a lost hold's. */
export async function thenRelease<T>(
  body: () => T | PromiseLike<T>,
  release: () => Promise<void>,
): Promise<T> {
  let result: T;
  try {
    result = await body();
  } catch (error) {
    await release().catch(noop);
    throw error;
  }
  await release();
  return result;
}
