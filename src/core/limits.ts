/** The two ways callers bound a wait, Java's and JavaScript's, read into one form. */
import { checkName, checkNumber, checkOptions, wanted } from './arguments.js';
import type { CallSite } from './call-site.js';
import { checkSignal, type AbortOptions } from './signal.js';
import { TimeUnit } from './time-unit.js';

export { checkSignal, type AbortOptions };

/** The last argument of a waiting method that Java lacks. */
export interface WaitOptions extends AbortOptions {
  /** How long to wait, in milliseconds. Zero or less makes one attempt. */
  readonly timeout?: number | undefined;
}

/** The last argument of a method that waits for a hold. */
export interface HoldOptions extends WaitOptions {
  /** What the hold is for, in up to 256 characters. Others see it as `Participant.label`. */
  readonly label?: string | undefined;
  /**
   * How long the hold may last, in milliseconds from the grant. It is then lost and its signal aborts. It passes
   * on when its function has settled or it is released, and a second later at most.
   */
  readonly maxHold?: number | undefined;
}

export interface Limits {
  /** `'once'` is one attempt, for which the call sits out an outage of up to one session timeout. */
  readonly timeoutMs: number | 'once';
  readonly signal?: AbortSignal | undefined;
  readonly label?: string | undefined;
  readonly maxHoldMs?: number | undefined;
  /** For one of several waits of a call, whose timeout runs from here. */
  readonly start?: CallSite | undefined;
  /** What becomes of it in a drain. By default a call that may wait is refused, unless it is inside a running body. */
  readonly inDrain?: 'works' | 'works unless it must wait' | 'refused' | undefined;
}

export const FOREVER: Limits = { timeoutMs: Infinity };
export const ONCE: Limits = { timeoutMs: 'once' };

/** Reads `{ timeout?, signal? }`. */
export function optionLimits(options: WaitOptions | undefined): Limits {
  const { timeout, signal } = checkOptions(options, 'timeout', 'signal');
  const timeoutMs = timeout === undefined ? Infinity : checkNumber('timeout', timeout);
  return { timeoutMs, signal: checkSignal(signal) };
}

/** Reads `{ timeout?, signal?, label?, maxHold? }`. */
export function holdLimits(options: HoldOptions | undefined, untimed: Limits = FOREVER): Limits {
  if (options === undefined) return untimed;
  const { timeout, signal, label, maxHold } = checkOptions(options, 'timeout', 'signal', 'label', 'maxHold');
  if (maxHold !== undefined && checkNumber('maxHold', maxHold) <= 0)
    throw new RangeError(wanted('maxHold', 'a positive number of milliseconds', maxHold));
  return {
    timeoutMs: timeout === undefined ? untimed.timeoutMs : checkNumber('timeout', timeout),
    signal: checkSignal(signal),
    label: label === undefined ? undefined : checkName('label', label),
    maxHoldMs: maxHold === Infinity ? undefined : maxHold,
  };
}

/** Reads `{ signal? }`. */
export function signalLimits(
  options: AbortOptions | undefined,
  timeoutMs: Limits['timeoutMs'] = Infinity,
): Limits {
  if ((options as WaitOptions | undefined)?.timeout !== undefined) {
    throw new TypeError(
      'this method has no timeout option: as in Java, pass (timeout, unit) to tryLock, tryAcquire, await, awaitAdvanceInterruptibly, get, offer or poll',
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
