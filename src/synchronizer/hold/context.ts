/** Who is calling: the Task and the `withLock` scopes that enclose the current async call chain. */
import { ownerContext } from '../../core/context.js';
import type { Tenure, Turn } from '../../primitives/lock/tenure.js';

/** Someone on whose behalf a lock is held. */
export interface Owner {
  readonly tenure: Tenure;
  /** Taken by each scope nested directly in this owner. */
  readonly turn: Turn;
}

export interface Scope extends Owner {
  /** Which lock, of which client. */
  readonly key: string;
  /** The enclosing owner's turn, if this scope has taken it. */
  readonly outerTurn: Turn | undefined;
  live: boolean;
}

export class TaskState {
  runs = 0;
  /** What the Task holds, or is asking for, by lock. */
  readonly tenures = new Map<string, Tenure>();

  /** Keeps a tenure for as long as it holds or waits. */
  lodge(key: string, tenure: Tenure): Tenure {
    this.tenures.set(key, tenure);
    tenure.onSettled = () => {
      if (!tenure.isEmpty || tenure.pending) return;
      this.tenures.delete(key);
      tenure.onSettled = undefined;
    };
    return tenure;
  }
}

export class Context {
  readonly #task: TaskState | undefined;
  /** Outermost first. */
  readonly #scopes: readonly Scope[];

  constructor(task?: TaskState, scopes: readonly Scope[] = []) {
    this.#task = task;
    this.#scopes = scopes;
  }

  static current(): Context {
    return (ownerContext.getStore() as Context | undefined) ?? NOBODY;
  }

  get task(): TaskState | undefined {
    return this.#task?.runs ? this.#task : undefined;
  }

  /** The nearest live scope of the lock, else the Task if it has anything to do with the lock. */
  ownerOf(key: string): Owner | undefined {
    const scope = this.#scopes.findLast((each) => each.live && each.key === key);
    if (scope) return scope;
    const tenure = this.task?.tenures.get(key);
    return tenure && { tenure, turn: tenure.turn };
  }

  /** Ended scopes are dropped here, so that a chain of timers that each take a lock does not grow. */
  runIn<T>(scope: Scope, fn: () => T): T {
    return ownerContext.run(
      new Context(this.#task, [...this.#scopes.filter((each) => each.live), scope]),
      fn,
    );
  }
}

const NOBODY = new Context();
