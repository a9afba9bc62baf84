import { checkFunction, checkName } from '../../core/arguments.js';
import { ownerContext } from '../../core/context.js';
import { Context, TaskState } from './context.js';

/**
 * An owner of locks: what a thread is in Java. Code that runs in a Task, and all that it awaits or starts,
 * may re-enter the locks that the Task holds.
 *
 * Concurrent branches of one Task that call `lock()` count as one thread, and do not exclude each other.
 * Give each branch its own Task, or use `withLock`.
 */
export class Task {
  /** A label for people. */
  readonly name: string | undefined;
  readonly #state = new TaskState();

  constructor(name?: string) {
    this.name = name === undefined ? undefined : checkName('name', name);
  }

  /** Runs `fn` as a new owner, which inherits nothing from its caller. */
  static run<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    return new Task().run(fn);
  }

  /** Runs `fn` as this owner. The Task owns only while a `run` is pending, and keeps its holds between them. */
  async run<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    checkFunction('fn', fn);
    this.#state.runs++;
    try {
      return await ownerContext.run(new Context(this.#state), fn);
    } finally {
      this.#state.runs--;
    }
  }
}
