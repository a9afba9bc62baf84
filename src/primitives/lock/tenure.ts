import { Gate } from '../../core/gate.js';
import type { Hold } from '../../synchronizer/hold/hold.js';
import type { LooseHolds } from '../../synchronizer/hold/loose-holds.js';
import type { Possession } from './possession.js';

export type Side = 'exclusive' | 'shared';

/** One count of a hold: what one `lock()` or one `withLock` added. */
export interface Count {
  readonly tenure: Tenure;
  readonly side: Side;
  readonly grant: Possession;
  readonly hold: Hold;
  /** A scope's own count, which `unlock()` cannot remove. */
  readonly scoped: boolean;
  /** Where it is kept while it has no owner: with the object that it was taken through. */
  readonly home: LooseHolds<Count>;
}

/** Lets sibling scopes run one at a time. They sleep on their tenure's `changed`. */
export interface Turn {
  taken: boolean;
}

/** All that one logical thread has of one lock. A Task and the scopes nested in it share one. */
export class Tenure {
  /** Oldest first. The counts of one side share one possession. */
  readonly counts: Record<Side, Count[]> = { exclusive: [], shared: [] };
  readonly turn: Turn = { taken: false };
  /** It is waiting: for a grant, or on a condition. */
  pending = false;
  /** Set during a condition wait, to end that wait if the last count goes meanwhile. */
  endConditionWait: (() => void) | undefined;
  /** How many scopes are running in it. */
  scopes = 0;
  /** Called whenever it may have become empty, to remove it from its Task. */
  onSettled: (() => void) | undefined;

  #changed: Gate | undefined;

  /** Opened when a turn is passed, or a condition wait begins. */
  get changed(): Gate {
    return (this.#changed ??= new Gate());
  }

  get isEmpty(): boolean {
    return this.counts.exclusive.length + this.counts.shared.length === 0;
  }

  possession(side: Side): Possession | undefined {
    return this.counts[side][0]?.grant;
  }
}
