/** What the fault tests need in order to run calls side by side. */
import type { Client } from 'zookeeper-concurrent';

/** A call that is left running. Its failure is reported where `result` is awaited. */
export function started<T>(result: Promise<T>): { result: Promise<T>; settled: boolean } {
  const call = { result, settled: false };
  const settle = () => void (call.settled = true);
  result.then(settle, settle);
  return call;
}

/** Counts how much is in use at once, over bodies that each last a round trip. */
export class Gauge {
  peak = 0;
  #now = 0;

  constructor(private readonly observer: Client) {}

  async use(amount = 1): Promise<void> {
    this.peak = Math.max(this.peak, (this.#now += amount));
    await this.observer.exists('/');
    this.#now -= amount;
  }
}

export function repeat<T>(times: number, make: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: times }, (_, index) => make(index)));
}
