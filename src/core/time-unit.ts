/** The unit of a timeout, as in Java: `lock.tryLock(5, TimeUnit.SECONDS)`. */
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

  /** Converts a duration in this unit to whole nanoseconds, as `Condition.awaitNanos` takes. */
  toNanos(duration: number): number {
    return Math.trunc(duration * this.#nanos);
  }

  /** Converts a duration in this unit to whole milliseconds. */
  toMillis(duration: number): number {
    return Math.trunc((duration * this.#nanos) / 1e6);
  }

  /** The member's name, such as `SECONDS`. */
  toString(): string {
    return this.#name;
  }
}
