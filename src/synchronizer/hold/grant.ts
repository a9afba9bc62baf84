import type { Held } from '../../client/guard.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { HoldLostError } from '../../core/errors.js';
import { noop } from '../../core/undo.js';

/** What one caller has been given. A `Hold` is the user's handle on it. */
export interface Grant extends Held {
  /** Only an exclusive grant has a fencing token. */
  readonly token: bigint | undefined;
  isValid(): boolean;
  /** Gives it back, and then rejects if it had been lost. To be called once. */
  release(): Promise<void>;
}

/** A grant that the library may take from its holder. */
export interface Revocable extends Grant {
  /** Cancelled once that has happened. The grant is lost by then. */
  readonly revoked: Cancellation;
  /** Loses it at once. It passes on when it is released, or after a moment's grace. */
  revoke(error: HoldLostError): void;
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
