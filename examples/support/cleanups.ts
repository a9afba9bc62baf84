import { constants } from 'node:os';

/** Steps that run once, last first: on disposal, or on Ctrl-C, which would skip an `await using`. */
export class Cleanups implements AsyncDisposable {
  readonly #steps: (() => Promise<unknown>)[] = [];
  #done: Promise<void> | undefined;

  constructor() {
    for (const signal of ['SIGINT', 'SIGTERM'] as const) {
      process.on(signal, () => {
        void this[Symbol.asyncDispose]().finally(() => process.exit(128 + constants.signals[signal]));
      });
    }
  }

  defer(step: () => Promise<unknown>): void {
    this.#steps.push(step);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return (this.#done ??= this.#run());
  }

  async #run(): Promise<void> {
    for (let step; (step = this.#steps.pop());) await step();
  }
}
