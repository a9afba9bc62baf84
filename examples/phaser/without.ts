// Arrivals are counted, but nobody waits, so roll calls miss people. They should find 4, 4, 3, 3 and 1.
import { AtomicReference, type Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export abstract class Phaser {
  readonly #count: AtomicReference<{ phase: number; parties: number; unarrived: number }>;

  constructor(zk: Client, path: string, parties: number) {
    this.#count = new AtomicReference(zk, path, { phase: 0, parties, unarrived: parties });
  }

  protected abstract onAdvance(phase: number, parties: number): Promise<boolean>;

  register = () =>
    this.#count.updateAndGet((was) => ({ ...was, parties: was.parties + 1, unarrived: was.unarrived + 1 }));
  arriveAndAwaitAdvance = () => this.#arrive(0);
  arriveAndDeregister = () => this.#arrive(1);
  isTerminated = async () => (await this.#count.get()).parties === 0;

  async #arrive(leaving: number): Promise<void> {
    const was = await this.#count.getAndUpdate(({ phase, parties, unarrived }) =>
      unarrived > 1
        ? { phase, parties: parties - leaving, unarrived: unarrived - 1 }
        : { phase: phase + 1, parties: parties - leaving, unarrived: parties - leaving },
    );
    if (was.unarrived === 1) await this.onAdvance(was.phase, was.parties - leaving);
  }
}
