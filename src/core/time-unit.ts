import { checkNumber, checkOptions, wanted } from './arguments.js';
import { onAbort } from './cancellation.js';
import { simulation, SYSTEM } from './platform.js';
import { checkSignal, type AbortOptions } from './signal.js';
import { noop } from './undo.js';

/**
 * The unit of a timeout, as in Java: `lock.tryLock(5, TimeUnit.SECONDS)`. Conversions truncate towards zero, and
 * are exact whenever the argument and the result are safe integers.
 */
export class TimeUnit {
  /** A millionth of a millisecond. */
  static readonly NANOSECONDS: TimeUnit = new TimeUnit('NANOSECONDS', 1);
  /** A thousandth of a millisecond. */
  static readonly MICROSECONDS: TimeUnit = new TimeUnit('MICROSECONDS', 1e3);
  /** A thousandth of a second. */
  static readonly MILLISECONDS: TimeUnit = new TimeUnit('MILLISECONDS', 1e6);
  /** A second. */
  static readonly SECONDS: TimeUnit = new TimeUnit('SECONDS', 1e9);
  /** Sixty seconds. */
  static readonly MINUTES: TimeUnit = new TimeUnit('MINUTES', 60e9);
  /** Sixty minutes. */
  static readonly HOURS: TimeUnit = new TimeUnit('HOURS', 3600e9);
  /** Twenty-four hours. */
  static readonly DAYS: TimeUnit = new TimeUnit('DAYS', 86_400e9);

  readonly #name: string;
  readonly #nanos: number;

  private constructor(name: string, nanos: number) {
    this.#name = name;
    this.#nanos = nanos;
  }

  /** Converts a duration in the unit `from` to whole ones of this unit. */
  convert(duration: number, from: TimeUnit): number {
    checkNumber('duration', duration);
    if (!(from instanceof TimeUnit))
      throw new TypeError(wanted('from', 'a TimeUnit such as TimeUnit.SECONDS', from));
    // Each unit is a whole number of every smaller one. Adding 0 turns -0 into 0.
    if (from.#nanos >= this.#nanos) {
      const factor = from.#nanos / this.#nanos;
      const product = duration * factor;
      // 2.01 seconds are 2,010 ms, though the nearest double is a little less.
      const isMeantWhole = Math.round(product) / factor === duration;
      return (isMeantWhole ? Math.round(product) : Math.trunc(product)) + 0;
    }
    const ratio = this.#nanos / from.#nanos;
    return Number.isFinite(duration) ? Math.trunc((duration - (duration % ratio)) / ratio) + 0 : duration;
  }

  /** Converts a duration in this unit to whole nanoseconds, as `Condition.awaitNanos` takes. */
  toNanos(duration: number): number {
    return TimeUnit.NANOSECONDS.convert(duration, this);
  }

  /** Converts a duration in this unit to whole microseconds. */
  toMicros(duration: number): number {
    return TimeUnit.MICROSECONDS.convert(duration, this);
  }

  /** Converts a duration in this unit to whole milliseconds. */
  toMillis(duration: number): number {
    return TimeUnit.MILLISECONDS.convert(duration, this);
  }

  /** Converts a duration in this unit to whole seconds. */
  toSeconds(duration: number): number {
    return TimeUnit.SECONDS.convert(duration, this);
  }

  /** Converts a duration in this unit to whole minutes. */
  toMinutes(duration: number): number {
    return TimeUnit.MINUTES.convert(duration, this);
  }

  /** Converts a duration in this unit to whole hours. */
  toHours(duration: number): number {
    return TimeUnit.HOURS.convert(duration, this);
  }

  /** Converts a duration in this unit to whole days. */
  toDays(duration: number): number {
    return TimeUnit.DAYS.convert(duration, this);
  }

  /**
   * Resolves after the duration and never sooner, or rejects with `signal.reason`. With zero or less it resolves at
   * once, even if the signal is aborted.
   */
  async sleep(duration: number, options?: AbortOptions): Promise<void> {
    checkNumber('duration', duration);
    const signal = checkSignal(checkOptions(options, 'signal').signal);
    if (duration <= 0) return;
    let stopTimer = noop;
    let stopListening = noop;
    try {
      await new Promise<void>((resolve, reject) => {
        const delayMs = (duration * this.#nanos) / 1e6;
        stopTimer = simulation.sleep?.(delayMs, resolve, reject) ?? SYSTEM.after(delayMs, resolve);
        if (signal) stopListening = onAbort(signal, () => reject(signal.reason));
      });
    } finally {
      stopTimer();
      stopListening();
    }
  }

  /** The member's name, such as `SECONDS`. */
  toString(): string {
    return this.#name;
  }
}
