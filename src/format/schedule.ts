/**
 * A scheduler is a cell with no fields, and each of its schedules is a cell inside its folder.
 *
 *     ~<id>/schedules/<name>/~state       the schedule; `<name>` is by `toNodeName`
 *     ~<id>/schedules/<name>/~<id>/dial   written to read the ensemble's clock
 *     ~runs/<name>/<contender>            the lock that a run holds. It outlasts the schedule, so a run of one that
 *                                         has ended still keeps out those of the next with that name
 */
import { MAX_DURATION_MS } from '../core/duration.js';
import type { Schema } from './cell.js';
import { toNodeName } from './node-name.js';
import { isBetween, isCount, type Fields } from './record.js';

export type Timing =
  /** A `rate` counts from the last tick, and a `delay` from the end of its run. */
  | { readonly type: 'rate' | 'delay'; readonly initialMs: number; readonly everyMs: number }
  | { readonly type: 'cron'; readonly expression: string; readonly timezone: string };

/** Times are by the ensemble's clock. A writer leaves out `since` or `endedAt` to mean the moment of its write. */
export interface StoredSchedule {
  readonly name: string;
  readonly timing: Timing;
  /** The name's first use. */
  readonly since: number;
  /** The latest tick that has finished, and when it did. */
  readonly last?: number | undefined;
  readonly endedAt: number;
  /** The next tick, where that does not follow from the rest. */
  readonly due?: number | undefined;
}

function isTiming({ type, initialMs, everyMs, expression, timezone }: Fields): boolean {
  if (type === 'cron') return typeof expression === 'string' && typeof timezone === 'string';
  return (
    (type === 'rate' || type === 'delay') &&
    isBetween(initialMs, 0, MAX_DURATION_MS) &&
    isBetween(everyMs, 1, MAX_DURATION_MS)
  );
}

export const SCHEDULER: Schema = {
  kind: 'ScheduledExecutorService',
  nodes: { schedules: 'persistent' },
  isValid: () => true,
};

export const SCHEDULE: Schema = {
  kind: 'Schedule',
  nodes: { dial: 'persistent' },
  isValid: ({ name, timing, since = 0, last = 0, endedAt = 0, due = 0 }) =>
    typeof name === 'string' &&
    isTiming((timing ?? {}) as Fields) &&
    [since, last, endedAt, due].every(isCount),
  stamp: (written, mtime) => ({ since: mtime, endedAt: mtime, ...written }),
};

export const schedulesFolder = (folder: string): string => `${folder}/schedules`;
export const schedulePath = (folder: string, name: string): string =>
  `${schedulesFolder(folder)}/${toNodeName(name)}`;
export const runLockPath = (path: string, name: string): string => `${path}/~runs/${toNodeName(name)}`;
