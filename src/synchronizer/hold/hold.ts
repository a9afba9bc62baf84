import { withoutOwner } from '../../core/context.js';
import { noop, type Undo } from '../../core/timers.js';
import type { Possession } from '../../primitives/lock/possession.js';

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

/** The caller's handle on one count of a possession. */
class Handle implements Hold {
  readonly #possession: Possession;
  #onRelease: (() => Promise<void>) | undefined;
  #controller: AbortController | undefined;
  #stopListening: Undo = noop;

  constructor(possession: Possession, onRelease: () => Promise<void>) {
    this.#possession = possession;
    this.#onRelease = onRelease;
  }

  /** Made on demand: most holds are never asked for it, and an `AbortController` costs more than a hand-off. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = (this.#controller = new AbortController());
      this.#stopListening = this.#possession.lost.onCancel((error) =>
        withoutOwner(() => controller.abort(error)),
      );
      if (!this.#onRelease) this.#stopListening();
    }
    this.#possession.isValid();
    return this.#controller.signal;
  }

  isValid(): boolean {
    return this.#onRelease !== undefined && this.#possession.isValid();
  }

  async release(): Promise<void> {
    const onRelease = this.#onRelease;
    this.#onRelease = undefined;
    // A lapse that nobody has noticed yet aborts the signal here.
    this.#possession.isValid();
    this.#stopListening();
    await onRelease?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}

class ExclusiveHandle extends Handle implements ExclusiveHold {
  readonly #possession: Possession;

  constructor(possession: Possession, onRelease: () => Promise<void>) {
    super(possession, onRelease);
    this.#possession = possession;
  }

  get fencingToken(): bigint {
    return this.#possession.token;
  }
}

export function holdOn(possession: Possession, onRelease: () => Promise<void>): Hold {
  return new (possession.ticket.claim.mode === 'exclusive' ? ExclusiveHandle : Handle)(possession, onRelease);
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
