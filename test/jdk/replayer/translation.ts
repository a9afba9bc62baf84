/** A recorded outcome in the library's terms. */
import type { Outcome } from './scenario.js';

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
export function translate({ threw, returned }: Outcome): Outcome {
  return threw ? { threw: ERRORS[threw] ?? threw } : { returned };
}
