import type { Platform } from '../../core/platform.js';
import type { Znode } from './tree.js';

/** A real server looks once a minute by default. Sooner, so that tests meet the races that reaping causes. */
export const REAP_DELAY_MS = 10;

/** Sweeps up the containers that have lost their last child. */
export class Reaper {
  readonly #platform: Platform;
  readonly #reap: (container: Znode) => void;
  /** A sweep is due whenever there are any. */
  #emptied = new Set<Znode>();

  constructor(platform: Platform, reap: (container: Znode) => void) {
    this.#platform = platform;
    this.#reap = reap;
  }

  add(container: Znode): void {
    if (this.#emptied.size === 0) this.#platform.after(REAP_DELAY_MS, () => this.#sweep(), true);
    this.#emptied.add(container);
  }

  #sweep(): void {
    const containers = this.#emptied;
    this.#emptied = new Set();
    for (const container of containers) this.#reap(container);
  }
}
