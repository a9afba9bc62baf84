/**
 * One client's waiting entries in a line of exclusive claims, in the line's order. Only the foremost has to look.
 *
 * Liveness: an entry waits here only for one with a lower number, which must be admitted or leave first anyway.
 */
import { Gate } from '../../core/gate.js';
import type { Cancellation } from '../../core/cancellation.js';
import { placeOf } from '../../format/line.js';
import type { Entry } from './entry.js';

export class Procession {
  readonly #turns = new Map<Entry, Gate>();
  #last: { readonly entry: Entry; readonly place: bigint } | undefined;

  get isEmpty(): boolean {
    return this.#turns.size === 0;
  }

  /** Gives whether the entry is now behind another. One that is out of order is left to look after itself. */
  add(entry: Entry): boolean {
    const place = placeOf(entry.name);
    const last = this.isEmpty ? undefined : this.#last;
    if (place === undefined || (last && (place <= last.place || entry.session !== last.entry.session)))
      return false;
    this.#last = { entry, place };
    this.#turns.set(entry, new Gate());
    return last !== undefined;
  }

  async untilForemost(entry: Entry, stop: Cancellation): Promise<void> {
    await this.#turns.get(entry)!.opened(stop);
  }

  remove(entry: Entry): void {
    const [foremost] = this.#turns.keys();
    this.#turns.delete(entry);
    if (entry === foremost) this.#turns.values().next().value?.open();
  }
}
