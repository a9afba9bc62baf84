/** Lets callers who want the same read at about the same time share it. Or n of them would fetch n listings of n names. */
import { afterContinuations } from '../core/platform.js';

/** A few at once spare a handful of callers the wait for each other's replies. */
const MAX_UNDER_WAY = 3;

interface Batch<Asker> {
  readonly askers: Asker[];
  readonly result: Promise<unknown>;
  readonly start: () => void;
}

interface Lane<Asker> {
  underWay: number;
  /** Those who asked too late for the reads that are under way. */
  next: Batch<Asker> | undefined;
}

export class SharedReads<Asker> {
  readonly #lanes = new Map<string, Lane<Asker>>();

  /** A lone caller's `read` starts before this returns, so that it travels with the request ahead of it. */
  run<T>(key: string, asker: Asker, read: (askers: readonly Asker[]) => Promise<T>): Promise<T> {
    const lane = this.#lanes.get(key);
    if (!lane) {
      const fresh: Lane<Asker> = { underWay: 0, next: undefined };
      this.#lanes.set(key, fresh);
      return this.#track(key, fresh, read([asker]));
    }
    if (!lane.next) {
      const askers: Asker[] = [];
      let start!: () => void;
      const result = new Promise((resolve) => (start = () => resolve(this.#track(key, lane, read(askers)))));
      lane.next = { askers, result, start };
      void afterContinuations().then(() => this.#startNext(lane));
    }
    lane.next.askers.push(asker);
    return lane.next.result as Promise<T>;
  }

  #startNext(lane: Lane<Asker>): void {
    const { next } = lane;
    if (!next || lane.underWay >= MAX_UNDER_WAY) return;
    lane.next = undefined;
    next.start();
  }

  #track<T>(key: string, lane: Lane<Asker>, reading: Promise<T>): Promise<T> {
    lane.underWay++;
    const done = (): void => {
      lane.underWay--;
      this.#startNext(lane);
      if (lane.underWay === 0) this.#lanes.delete(key);
    };
    reading.then(done, done);
    return reading;
  }
}
