/** Looking at a line from outside the library. */
import type { Client } from 'zookeeper-concurrent';
import { until } from '../support/world.js';

/** The names of the contenders under `path`. */
export async function contendersAt(observer: Client, path: string): Promise<string[]> {
  const names = await observer.getChildren(path).catch((error: unknown) => {
    if ((error as { code?: string }).code === 'NO_NODE') return [];
    throw error;
  });
  return names.filter((name) => name.startsWith('_c_'));
}

export function untilInLine(observer: Client, path: string, length: number): Promise<void> {
  return until(async () => (await contendersAt(observer, path)).length === length);
}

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
