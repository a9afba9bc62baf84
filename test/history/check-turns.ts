/** Whose turn it is at one lock, election or leased semaphore. */
import { fits, only, succeeded, wasRefused } from './history.js';
import type { Claim, Operation, Placed, Steadiness, Violation } from './history.js';
import { Sizes } from './sizes.js';
import { permitsAt, type Tenancy } from './tenancies.js';

export interface LineEvidence {
  readonly granted: readonly Tenancy[];
  /** Those of `granted` that exclude others. */
  readonly holds: readonly Tenancy[];
  readonly queued: readonly Placed<'queued'>[];
  readonly deletions: readonly Placed<'deleted'>[];
  readonly isSteady: Steadiness;
}

/**
 * A fair caller leaves room for all fair callers that were seen in line before it began. Those that could hold
 * beside it may hear of their grants later. One whose link was down, or whose node was deleted, may have queued again.
 */
export function* checkFairness(
  operations: readonly Operation[],
  { granted, holds, queued, deletions, isSteady }: LineEvidence,
): Iterable<Violation> {
  const firstGrants = new Map(granted.toReversed().map((tenancy) => [tenancy.call, tenancy]));
  const firstSeen = new Map(queued.toReversed().map(({ call, place }) => [call, place]));
  const callers = only(operations, 'acquire').flatMap((caller) => {
    const grant = firstGrants.get(caller.call);
    return caller.isFair && grant ? [{ ...caller, grant, seen: firstSeen.get(caller.call) ?? Infinity }] : [];
  });
  const keptTheirPlace = callers.filter(
    ({ call, who, start, grant }) =>
      isSteady({ who, start, end: grant.start }) && !deletions.some(({ of }) => of === call),
  );
  const size = new Sizes(operations).largest();
  for (const { call, start, grant } of callers) {
    const passed = keptTheirPlace.filter((other) => other.seen < start && other.grant.start > grant.start);
    if (passed.length === 0 || !holds.some(({ hold }) => hold === grant.hold)) continue;
    const held = holds
      .filter((other) => other.start < grant.start && other.validUntil > grant.start)
      .map((other): Claim => ({ mode: other.mode, permits: permitsAt(other, grant.start) }));
    if (!fits(grant, [...held, ...passed.map((other) => other.grant)], size))
      yield {
        check: 'fairness',
        message: `${call} was granted before ${passed.map((other) => other.call).join(', ')}`,
      };
  }
}

/**
 * Where all callers only try, one is refused only for those that win. A try that failed, or whose link was down,
 * may have won unawares, and may leave its node behind.
 */
export function* checkTries(operations: readonly Operation[], isSteady: Steadiness): Iterable<Violation> {
  const tries = only(operations, 'acquire');
  if (!tries.every(({ isTry }) => isTry)) return;
  const size = new Sizes(operations).smallest();
  for (const refused of tries.filter((each) => wasRefused(each) && isSteady(each))) {
    const mayHaveHeld = (other: Operation) =>
      !isSteady(other) || (succeeded(other) ? other.end > refused.start : !wasRefused(other));
    const rivals = tries.filter((other) => other.start < refused.end && mayHaveHeld(other));
    if (
      fits(
        refused.wanted!,
        rivals.map(({ wanted }) => wanted!),
        size,
      )
    )
      yield { check: 'tries', message: `${refused.call} was refused, although there was room` };
  }
}
