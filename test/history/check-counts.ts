/** The checks of one counter (a latch, an atomic, ownerless permits) and of one barrier. */
import { groupBy, mayHaveHappened, only, runningTotal, succeeded } from './history.js';
import type { Entry, Operation, Violation } from './history.js';

/** How far the changes in one direction must, and may, have moved a counter before a place. */
function movement(adds: readonly Operation<'add'>[], sign: 1 | -1) {
  const moves = adds.filter((add) => mayHaveHappened(add) && Math.sign(add.amount) === sign);
  const changes = [...groupBy(moves, ({ key, call }) => key ?? call).values()];
  const totalAt = (placeOf: (add: Operation<'add'>) => number) =>
    runningTotal(
      changes.map((attempts) => [
        attempts.reduce((first, add) => Math.min(first, placeOf(add)), Infinity),
        Math.abs(attempts[0]!.amount),
      ]),
    );
  return { must: totalAt((add) => (succeeded(add) ? add.end : Infinity)), may: totalAt((add) => add.start) };
}

export function* checkCounter(operations: readonly Operation[]): Iterable<Violation> {
  const adds = only(operations, 'add');
  const [up, down] = [movement(adds, 1), movement(adds, -1)];
  const wrong = (message: string) => ({ check: 'counts', message });
  const givenTo = new Map<unknown, string>();
  for (const operation of operations.filter(succeeded)) {
    const { call, start, end, output } = operation;
    const own = operation.op === 'add' ? operation.amount : 0;
    const lowest = up.must(start) - down.may(end) + Math.max(own, 0);
    const highest = up.may(end) - down.must(start);
    if (operation.op === 'reach' && highest < operation.value)
      yield wrong(`${call} passed at a count of at most ${highest}, not ${operation.value}`);
    if (own < 0 && down.must(end + 1) > up.may(end)) yield wrong(`${call} took more than had been added`);
    if ((operation.op !== 'read' && operation.op !== 'add') || typeof output !== 'number') continue;
    if (output < lowest || output > highest)
      yield wrong(`${call} saw ${output}, not ${lowest} to ${highest}`);
    if (operation.op !== 'add') continue;
    if (givenTo.has(output)) yield wrong(`${call} and ${givenTo.get(output)} both made it ${output}`);
    givenTo.set(output, call);
  }
}

/**
 * A generation that trips gives each index once. So a party that saw another outcome than its fellows shows as
 * an index given more often than the barrier tripped, or less often than the unsettled arrivals can explain.
 */
export function* checkBarrier(
  operations: readonly Operation[],
  actions: readonly Entry[],
): Iterable<Violation> {
  const wrong = (message: string) => ({ check: 'barrier', message });
  const arrivals = only(operations, 'arrive').filter(mayHaveHappened);
  const arrivedBefore = runningTotal(arrivals.map(({ start }) => [start, 1]));
  const runs = groupBy(actions, (entry) => (entry.kind === 'action' ? entry.call : ''));
  const passes = arrivals.filter(succeeded).sort((a, b) => a.end - b.end);
  const given = new Map<unknown, number>();
  for (const { call, output: index, end, parties, hasAction } of passes) {
    const generation = (given.get(index) ?? 0) + 1;
    given.set(index, generation);
    if (arrivedBefore(end) < generation * parties) yield wrong(`${call} passed before all had arrived`);
    const ran = runs.get(call)?.length ?? 0;
    if (ran !== Number(hasAction && index === 0))
      yield wrong(`${call}, with index ${String(index)}, ran the action ${ran} times`);
  }
  for (const { output, parties } of only(operations, 'countTrips').filter(succeeded)) {
    const trips = output as number;
    const counts = Array.from({ length: parties }, (_, index) => given.get(index) ?? 0);
    const unsettled = arrivals.length - passes.length;
    const missing = counts.reduce((sum, count) => sum + trips - count, 0);
    if (counts.some((count) => count > trips) || missing > unsettled || passes.length > trips * parties)
      yield wrong(`${trips} trips gave the indexes ${counts.join(', ')} times, with ${unsettled} unsettled`);
  }
}
