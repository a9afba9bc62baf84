import { expect, test } from 'vitest';
import * as library from 'zookeeper-concurrent';

const { CoordinationError, TimeUnit } = library;

test.each([
  ['IllegalMonitorStateError', 'ILLEGAL_MONITOR_STATE'],
  ['BrokenBarrierError', 'BROKEN_BARRIER'],
  ['TimeoutError', 'TIMEOUT'],
  ['UnsupportedOperationError', 'UNSUPPORTED_OPERATION'],
  ['HoldLostError', 'HOLD_LOST'],
  ['MismatchError', 'MISMATCH'],
  ['DestroyedError', 'DESTROYED'],
  ['ConnectionError', 'CONNECTION'],
  ['ClosedError', 'CLOSED'],
  ['OutcomeUnknownError', 'OUTCOME_UNKNOWN'],
])('%s is a CoordinationError with the code %s, a path and a cause', (name, code) => {
  const cause = new Error('underneath');
  const Kind = new Map(Object.entries(library)).get(name) as typeof library.TimeoutError;
  const error = new Kind('it failed', { path: '/a', cause });
  expect(error).toBeInstanceOf(CoordinationError);
  expect(error).toMatchObject({ name, code, path: '/a', cause, message: '/a: it failed' });
});

test("TimeUnit has Java's members, each with its length", () => {
  const names = ['NANOSECONDS', 'MICROSECONDS', 'MILLISECONDS', 'SECONDS', 'MINUTES', 'HOURS', 'DAYS'];
  expect(names.map((name) => TimeUnit[name].toNanos(1))).toEqual([1, 1e3, 1e6, 1e9, 60e9, 3600e9, 86_400e9]);
});
