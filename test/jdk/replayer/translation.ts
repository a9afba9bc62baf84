/** A recorded outcome in the library's terms. */
import type { Outcome, Staging } from './scenario.js';

/** The name of the one client that all actors share. */
export const SHARED_CLIENT = 'everyone';

/** The reason with which an actor's signal aborts. */
export class Interruption extends Error {}

const ERRORS: Readonly<Record<string, string>> = {
  BrokenBarrierException: 'BrokenBarrierError',
  Error: 'RangeError',
  IllegalArgumentException: 'RangeError',
  IllegalMonitorStateException: 'IllegalMonitorStateError',
  IllegalStateException: 'IllegalStateError',
  InterruptedException: 'Interruption',
  NoSuchElementException: 'NoSuchElementError',
  NullPointerException: 'TypeError',
  RuntimeException: 'ActionError',
  TimeoutException: 'TimeoutError',
  UnsupportedOperationException: 'UnsupportedOperationError',
};

/** The interrupt flag is dropped: a signal is the caller's own, and stays aborted whatever the call does. */
export function translate(op: string, { threw, returned }: Outcome, { shared }: Staging): Outcome {
  if (threw) return { threw: ERRORS[threw] ?? threw };
  // A condition's waiters are counted, not named.
  if (op === 'getWaitingThreads') return { returned: (returned as string[]).length };
  if (!shared || !/^getOwner$|^getQueued.*Threads$|toString$/.test(op)) return { returned };
  return JSON.parse(JSON.stringify({ returned }).replaceAll(/\b[A-Z]\b/g, SHARED_CLIENT));
}
