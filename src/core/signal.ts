/** What stands in for Java's interruption. */
import { wanted } from './arguments.js';

/** The last argument of a waiting method that Java also has. */
export interface AbortOptions {
  /** Stands in for interruption: the call rejects with `signal.reason`. */
  readonly signal?: AbortSignal | undefined;
}

export function checkSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw new TypeError(wanted('signal', 'an AbortSignal', signal));
}
