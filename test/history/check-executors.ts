/** Jobs and ticks. Each has a path of its own, and its claims or runs are holds, whose overlaps check-holds.ts finds. */
import { only, succeeded, type Operation, type Violation } from './history.js';
import type { Tenancy } from './tenancies.js';

export const JOBS = '/jobs';
export const SCHEDULES = '/schedules';
/** Stands for the result of a job that has failed for good. */
export const FAILED = 'failed';

const named = (calls: readonly Operation[], what: string) =>
  only(calls, 'other').filter((each) => each.what === what);

/** The calls whose holds were valid, in the order of their grants. */
function validAmong(calls: readonly Operation[], holds: readonly Tenancy[]): Operation<'acquire'>[] {
  const byId = new Map(only(calls, 'acquire').map((each) => [each.call, each]));
  return holds.map(({ call }) => byId.get(call)!);
}

/** A job that was stored ends with one result, which a valid claim gave, and is not claimed again. */
export function* checkJob(calls: readonly Operation[], holds: readonly Tenancy[]): Iterable<Violation> {
  const [submission] = named(calls, 'submit');
  if (!submission) return;
  const violation = (message: string) => ({ check: 'jobs', message });
  const claims = validAmong(calls, holds);
  const answers = named(calls, 'result').filter((each) => succeeded(each) && each.output !== undefined);
  const results = [...new Set(answers.map(({ output }) => output))];
  if (results.length > 1) yield violation(`it ended as ${results.join(' and as ')}`);
  if (results.length === 0 && (succeeded(submission) || claims.length > 0))
    yield violation('it has no result');
  if (results.length > 0 && submission.outcome === 'failed')
    yield violation('it was stored by a call that failed');
  if (results.some((result) => result !== FAILED && result !== claims.at(-1)?.about))
    yield violation('its result is not that of its last valid claim');
  if (claims.some(({ start }) => answers.some(({ end }) => end < start)))
    yield violation('it ran after it had ended');
}

/** Ticks never go back, and none runs once it has been seen to have finished. */
export function* checkTicks(calls: readonly Operation[], holds: readonly Tenancy[]): Iterable<Violation> {
  if (named(calls, 'schedule').length === 0) return;
  const runs = validAmong(calls, holds);
  const looks = named(calls, 'look').filter(succeeded);
  for (const [i, { call, about: tick, start }] of runs.entries()) {
    const isOver = looks.some(({ end, output }) => end < start && (output as string) > tick!);
    if (isOver || tick! < (runs[i - 1]?.about ?? ''))
      yield { check: 'ticks', message: `${call} ran ${tick}, which had finished or been passed` };
  }
}
