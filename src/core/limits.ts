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
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
}

export const FOREVER: Limits = { timeoutMs: Infinity };

export function checkSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw new TypeError(wanted('signal', 'an AbortSignal', signal));
}

/** Reads `{ timeout?, signal? }`. */
export function optionLimits(options: WaitOptions | undefined, defaultMs: number = Infinity): Limits {
  const { timeout = defaultMs, signal } = checkOptions(options, 'timeout', 'signal');
  return { timeoutMs: checkNumber('timeout', timeout), signal: checkSignal(signal) };
}

/** Reads `{ signal? }`. */
export function signalLimits(options: AbortOptions | undefined, timeoutMs: number = Infinity): Limits {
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

/** Reads `(timeout, unit, options?)`, or `(options?)` with `untimedMs` as its timeout. */
export function javaLimits(args: readonly unknown[], untimedMs: number): Limits {
  if (!isTimed(args)) return signalLimits(args[0] as AbortOptions | undefined, untimedMs);
  const [timeout, unit, options] = args;
  const duration = checkNumber('timeout', timeout);
  if (!(unit instanceof TimeUnit))
    throw new TypeError(wanted('unit', 'a TimeUnit such as TimeUnit.SECONDS', unit));
  return signalLimits(options as AbortOptions | undefined, unit.toNanos(duration) / 1e6);
}
