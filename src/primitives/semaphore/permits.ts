import type { Observable } from 'rxjs';
import type { Site } from '../../client/site.js';
import type { OnTimeout, Wait } from '../../client/wait.js';
import { MAX_INT, MIN_INT } from '../../core/arguments.js';
import { MismatchError } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import type { Snapshot } from '../../format/cell.js';
import type { Sized } from '../../format/semaphore.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import type { Task } from '../../synchronizer/hold/task.js';
import type { LockState } from '../../synchronizer/line/roster.js';

/** A semaphore at one moment. Ownerless permits have no holders. */
export interface SemaphoreState extends LockState {
  /** Its size. */
  readonly permits: number;
  /** What `availablePermits()` gives. */
  readonly available: number;
}

/**
 * How permits will be released: only through their hold, only by `release(n)` since nobody is given the hold, or in
 * either way. A caller that has asked for the hold is taken to use it.
 */
export type Release = 'scoped' | 'unseen' | 'either' | 'by hold';

/** What `Semaphore` needs of each of its two modes. */
export interface Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly onTimeout?: OnTimeout;
  acquire(permits: number, wait: Wait, release: Release): Promise<Holding<Hold | undefined>>;
  release(permits: number): Promise<void>;
  available(): Promise<number>;
  /** What was available when it last looked, with what it has done since. */
  lastSeen(): number;
  queueLength(): Promise<number>;
  queuedTasks(): Promise<Task[]>;
  drain(): Promise<number>;
  /** `chosen` is the new size, if the caller has named it outright. */
  resize(sizeAfter: (size: number) => number, chosen?: number): Promise<void>;
  destroy(): Promise<void>;
}

export function checkMode(site: Site, { leased }: Sized, expected: boolean): void {
  if (leased !== expected) throw new MismatchError(`the semaphore was made with leased: ${leased}`, site);
}

/** An object must name the present size or the first. With any other it would silently get more or fewer than it asks for. */
export function checkSize(site: Site, { state, stat }: Snapshot<Sized>, named: number): void {
  // An earlier release has written since it made the cell, and kept no record of the first size.
  const isFirstUnknown = state.first === undefined && stat.version !== 0;
  if (named === state.size || named === state.first || isFirstUnknown) return;
  const message = `the semaphore has ${state.size} permits, not ${named}; call setPermits(${named}) to change that for everyone`;
  throw new MismatchError(message, site);
}

export function checkNoOverflow(path: string, permits: number): number {
  if (permits >= MIN_INT && permits <= MAX_INT) return permits;
  throw new RangeError(
    `${path}: the permits must stay between ${MIN_INT} and ${MAX_INT}, but would be ${permits}`,
  );
}
