import { checkFunction, checkName } from '../../core/arguments.js';
import { Scope } from './context.js';

/**
 * An owner of locks: what a thread is in Java. Code that a Task awaits may re-enter the locks that the Task holds.
 * What it only starts, such as a timer or a request handler, waits for them as another thread would.
 *
 * Branches of a `Promise.all` that call `lock()` take turns, and so do overlapping runs. Branches of a
 * `Promise.race` cannot always be told apart: give each its own Task, or use `withLock`.
 */
export class Task {
  /** A label for people. */
  readonly name: string | undefined;
  #runs = 0;

  constructor(name?: string) {
    this.name = name === undefined ? undefined : checkName('name', name);
  }

  /** Runs `fn` as a new owner, which inherits nothing from its caller. */
  static run<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    return new Task().run(fn);
  }

  /**
   * The Task in which a scope began, while one of its runs is pending.
   * @internal
   */
  static of(scope: Scope | undefined): Task | undefined {
    const task = scope?.taskRun?.owner as Task | undefined;
    return task && task.#runs > 0 ? task : undefined;
  }

  /** Runs `fn` as this owner. The Task owns only while a `run` is pending, and keeps its holds between them. */
  async run<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    checkFunction('fn', fn);
    const scope = new Scope(this);
    this.#runs++;
    try {
      return await scope.run(() => fn(), undefined);
    } finally {
      scope.end();
      this.#runs--;
    }
  }
}
