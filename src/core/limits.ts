/** The two ways callers bound a wait, Java's and JavaScript's, read into one form. */
import { checkNumber, checkOptions, wanted } from './arguments.js';
import { TimeUnit } from './time-unit.js';

/** The last argument of a waiting method that Java also has. */
export interface AbortOptions {
  /** Stands in for interruption: the call rejects with `signal.reason`. */
  readonly signal?: AbortSignal | undefined;
}

/** The last argument of a waiting method that Java lacks. */
export interface WaitOptions extends AbortOptions {
  /** How long to wait, in milliseconds. Zero or less makes one attempt. */
  readonly timeout?: number | undefined;
}

export interface Limits {
  /** `'once'` is one attempt, for which the call sits out an outage of up to one session timeout. */
  readonly timeoutMs: number | 'once';
  readonly signal?: AbortSignal | undefined;
}

export const FOREVER: Limits = { timeoutMs: Infinity };
export const ONCE: Limits = { timeoutMs: 'once' };

export function checkSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw new TypeError(wanted('signal', 'an AbortSignal', signal));
}

/** Reads `{ timeout?, signal? }`. */
export function optionLimits(options: WaitOptions | undefined, untimed: Limits = FOREVER): Limits {
  const { timeout, signal } = checkOptions(options, 'timeout', 'signal');
  const timeoutMs = timeout === undefined ? untimed.timeoutMs : checkNumber('timeout', timeout);
  return { timeoutMs, signal: checkSignal(signal) };
}

/** Reads `{ signal? }`. */
export function signalLimits(
  options: AbortOptions | undefined,
  timeoutMs: Limits['timeoutMs'] = Infinity,
): Limits {
  if ((options as WaitOptions | undefined)?.timeout !== undefined) {
    throw new TypeError(
      'this method has no timeout option: as in Java, pass (timeout, unit) to tryLock, tryAcquire, await, offer or poll',
    );
  }
  const { signal } = checkOptions(options, 'signal');
  return { timeoutMs, signal: checkSignal(signal) };
}

/** Whether arguments are Java's `(timeout, unit, options?)` and not `(options?)`. */
export function isTimed(args: readonly unknown[]): boolean {
  return args[1] !== undefined || (args[0] !== undefined && typeof args[0] !== 'object');
}

/** Reads `(timeout, unit, options?)`, or `(options?)` with the timeout of `untimed`. */
export function javaLimits(args: readonly unknown[], untimed: Limits): Limits {
  if (!isTimed(args)) return signalLimits(args[0] as AbortOptions | undefined, untimed.timeoutMs);
  const [timeout, unit, options] = args;
  const duration = checkNumber('timeout', timeout);
  if (!(unit instanceof TimeUnit))
    throw new TypeError(wanted('unit', 'a TimeUnit such as TimeUnit.SECONDS', unit));
  return signalLimits(options as AbortOptions | undefined, unit.toNanos(duration) / 1e6);
}
