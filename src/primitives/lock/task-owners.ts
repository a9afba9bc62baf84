import type { Undo } from '../../core/undo.js';
import type { Task } from '../../synchronizer/hold/task.js';
import type { Owner } from './owner.js';

const byTask = new WeakMap<Task, TaskOwners>();

/** What a Task has taken with `lock()`, by lock. Branches that wait on a condition give it several owners of one. */
export class TaskOwners {
  readonly #byKey = new Map<string, Set<Owner>>();
  readonly #listeners = new Set<(key: string) => void>();

  static of(task: Task): TaskOwners {
    let owners = byTask.get(task);
    if (!owners) byTask.set(task, (owners = new TaskOwners()));
    return owners;
  }

  get(key: string): Iterable<Owner> {
    return this.#byKey.get(key) ?? [];
  }

  all(): { key: string; owner: Owner }[] {
    return [...this.#byKey].flatMap(([key, owners]) => [...owners].map((owner) => ({ key, owner })));
  }

  /** Keeps an owner for as long as it has a hold. */
  add(key: string, owner: Owner): void {
    const owners = this.#byKey.get(key) ?? new Set();
    if (owners.has(owner)) return;
    this.#byKey.set(key, owners.add(owner));
    const review = (): void => {
      if (owner.holds.length > 0) owner.changed.onCancel(review);
      else if (owners.delete(owner) && owners.size === 0) this.#byKey.delete(key);
    };
    review();
    for (const listener of this.#listeners) listener(key);
  }

  onAdd(key: string, callback: () => void): Undo {
    const listener = (added: string): void => {
      if (added === key) callback();
    };
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}
