/**
 * Finds a waiter that was not woken. Some later release would wake it after all, so it shows only as a stretch in
 * which nothing happens although every waiter would fit. That takes a network with known delays to judge.
 */
import { groupBy, only, operationsOf, type Claim, type Entry, type Violation } from './history.js';

export interface Promptness {
  /** With no faults, a waiter that fits is granted within this time. */
  readonly withinMs: number;
  /** How long a fault's effects may last. */
  readonly settleMs: number;
}

function fits(wanted: Claim, held: readonly Claim[], size: number): boolean {
  if (wanted.mode !== 'permits')
    return held.every(({ mode }) => mode === 'shared' && wanted.mode === 'shared');
  return held.reduce((sum, { permits }) => sum + permits!, wanted.permits!) <= size;
}

export function* checkStalls(
  history: readonly Entry[],
  { withinMs, settleMs }: Promptness,
): Iterable<Violation> {
  for (const [path, operations] of groupBy(operationsOf(history), (operation) => operation.path)) {
    const calls = new Set(operations.map(({ call }) => call));
    const smallestSize = Math.min(...only(operations, 'resize').map(({ size }) => size));
    const [waiting, held] = [new Map<string, Claim>(), new Map<string, Claim>()];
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
      if (entry.kind === 'fault') quietFromMs = entry.atMs + settleMs;
      const isHere = 'call' in entry ? calls.has(entry.call) : 'hold' in entry && held.has(entry.hold);
      if (!isHere || entry.kind === 'valid') continue;
      quietFromMs = Math.max(quietFromMs, entry.atMs);
      if (entry.kind === 'call' && entry.op === 'acquire' && entry.wanted)
        waiting.set(entry.call, entry.wanted);
      if (entry.kind === 'granted' || entry.kind === 'return') waiting.delete(entry.call);
      if (entry.kind === 'granted') held.set(entry.hold, entry);
      if (entry.kind === 'kept') held.set(entry.hold, { mode: 'permits', permits: entry.permits });
      if (entry.kind === 'ended') held.delete(entry.hold);
    }
  }
}
