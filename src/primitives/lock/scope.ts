/** The life of one `withLock` call among those that enclose it and those beside it. */
import type { Gate } from '../../core/gate.js';
import { Context, type Scope } from '../../synchronizer/hold/context.js';
import { thenRelease, type Hold } from '../../synchronizer/hold/hold.js';
import { Tenure, type Turn } from './tenure.js';

/**
 * Opens a scope for the caller, or gives the gate to sleep on while a sibling has the turn. The caller then
 * asks again: if its owner has ended or begun a condition wait meanwhile, it has become a stranger.
 */
export function openScope(key: string): Scope | Gate {
  const owner = Context.current().ownerOf(key);
  const isStranger = !owner || owner.tenure.isEmpty || owner.tenure.endConditionWait;
  const tenure = isStranger ? new Tenure() : owner.tenure;
  // Scopes inside a read hold have nothing to exclude.
  const outerTurn = tenure.possession('exclusive') && owner!.turn;
  if (outerTurn?.taken) return tenure.changed;
  if (outerTurn) outerTurn.taken = true;
  tenure.scopes++;
  return { key, tenure, turn: isStranger ? tenure.turn : { taken: false }, outerTurn, live: true };
}

export function runScope<T>(scope: Scope, hold: Hold, fn: (hold: Hold) => T | PromiseLike<T>): Promise<T> {
  return thenRelease(
    () => Context.current().runIn(scope, () => fn(hold)),
    () => {
      const released = hold.release();
      closeScope(scope);
      return released;
    },
  );
}

export function closeScope(scope: Scope): void {
  scope.live = false;
  if (--scope.tenure.scopes === 0) rehome(scope);
  if (scope.outerTurn) void passWhenFree(scope, scope.outerTurn);
}

/** What `lock()` took inside a scope outlives it, as in a thread: it falls to the Task, or else to its object. */
function rehome({ key, tenure }: Scope): void {
  if (tenure.isEmpty || tenure.onSettled) return;
  const { task } = Context.current();
  if (task && !task.tenures.has(key)) task.lodge(key, tenure);
  else for (const count of [...tenure.counts.exclusive, ...tenure.counts.shared]) count.home.add(count);
}

/** A scope's siblings wait for whatever is still running inside it, too. */
async function passWhenFree({ tenure, turn }: Scope, outer: Turn): Promise<void> {
  while (turn.taken) await tenure.changed.opened();
  outer.taken = false;
  tenure.changed.open();
}
