/** The async context: the scopes in which the running code was started. Whether they await it is for a trace to say. */
import { ownerContext } from '../../core/context.js';
import { runMarked } from './trace.js';

/** A function that runs under a hold, or one run of a Task. What it starts inherits it, for as long as it runs. */
export class Scope {
  /** What is held, of which client. A Task's run has no key. */
  readonly key: string | undefined;
  /** Whoever has the hold, or the Task. */
  readonly owner: object;
  /** The run of a Task in which it began, which may have ended since. */
  readonly taskRun: Scope | undefined;
  #outer: Scope | undefined;
  #isRunning = true;

  /** With a key it begins inside the current scope. With none it inherits nothing. */
  constructor(owner: object, key?: string) {
    this.key = key;
    this.owner = owner;
    this.#outer = key === undefined ? undefined : Scope.current();
    this.taskRun = key === undefined ? this : this.#outer?.taskRun;
    Scope.#dropEnded(this);
  }

  /** The scope that the running code inherited. It may have ended. */
  static current(): Scope | undefined {
    return ownerContext.getStore() as Scope | undefined;
  }

  /** So that a chain of timers that each take a hold does not grow. */
  static #dropEnded(innermost: Scope): void {
    for (let scope: Scope | undefined = innermost; scope; scope = scope.#outer)
      while (scope.#outer && !scope.#outer.#isRunning) scope.#outer = scope.#outer.#outer;
  }

  get isRunning(): boolean {
    return this.#isRunning;
  }

  /** The running scopes of a key, among this one and those around it, innermost first. */
  around(key: string): Scope[] {
    const found: Scope[] = this.#isRunning && this.key === key ? [this] : [];
    for (let scope = this.#outer; scope; scope = scope.#outer)
      if (scope.#isRunning && scope.key === key) found.push(scope);
    return found;
  }

  /** Runs the scope's function, in which it is current and shows in traces. Call `end` when that has settled. */
  run<A, T>(fn: (argument: A) => T | PromiseLike<T>, argument: A): Promise<T> {
    return ownerContext.run(this, runMarked<A, T>, this, fn, argument);
  }

  end(): void {
    this.#isRunning = false;
  }
}
