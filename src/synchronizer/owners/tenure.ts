import type { Wait } from '../../client/wait.js';
import { Gate } from '../../core/gate.js';
import type { Hold } from './hold.js';
import type { Possession } from './possession.js';

export type Side = 'exclusive' | 'shared';

/** One count of a hold: what one `lock()` or one `withLock` added. */
export interface Count {
  readonly tenure: Tenure;
  readonly side: Side;
  readonly possession: Possession;
  readonly hold: Hold;
  /** A scope's own count, which `unlock()` cannot remove. */
  readonly scoped: boolean;
}

/** Lets sibling scopes run one at a time, in the order they came. */
export class Turn {
  #taken = false;
  #passed: Gate | undefined;

  get isTaken(): boolean {
    return this.#taken;
  }

  /** Resolves at the next `pass()`. The turn may have been taken again by the time the caller runs. */
  passed(wait?: Wait): Promise<void> {
    return (this.#passed ??= new Gate()).opened(wait);
  }

  take(): void {
    this.#taken = true;
  }

  pass(): void {
    this.#taken = false;
    this.#passed?.open();
  }
}

/** All that one logical thread has of one lock. A Task and the scopes nested in it share one. */
export class Tenure {
  /** Oldest first. The counts of one side share one possession. */
  readonly counts: Record<Side, Count[]> = { exclusive: [], shared: [] };
  readonly turn = new Turn();
  /** It is waiting: for a grant, or on a condition. */
  pending = false;
  /** How many scopes are running in it. */
  scopes = 0;
  /** Called whenever it may have become empty, to remove it from its Task. */
  onSettled: (() => void) | undefined;

  get isEmpty(): boolean {
    return this.counts.exclusive.length + this.counts.shared.length === 0;
  }

  possession(side: Side): Possession | undefined {
    return this.counts[side][0]?.possession;
  }
}
