import { Task, type Client } from 'zookeeper-concurrent';
import type { PlannedStep } from './plan.js';
import type { Outcome } from './scenario.js';
import type { Subject } from './subjects.js';
import { Interruption } from './translation.js';

/** A call whose outcome has not been collected yet. */
export interface Call {
  readonly op: string;
  /** Stands in for the thread's interrupt flag. */
  readonly interruption: AbortController;
  readonly settled: Promise<void>;
  outcome?: Outcome;
}

/** What a thread is in the recording: one Task, making one call at a time. */
export class Actor {
  call: Call | undefined;
  /** That of its last call: its own, or a stand-in's. */
  task: Task;
  readonly #own: Task;

  constructor(
    name: string,
    readonly client: Client,
    readonly subject: Subject,
  ) {
    this.task = this.#own = new Task(name);
  }

  start({ op, args = [], preInterrupted, byStandIn }: PlannedStep): void {
    const interruption = new AbortController();
    const { signal } = interruption;
    if (preInterrupted) interruption.abort(new Interruption());
    if (!Object.hasOwn(this.subject.ops, op)) throw new Error(`unknown op ${op}`);
    this.task = byStandIn ? new Task(this.#own.name) : this.#own;
    const settled = this.task
      .run(() => this.subject.ops[op]!(args, { signal }))
      .then(
        (value): Outcome => ({ returned: value ?? null }),
        (error: Error): Outcome => ({ threw: error.constructor.name }),
      )
      .then((outcome) => void (call.outcome = outcome));
    const call: Call = { op, interruption, settled };
    this.call = call;
  }

  interrupt(): void {
    this.call!.interruption.abort(new Interruption());
  }
}
