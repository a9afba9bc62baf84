// A variable is left: nobody waits for it, and the last write wins. Acme should ask 120, and a late quote not count.
import { AtomicReference, ExecutionError, TimeoutError, type Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class CompletableFuture<T> {
  readonly #result: AtomicReference<{ value?: T; failure?: string } | null>;

  constructor(zk: Client, path: string) {
    this.#result = new AtomicReference(zk, path);
  }

  complete = (value: T) => this.#result.set({ value }).then(() => true);
  completeExceptionally = (error: Error) => this.#result.set({ failure: error.message }).then(() => true);
  cancel = () => this.completeExceptionally(new Error('cancelled'));

  async get(timeout?: number): Promise<T | null> {
    const result = await this.#result.get();
    if (!result && timeout !== undefined) throw new TimeoutError('no result');
    if (result?.failure) throw new ExecutionError('failed', { cause: new Error(result.failure) });
    return result?.value ?? null;
  }
}
