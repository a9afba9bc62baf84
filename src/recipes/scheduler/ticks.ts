/** When a schedule's ticks fall. Everything here is pure, and times are milliseconds by the ensemble's clock. */
import { isDeepStrictEqual } from 'node:util';
import { Cron } from 'croner';
import { checkName, checkNumber, wanted, wantedText } from '../../core/arguments.js';
import { checkDuration, checkUnit } from '../../core/duration.js';
import type { StoredSchedule, Timing } from '../../format/schedule.js';

type CronTiming = Extract<Timing, { type: 'cron' }>;

const MAX_EXPRESSION_LENGTH = 1024;
/** Five fields or six, or a word such as `@daily`. croner would also take a date, or a year as a seventh field. */
const EXPRESSION = /^\s*(@\w+|[^\s:]+(\s+[^\s:]+){4,5})\s*$/;
/** Without a year, an expression that has any tick has one after every moment. */
const ANY_MOMENT = 0;

/** Gives the function from a moment to the first tick after it. With no callback, croner sets no timer. */
function ticksOf({ expression, timezone }: CronTiming): (afterMs: number) => number {
  // As in Unix's cron, a list of times of day keeps to the wall clock when summer time begins or ends.
  const cron = new Cron(expression, { timezone, fixedTimeRule: 'no-wildcard' });
  return (afterMs) => cron.nextRun(new Date(afterMs))?.getTime() ?? Infinity;
}

/** As in Java, a negative `initialDelay` is none. */
export function fixedTiming(type: 'rate' | 'delay', initial: unknown, every: unknown, unit: unknown): Timing {
  const name = type === 'rate' ? 'period' : 'delay';
  const initialDelay = Math.max(0, checkNumber('initialDelay', initial));
  if (checkNumber(name, every) <= 0) throw new RangeError(wanted(name, 'above 0', every));
  const initialMs = checkDuration('initialDelay', initialDelay, checkUnit(unit));
  return { type, initialMs, everyMs: Math.max(1, checkDuration(name, every, checkUnit(unit))) };
}

export function cronTiming(expression: unknown, zone: unknown): Timing {
  const what = "a cron expression of five fields or six, such as '0 6 * * MON'";
  if (typeof expression !== 'string') throw new TypeError(wanted('expression', what, expression));
  const refuse = (why: string): RangeError =>
    new RangeError(wantedText('expression', what, expression) + why);
  if (expression.length > MAX_EXPRESSION_LENGTH || !EXPRESSION.test(expression)) throw refuse('');
  const timezone = checkName('timezone', zone);
  try {
    new Intl.DateTimeFormat('en', { timeZone: timezone }).format(ANY_MOMENT);
  } catch {
    throw new RangeError(wantedText('timezone', "an IANA time zone, such as 'Europe/Oslo'", timezone));
  }
  const timing = { type: 'cron', expression: expression.trim(), timezone } as const;
  let first: number;
  try {
    first = ticksOf(timing)(ANY_MOMENT);
  } catch (error) {
    throw refuse(` (${(error as Error).message})`);
  }
  if (first === Infinity) throw refuse(', which has no tick');
  return timing;
}

/** The earliest tick that has not finished. It is always after `last`. */
export function nextTick({ timing, since, last, endedAt, due }: StoredSchedule): number {
  if (due !== undefined) return due;
  if (timing.type === 'cron') return ticksOf(timing)(last ?? since);
  if (last === undefined) return since + timing.initialMs;
  return (timing.type === 'rate' ? last : Math.max(last, endedAt)) + timing.everyMs;
}

/** The tick to run at `nowMs`: the latest of those that are due, or the next if none is. */
export function tickToRun(schedule: StoredSchedule, nowMs: number): number {
  const { timing } = schedule;
  const next = nextTick(schedule);
  if (next >= nowMs || timing.type === 'delay') return next;
  if (timing.type !== 'cron') return next + Math.floor((nowMs - next) / timing.everyMs) * timing.everyMs;
  // Bisected, since an outage may have missed millions. `tick` is due, and none after `bound` is.
  const after = ticksOf(timing);
  let tick = next;
  for (let bound = Math.floor(nowMs); after(tick) <= nowMs;) {
    const middle = Math.floor((tick + bound) / 2);
    const found = after(middle);
    if (found <= nowMs) tick = found;
    else bound = middle;
  }
  return tick;
}

/** A tick that is due stays so, since it may be running. A new expression has no ticks before `nowMs`. */
export function retimed(schedule: StoredSchedule, timing: Timing, nowMs: number): StoredSchedule | undefined {
  if (isDeepStrictEqual(timing, schedule.timing)) return undefined;
  const next = nextTick(schedule);
  if (next <= nowMs) return { ...schedule, timing, due: next };
  const due = timing.type === 'cron' ? ticksOf(timing)(Math.max(nowMs, schedule.last ?? 0)) : undefined;
  return { ...schedule, timing, due };
}

/** Notes that the ticks before this one are skipped, so that no later run goes back to them. */
export function begun(schedule: StoredSchedule, tick: number): StoredSchedule | undefined {
  return tick > nextTick(schedule) ? { ...schedule, due: tick } : undefined;
}

/** It has no `endedAt`, which the write will give it. */
export function finished(schedule: StoredSchedule, tick: number): StoredSchedule | undefined {
  const { name, timing, since, last = -1, due = -1 } = schedule;
  if (tick <= last) return undefined;
  return { name, timing, since, last: tick, due: due > tick ? due : undefined } as StoredSchedule;
}
