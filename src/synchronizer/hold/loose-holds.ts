import type { Wait } from '../../client/wait.js';
import { Gate } from '../../core/gate.js';
import { after, type Undo } from '../../core/timers.js';
import type { Grant } from '../line/ticket.js';
import type { Possession } from '../../primitives/lock/possession.js';

const LONG_WAIT_MS = 5000;

/**
 * The holds of one object that belong to no owner, so that its `unlock()` or `release()` may end any of them.
 *
 * While one of them is lost and unreleased, the object grants nothing. Otherwise the late `unlock()` of the
 * caller who lost it could not be told from that of the new holder.
 */
export class LooseHolds<T extends { readonly possession: Possession }> {
  readonly #all = new Map<T, Undo>();
  readonly #lost = new Set<T>();
  readonly #released = new Gate();
  #onLongWait: (() => void) | undefined;
  #waiting = 0;
  #stopTimer: Undo | undefined;

  /** `onLongWait` is called at most once: when callers have long been waiting behind one of these holds. */
  constructor(onLongWait?: () => void) {
    this.#onLongWait = onLongWait;
  }

  add(item: T): void {
    this.#all.set(
      item,
      item.possession.lost.onCancel(() => this.#lost.add(item)),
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
  async admit(wait: Wait, take: () => Promise<Grant>): Promise<Grant> {
    this.#waiting++;
    this.#review();
    try {
      for (;;) {
        while (this.#hasLost()) {
          wait.attempted();
          await this.#released.opened(wait);
        }
        const grant = await take();
        if (!this.#hasLost()) return grant;
        void grant.discard();
      }
    } finally {
      this.#waiting--;
      this.#review();
    }
  }

  #hasLost(): boolean {
    // Asking one is enough to notice a lapse of the lease, which they share.
    const [oldest] = this.#all.keys();
    oldest?.possession.isValid();
    return this.#lost.size > 0;
  }

  #review(): void {
    if (this.#onLongWait && this.#waiting > 0 && this.#all.size > 0) {
      this.#stopTimer ??= after(LONG_WAIT_MS, () => {
        this.#onLongWait?.();
        this.#onLongWait = undefined;
      });
    } else {
      this.#stopTimer?.();
      this.#stopTimer = undefined;
    }
  }
}
