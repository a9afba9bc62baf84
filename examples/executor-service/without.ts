// A list of jobs is left, and nothing marks one as taken, so both clerks do it. Three letters should be read.
import { setTimeout as sleep } from 'node:timers/promises';
import { AtomicReference, CompletableFuture, type Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class ExecutorService<In, Out> {
  readonly #jobs: AtomicReference<In[]>;
  readonly #result: (index: number) => CompletableFuture<Out>;

  constructor(zk: Client, path: string) {
    this.#jobs = new AtomicReference<In[]>(zk, `${path}/jobs`, []);
    this.#result = (index) => new CompletableFuture(zk, `${path}/result-${index}`);
  }

  async submit(input: In): Promise<CompletableFuture<Out>> {
    return this.#result((await this.#jobs.getAndUpdate((jobs) => [...jobs, input])).length);
  }

  async work(fn: (input: In) => Promise<Out>, { signal }: { signal: AbortSignal }): Promise<void> {
    for (; !signal.aborted; await sleep(10)) {
      for (const [index, input] of (await this.#jobs.get()).entries()) {
        const result = this.#result(index);
        if (await result.isDone()) continue;
        await fn(input).then(
          (value) => result.complete(value),
          (error) => result.completeExceptionally(error),
        );
      }
    }
  }
}
