/** Lengths of time that are stored, and added to the time of day. */
import { checkNumber, wanted } from './arguments.js';
import { TimeUnit } from './time-unit.js';

/** A hundred years. */
export const MAX_DURATION_MS = 36_525 * 86_400_000;

export function checkUnit(unit: unknown): TimeUnit {
  if (unit instanceof TimeUnit) return unit;
  throw new TypeError(wanted('unit', 'a TimeUnit such as TimeUnit.SECONDS', unit));
}

/** Gives whole milliseconds, rounded up. */
export function checkDuration(name: string, value: unknown, unit: TimeUnit = TimeUnit.MILLISECONDS): number {
  const ms = Math.ceil(unit.toNanos(checkNumber(name, value)) / 1e6);
  if (ms >= 0 && ms <= MAX_DURATION_MS) return ms + 0;
  throw new RangeError(wanted(name, 'a length of time from 0 to 100 years', value));
}
