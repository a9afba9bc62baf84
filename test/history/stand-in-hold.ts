import type { Client, Hold } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';

/**
 * Lets a witness follow what has just been granted with no `Hold`, as by `tryLock` or `drainPermits`.
 * Like a real one, it lasts for the current term of the client's lease.
 */
export function standInHold(client: Client, release: () => Promise<void>): Hold {
  const { lease } = runtimeOf(client).session;
  const { term } = lease;
  const lost = new AbortController();
  const stopListening = term.onCancel(() => lost.abort());
  const end = () => {
    stopListening();
    return release();
  };
  return {
    signal: lost.signal,
    isValid: () => lease.isValid() && !term.cancelled,
    release: end,
    [Symbol.asyncDispose]: end,
  };
}
