/**
 * Spares a client that is a queue's only writer, for a turn or for good, the survey before each claim.
 *
 * The survey looks for returned items. But whatever adds to `taken` also writes the state. So once that folder has been
 * seen empty, it holds only our own claims for as long as each state is one that we made from the last, which the
 * compare-and-set vouches for. Until we give one of those back, nothing has been returned.
 */
import type { Ends } from '../../format/queue.js';

export interface Calm {
  isOver: boolean;
}

/** By identity: a state that is read afresh is in no calm. */
const calms = new WeakMap<Ends, Calm>();

/** `taken` was empty after this state was read. */
export function beginCalm(state: Ends): void {
  if (!calms.has(state)) calms.set(state, { isOver: false });
}

export function calmOf(state: Ends): Calm | undefined {
  const calm = calms.get(state);
  return calm?.isOver ? undefined : calm;
}

/** For a step that returns no item. Gives `after`. */
export function keepCalm(before: Ends, after: Ends): Ends {
  const calm = calmOf(before);
  if (calm) calms.set(after, calm);
  return after;
}
