/** The checks of one life of a primitive. A later life at the same place goes by another `path` in the history. */
import { mayHaveHappened, only, succeeded, type Operation, type Violation } from './history.js';

/** Leased permits are left out: their holders carry over from one life to the next. */
const ON_STORED_STATE = new Set<Operation['op']>(['add', 'read', 'put', 'take']);

export function* checkDestroy(operations: readonly Operation[]): Iterable<Violation> {
  const wrong = (message: string) => ({ check: 'destroy', message });
  const destroys = only(operations, 'destroy').filter(mayHaveHappened);
  for (const operation of operations) {
    const { call, op, start, end, error } = operation;
    if (error?.startsWith('DestroyedError') && !destroys.some((destroy) => destroy.start < end))
      yield wrong(`${call} found it destroyed, which nobody had done`);
    const before = destroys.find((destroy) => succeeded(destroy) && destroy.end < start);
    if (before && succeeded(operation) && ON_STORED_STATE.has(op))
      yield wrong(`${call} succeeded after ${before.call} had destroyed it`);
  }
}
