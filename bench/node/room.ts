import assert from 'node:assert/strict';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from './trial.js';

/** Runs `body` while holding something. */
export type Guard = (body: () => Promise<void>) => Promise<unknown>;

export const PERMITS = 4;

/** A critical section that fails if it is ever over its capacity. */
export class Room {
  readonly #trial: Trial;
  readonly #capacity: number;
  #inside = 0;

  constructor(trial: Trial, capacity = 1) {
    this.#trial = trial;
    this.#capacity = capacity;
  }

  /** One operation: acquire, stay for the job's hold time, release. */
  visit(guard: Guard, weight = 1): Promise<unknown> {
    const startMs = performance.now();
    return guard(async () => {
      this.#trial.record(startMs);
      this.#inside += weight;
      assert.ok(this.#inside <= this.#capacity, 'exclusion was violated');
      const { holdMs = 0 } = this.#trial.job;
      const untilMs = performance.now() + holdMs;
      // Without a turn of the event loop nobody else could come in, and the check could never fail.
      await (holdMs > 0 ? sleep(holdMs) : nextTurn());
      // A timer may fire up to a millisecond early.
      while (performance.now() < untilMs) await nextTurn();
      this.#inside -= weight;
    });
  }
}

export function holding(acquire: () => Promise<{ release(): Promise<unknown> }>): Guard {
  return async (body) => {
    const hold = await acquire();
    await body();
    await hold.release();
  };
}
