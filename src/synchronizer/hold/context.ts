/** The async context: the scopes in which the running code was started. Whether they await it is for a trace to say. */
import type { Body, Context } from '../../client/drain.js';
import { ownerContext } from '../../core/context.js';
import { runMarked } from './trace.js';

/** A function that runs under a hold, or one run of a Task. What it starts inherits it, for as long as it runs. */
export class Scope implements Context {
  /** What is held, of which client. A Task's run has no key. */
  readonly key: string | undefined;
  /** Whoever has the hold, or the Task. */
  readonly owner: object;
  /** The run of a Task in which it began, which may have ended since. */
  readonly taskRun: Scope | undefined;
  /** The innermost body around it, which a Task inherits too. */
  body: Body | undefined;
  #outer: Scope | undefined;
  #isRunning = true;

  /** With a key it begins inside the current scope. With none it inherits no hold. */
  constructor(owner: object, key?: string) {
    this.key = key;
    this.owner = owner;
    const current = Scope.current();
    this.body = current?.body;
    this.#outer = key === undefined ? undefined : current;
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

  /** The running scopes of a key, or of any, among this one and those around it, innermost first. */
  around(key?: string): Scope[] {
    const found: Scope[] = this.#isRunning && (key ?? this.key) === this.key ? [this] : [];
    for (let scope = this.#outer; scope; scope = scope.#outer)
      if (scope.#isRunning && (key ?? scope.key) === scope.key) found.push(scope);
    return found;
  }

  /** Runs the scope's function, in which it is current and shows in traces. Call `end` when that has settled. */
  run<A, T>(fn: (argument: A) => T | PromiseLike<T>, argument: A): Promise<T> {
    return ownerContext.run(this, runMarked<A, T>, this, fn, argument);
  }

  /** Like `run`, for a scope that nothing re-enters, which need not show in traces. */
  runUnmarked<A, T>(fn: (argument: A) => T | PromiseLike<T>, argument: A): Promise<T> {
    return Promise.resolve(ownerContext.run(this, fn, argument));
  }

  end(): void {
    this.#isRunning = false;
  }
}
