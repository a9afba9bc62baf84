import type { Wait } from '../../client/wait.js';
import { Gate } from '../../core/gate.js';
import type { Undo } from '../../core/undo.js';
import type { Platform } from '../../core/platform.js';
import { discard, type Grant } from './grant.js';

const LONG_WAIT_MS = 5000;

/**
 * The holds of one object that belong to no owner, so that its `unlock()` or `release()` may end any of them.
 *
 * While one of them is lost and unreleased, the object grants nothing. Otherwise the late `unlock()` of the
 * caller who lost it could not be told from that of the new holder.
 */
export class LooseHolds<T extends { readonly grant: Grant }> {
  readonly #all = new Map<T, Undo>();
  readonly #lost = new Set<T>();
  readonly #released = new Gate();
  #onLongWait: (() => void) | undefined;
  readonly #platform: Platform;
  #waiting = 0;
  #stopTimer: Undo | undefined;

  /** `onLongWait` is called at most once: when callers have long been waiting behind one of these holds. */
  constructor(platform: Platform, onLongWait?: () => void) {
    this.#platform = platform;
    this.#onLongWait = onLongWait;
  }

  add(item: T): void {
    this.#all.set(
      item,
      item.grant.lost.onCancel(() => this.#lost.add(item)),
    );
    this.#review();
  }

  delete(item: T): boolean {
    this.#all.get(item)?.();
    if (this.#lost.delete(item) && this.#lost.size === 0) this.#released.open();
    const wasLoose = this.#all.delete(item);
    this.#review();
    return wasLoose;
  }

  /** The oldest that passes the test, a lost one before any other. */
  find(test: (item: T) => boolean): T | undefined {
    for (const items of [this.#lost, this.#all.keys()]) for (const item of items) if (test(item)) return item;
    return undefined;
  }

  /** Takes a grant, at a moment when none of these holds is lost. */
  async admit<G extends Grant>(wait: Wait, take: () => Promise<G>): Promise<G> {
    this.#waiting++;
    this.#review();
    try {
      for (;;) {
        while (this.#hasLost()) await wait.park((stop) => this.#released.opened(stop));
        const grant = await take();
        if (!this.#hasLost()) return grant;
        void discard(grant);
      }
    } finally {
      this.#waiting--;
      this.#review();
    }
  }

  #hasLost(): boolean {
    // Asking one is enough to notice a lapse of the lease, which they share.
    const [oldest] = this.#all.keys();
    oldest?.grant.isValid();
    return this.#lost.size > 0;
  }

  #review(): void {
    if (this.#onLongWait && this.#waiting > 0 && this.#all.size > 0) {
      this.#stopTimer ??= this.#platform.after(LONG_WAIT_MS, () => {
        this.#onLongWait?.();
        this.#onLongWait = undefined;
      });
    } else {
      this.#stopTimer?.();
      this.#stopTimer = undefined;
    }
  }
}
