import type { HeldNode } from '../../client/guard.js';
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import { Gate } from '../../core/gate.js';
import type { Platform } from '../../core/platform.js';
import type { Undo } from '../../core/undo.js';
import { discard, type Grant, type Revocable } from './grant.js';
import { GrantHold } from './hold.js';

export const LONG_WAIT_MS = 5000;

/**
 * The holds that belong to one object, so that a call on the object may end any of them.
 *
 * Such a call does not say whose it is. But shared grants are alike, so it ends any one, and that one's hold moves
 * onto what the object has left. If the hold was someone else's, they are still covered, and their release ends
 * as much of the rest. It stays valid for as long as the object has its weight.
 *
 * While one of them is lost and unreleased, the object grants nothing. Otherwise the late call of whoever lost it
 * could not be told from that of the new holder. But the holder of a revoked one may hang for good, so callers who
 * will release through their holds are let past it. A late call still ends the lost one first.
 */
export class ObjectHolds<T extends { readonly grant: Revocable; readonly weight: number }> {
  readonly #all = new Map<T, Undo>();
  readonly #lost = new Set<T>();
  readonly #released = new Gate();
  /** What the holds that have moved stand on, with the weight of each such hold. */
  readonly #remainders = new Map<Grant, number>();
  readonly #platform: Platform;
  readonly #releaseAny: (weight: number) => Promise<void>;
  #onLongWait: (() => void) | undefined;
  #weight = 0;
  #waiting = 0;
  /** Since when callers have been waiting behind a hold, with no break. */
  #behindSinceMs: number | undefined;
  #stopTimer: Undo | undefined;

  /**
   * `releaseAny` is how a hold that has moved is released. `onLongWait` is called at most once: when callers have
   * long been waiting behind one of these holds.
   */
  constructor(platform: Platform, releaseAny: (weight: number) => Promise<void>, onLongWait?: () => void) {
    this.#platform = platform;
    this.#releaseAny = releaseAny;
    this.#onLongWait = onLongWait;
  }

  /** Of all of them together. A hold that is like no other weighs nothing. */
  get weight(): number {
    return this.#weight;
  }

  add(item: T): void {
    this.#weight += item.weight;
    this.#all.set(
      item,
      item.grant.lost.onCancel((error) => {
        this.#lost.add(item);
        for (const { lost } of this.#remainders.keys()) lost.cancel(error);
        item.grant.revoked.onCancel(() => this.#released.open());
      }),
    );
    this.#review();
  }

  delete(item: T): boolean {
    const stopListening = this.#all.get(item);
    if (!stopListening) return false;
    stopListening();
    this.#all.delete(item);
    if (this.#lost.delete(item)) this.#released.open();
    this.lighten(item.weight);
    this.#review();
    return true;
  }

  /** Notes that one of them has come to weigh less. */
  lighten(by: number): void {
    this.#weight -= by;
    if (this.#remainders.size === 0) return;
    for (const [grant, weight] of this.#remainders) if (weight > this.#weight) this.#remainders.delete(grant);
  }

  /** Ends a hold's grant for a caller who may not be its holder. Releasing `hold` must delete `item`. */
  releaseForAnyone(item: T, hold: GrantHold): Promise<void> {
    const { weight } = item;
    if (weight === 0 || !this.#all.has(item) || this.#weight - weight < weight) return hold.release();
    return GrantHold.move(hold, this.#remainder(weight));
  }

  /** The oldest that passes the test, a lost one before any other. */
  find(test: (item: T) => boolean): T | undefined {
    for (const items of [this.#lost, this.#all.keys()]) for (const item of items) if (test(item)) return item;
    return undefined;
  }

  /** Takes a grant, at a moment when none of these holds is lost. `byHold` says how the caller will release it. */
  async admit<G extends Grant>(wait: Wait, byHold: boolean, take: () => Promise<G>): Promise<G> {
    this.#waiting++;
    this.#review();
    try {
      for (;;) {
        while (this.#bars(byHold)) await wait.park((stop) => this.#released.opened(stop));
        const grant = await take();
        if (!this.#bars(byHold)) return grant;
        void discard(grant);
      }
    } finally {
      this.#waiting--;
      this.#review();
    }
  }

  /** There is no telling which grant a hold that has moved depends on, so it is lost with any of them. */
  #remainder(weight: number): Grant {
    const hasLost = this.#hasLost();
    for (const [grant, its] of this.#remainders)
      if (its === weight && grant.lost.cancelled === hasLost) return grant;
    const remainder: Grant = {
      token: undefined,
      lost: new Cancellation(),
      isValid: () => this.#remainders.has(remainder) && this.#isLeaseValid() && !remainder.lost.cancelled,
      nodes: () => this.#nodesFor(weight),
      release: async () => {
        if (!this.#remainders.has(remainder)) return;
        await this.#releaseAny(weight);
        remainder.lost.throwIfCancelled();
      },
    };
    for (const { grant } of this.#lost) remainder.lost.cancel(grant.lost.reason);
    this.#remainders.set(remainder, weight);
    return remainder;
  }

  #nodesFor(weight: number): HeldNode[] {
    const nodes: HeldNode[] = [];
    for (const item of this.#all.keys()) {
      nodes.push(...item.grant.nodes());
      if ((weight -= item.weight) <= 0) break;
    }
    return nodes;
  }

  /** Asking one is enough to notice a lapse of the lease, which they share. */
  #isLeaseValid(): boolean {
    const [oldest] = this.#all.keys();
    return oldest?.grant.isValid() ?? true;
  }

  #hasLost(): boolean {
    this.#isLeaseValid();
    return this.#lost.size > 0;
  }

  #bars(byHold: boolean): boolean {
    return this.#hasLost() && !(byHold && [...this.#lost].every(({ grant }) => grant.revoked.cancelled));
  }

  /** The timer outlasts a hand-off, since setting one costs as much as the rest of it. */
  #review(): void {
    if (!this.#onLongWait) return;
    if (this.#waiting === 0 || this.#all.size === 0) this.#behindSinceMs = undefined;
    else this.#behindSinceMs ??= this.#platform.now();
    if (this.#behindSinceMs !== undefined)
      this.#stopTimer ??= this.#platform.at(this.#behindSinceMs + LONG_WAIT_MS, () => this.#onTimer());
    else if (this.#waiting === 0) {
      this.#stopTimer?.();
      this.#stopTimer = undefined;
    }
  }

  #onTimer(): void {
    this.#stopTimer = undefined;
    if (this.#platform.now() < (this.#behindSinceMs ?? Infinity) + LONG_WAIT_MS) return this.#review();
    this.#onLongWait?.();
    this.#onLongWait = undefined;
  }
}
