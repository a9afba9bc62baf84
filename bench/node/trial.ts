import assert from 'node:assert/strict';
import type { Job, Span, Timing } from '../protocol.js';
import { percentile, times } from '../statistics.js';

/** One run of a workload. A shape adds its tasks and checks, which are then run and timed. */
export class Trial {
  readonly job: Job;
  readonly spans: Span[] = [];
  readonly #tasks: (() => Promise<unknown>)[] = [];
  readonly #checks: (() => unknown)[] = [];
  readonly #closers: (() => unknown)[] = [];
  readonly #waitsMs: number[] = [];
  #deadlineMs = 0;
  #mostOps = Infinity;

  constructor(job: Job) {
    this.job = job;
  }

  get ops(): number {
    return this.#waitsMs.length;
  }

  get isTimeUp(): boolean {
    return this.ops >= this.#mostOps || performance.now() >= this.#deadlineMs;
  }

  /** Opens the job's clients, which `finish` closes. */
  async open<C>(connect: (address: string) => Promise<C>, close: (client: C) => unknown): Promise<C[]> {
    const { addresses } = this.job;
    const clients = await Promise.all(
      times(this.job.clients, (i) => connect(addresses[i % addresses.length]!)),
    );
    this.#closers.push(...clients.map((client) => () => close(client)));
    return clients;
  }

  /** Uses each object once before the timing starts, unless that first use is what is to be measured. */
  async attach<T>(objects: readonly T[], use: (object: T) => Promise<unknown>): Promise<void> {
    if (!this.job.young) await Promise.all(objects.map(use));
  }

  once(task: () => Promise<unknown>): void {
    this.#tasks.push(task);
  }

  /** Adds a task that repeats `step` until the time is up. */
  loop(step: () => Promise<unknown>): void {
    this.once(async () => {
      do await step();
      while (!this.isTimeUp);
    });
  }

  /** Adds the job's number of looping tasks for each client's object. */
  loopEach<T>(objects: readonly T[], step: (object: T) => Promise<unknown>): void {
    for (const object of objects) times(this.job.tasks, () => this.loop(() => step(object)));
  }

  check(check: () => unknown): void {
    this.#checks.push(check);
  }

  /** Counts one operation, whose wait ends now. */
  record(startMs: number): void {
    this.#waitsMs.push(performance.now() - startMs);
  }

  async timed<T>(operation: () => Promise<T>): Promise<T> {
    const startMs = performance.now();
    const result = await operation();
    this.record(startMs);
    return result;
  }

  /** Gives how many seconds the tasks took. */
  async run(seconds: number, mostOps: number): Promise<number> {
    this.#mostOps = mostOps;
    const startMs = performance.now();
    this.#deadlineMs = startMs + seconds * 1000;
    await Promise.all(this.#tasks.map((task) => task()));
    return (performance.now() - startMs) / 1000;
  }

  timing(seconds: number): Timing {
    const at = (share: number): number => percentile(this.#waitsMs, share);
    return { ops: this.ops, seconds, p50Ms: at(0.5), p99Ms: at(0.99), maxMs: at(1), spans: this.spans };
  }

  async finish(): Promise<void> {
    assert.ok(this.ops > 0, 'no operation was completed');
    for (const check of this.#checks) await check();
    await Promise.all(this.#closers.map((close) => close()));
  }
}
