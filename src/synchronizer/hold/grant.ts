import type { Cancellation } from '../../core/cancellation.js';
import { noop } from '../../core/undo.js';

/** What one caller has been given. A `Hold` is the user's handle on it. */
export interface Grant {
  /** Only an exclusive grant has a fencing token. */
  readonly token: bigint | undefined;
  /** Cancelled with a `HoldLostError`. A lost grant never comes back. */
  readonly lost: Cancellation;
  isValid(): boolean;
  /** Gives it back, and then rejects if it had been lost. To be called once. */
  release(): Promise<void>;
}

/** Releases a grant that guarded nothing, so that nobody need hear if it had been lost. */
export function discard(grant: Grant): Promise<void> {
  return grant.release().catch(noop);
}

export function throwIfLost(grant: Grant): void {
  // Asking notices a lapse whose timer has yet to fire.
  grant.isValid();
  grant.lost.throwIfCancelled();
}
