/**
 * Finds a waiter that was not woken. Some later release would wake it after all, so it shows only as a stretch in
 * which nothing happens although every waiter would fit. That takes a network with known delays to judge.
 */
import { fits, groupBy, operationsOf, type Claim, type Entry, type Violation } from './history.js';
import { Sizes } from './sizes.js';

export interface Promptness {
  /** With no faults, a waiter that fits is granted within this time. */
  readonly withinMs: number;
  /** How long a fault's effects may last. */
  readonly settleMs: number;
}

type Owned = Claim & { who: string };

export function* checkStalls(
  history: readonly Entry[],
  { withinMs, settleMs }: Promptness,
): Iterable<Violation> {
  for (const [path, operations] of groupBy(operationsOf(history), (operation) => operation.path)) {
    const calls = new Set(operations.map(({ call }) => call));
    const smallestSize = new Sizes(operations).smallest();
    const [waiting, held] = [new Map<string, Owned>(), new Map<string, Owned>()];
    let quietFromMs = 0;
    for (const entry of history) {
      const isStalled = entry.atMs - quietFromMs > withinMs && waiting.size > 0;
      if (
        isStalled &&
        [...waiting.values()].every((wanted) => fits(wanted, [...held.values()], smallestSize))
      ) {
        yield {
          check: 'wake-ups',
          message: `${path}: ${[...waiting.keys()].join(', ')} fit, but still waited at ${entry.atMs}`,
        };
        break;
      }
      if (entry.kind === 'fault' || (entry.kind === 'deleted' && entry.node.startsWith(`${path}/`)))
        quietFromMs = entry.atMs + settleMs;
      if (entry.kind === 'killed')
        for (const claims of [waiting, held])
          for (const [id, { who }] of claims) if (who === entry.who) claims.delete(id);
      const isHere = 'call' in entry ? calls.has(entry.call) : 'hold' in entry && held.has(entry.hold);
      if (!isHere || entry.kind === 'valid') continue;
      quietFromMs = Math.max(quietFromMs, entry.atMs);
      if (entry.kind === 'call' && entry.op === 'acquire' && entry.wanted)
        waiting.set(entry.call, { ...entry.wanted, who: entry.who });
      if (entry.kind === 'granted' || entry.kind === 'return') waiting.delete(entry.call);
      if (entry.kind === 'granted') held.set(entry.hold, entry);
      if (entry.kind === 'kept')
        held.set(entry.hold, { mode: 'permits', permits: entry.permits, who: entry.who });
      if (entry.kind === 'ended') held.delete(entry.hold);
    }
  }
}
