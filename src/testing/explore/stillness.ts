/**
 * Tells early that a run will hang, since an hour of heartbeats takes seconds to simulate.
 *
 * What keeps a session going has no timer longer than the session timeout. So if nothing but heartbeats has happened
 * for many timeouts, and all along no longer timer was due before the end, then nothing else will happen by then.
 */
import type { Stage } from './stage.js';

const LEAST_INTERVAL_MS = 2000;
const LOOKS = 30;

export class Stillness {
  readonly #stage: Stage;
  readonly #endMs: number;
  #lookAtMs = 0;
  #events = 0;
  #stillLooks = 0;

  constructor(stage: Stage, endMs: number) {
    this.#stage = stage;
    this.#endMs = endMs;
  }

  /** Ask it between steps. */
  isFinal(): boolean {
    const { time, processes, events } = this.#stage;
    if (time.nowMs < this.#lookAtMs) return false;
    const timeouts = processes.map(({ client }) => client?.sessionTimeout ?? 0);
    const intervalMs = Math.max(LEAST_INTERVAL_MS, ...timeouts);
    const isStill =
      events === this.#events &&
      !time.hasTimerBetween(time.nowMs + 2 * intervalMs, this.#endMs) &&
      processes.every(({ client }) => client?.state === 'connected' || client?.state === 'closed');
    this.#stillLooks = isStill ? this.#stillLooks + 1 : 0;
    this.#events = events;
    this.#lookAtMs = time.nowMs + intervalMs;
    return this.#stillLooks >= LOOKS;
  }
}
