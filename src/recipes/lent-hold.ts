import type { Grant } from '../synchronizer/hold/grant.js';
import { FencedHold } from '../synchronizer/hold/hold.js';

/** A hold for a function whose outcome must be recorded before the grant goes. Releasing it only ends the hold. */
export function lend(grant: Omit<Grant, 'release'>): FencedHold {
  return new FencedHold({
    token: grant.token,
    lost: grant.lost,
    isValid: () => grant.isValid(),
    nodes: () => grant.nodes(),
    release: () => Promise.resolve(),
  });
}
