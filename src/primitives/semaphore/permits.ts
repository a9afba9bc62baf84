import type { Observable } from 'rxjs';
import { perClient } from '../../client/runtime.js';
import type { Site, Wait } from '../../client/wait.js';
import { MAX_INT, MIN_INT } from '../../core/arguments.js';
import { warn } from '../../core/diagnostics.js';
import { MismatchError } from '../../core/errors.js';
import { isBetween, type Fields } from '../../format/record.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import type { Hold } from '../../synchronizer/hold/hold.js';

/** A semaphore at one moment. Ownerless permits have no holders. */
export interface SemaphoreState extends LockState {
  /** Its size. */
  readonly permits: number;
  /** What `availablePermits()` gives. */
  readonly available: number;
}

/** What `Semaphore` needs of each of its two modes. */
export interface Permits {
  readonly state$: Observable<SemaphoreState>;
  /** `scoped` permits can be released only through the result. */
  acquire(
    permits: number,
    wait: Wait,
    scoped: boolean,
  ): Promise<{ hold?: Hold; release: () => Promise<void> }>;
  release(permits: number): Promise<void>;
  available(): Promise<number>;
  queueLength(): Promise<number>;
  drain(): Promise<number>;
  resize(sizeAfter: (size: number) => number): Promise<void>;
  destroy(): Promise<void>;
}

export interface Sized {
  readonly leased: boolean;
  readonly size: number;
}

const warned = perClient<true>();

export function semaphoreCell<S extends Sized>(
  site: Site,
  initial: S,
  isValid: (fields: Fields) => boolean,
): Cell<S> {
  return new Cell(site, {
    kind: 'Semaphore',
    initial,
    isValid: (fields) =>
      isBetween(fields.size, MIN_INT) &&
      (fields.leased === !initial.leased || (fields.leased === initial.leased && isValid(fields))),
    check({ leased, size }) {
      const { runtime, path } = site;
      if (leased !== initial.leased)
        throw new MismatchError(`the semaphore was made with leased: ${leased}`, site);
      if (size === initial.size || warned(runtime).has(path)) return;
      warned(runtime).set(path, true);
      warn(
        'STORED_SIZE',
        `${path}: the semaphore has ${size} permits, not ${initial.size}. The stored size wins; setPermits changes it.`,
      );
    },
  });
}

export function checkNoOverflow(path: string, permits: number): number {
  if (permits >= MIN_INT && permits <= MAX_INT) return permits;
  throw new RangeError(
    `${path}: the permits must stay between ${MIN_INT} and ${MAX_INT}, but would be ${permits}`,
  );
}
