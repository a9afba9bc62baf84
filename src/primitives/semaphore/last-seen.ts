/** How many leased permits one object believes to be free: its last view, and what it has done since. */
import { idOf } from '../../format/contender-name.js';
import { permitsOf, type StoredSize } from '../../format/semaphore.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import { lastSerial } from '../../synchronizer/line/line.js';
import type { View } from '../../synchronizer/line/policy.js';

/** It only takes notes, and leaves the sums until someone asks. */
export class LastSeen {
  #view: View<StoredSize> | undefined;
  #resize: { readonly size: number; readonly serial: number } | undefined;
  readonly #grants = new Set<LineGrant>();
  /** The nodes that a view may show as holding, but that count only by its grants. By id, with the last such view. */
  readonly #own = new Map<string, number>();

  saw(view: View<StoredSize>): void {
    if (view.serial <= (this.#view?.serial ?? 0)) return;
    this.#view = view;
    if (view.serial > (this.#resize?.serial ?? 0)) this.#resize = undefined;
    for (const [id, serial] of this.#own) if (serial < view.serial) this.#own.delete(id);
  }

  resized(size: number): void {
    this.#resize = { size, serial: lastSerial() };
  }

  /** A node may be admitted, and then be dropped because its caller has been served by another. */
  seeks({ id }: Entry): void {
    this.#own.set(id, lastSerial());
  }

  took(grant: LineGrant): void {
    this.#grants.add(grant);
  }

  gaveBack(grant: LineGrant): void {
    this.#grants.delete(grant);
    const { id, place } = grant.entry;
    // An object that is only ever handed the nodes of others gets no views, and must not collect ids.
    if (place <= (this.#view?.contenders.at(-1)?.place ?? -1n)) this.#own.set(id, lastSerial());
  }

  available(sizeIn: (view: View<StoredSize> | undefined) => number): number {
    const view = this.#view;
    const own = [...this.#grants].filter((grant) => grant.isValid()).map(({ entry }) => entry);
    const known = new Set([...own.map(({ id }) => id), ...this.#own.keys()]);
    const others = view?.contenders.slice(0, view.admitted).filter(({ name }) => !known.has(idOf(name)));
    const held = own.reduce((sum, { claim }) => sum + claim.permits, permitsOf(others ?? []));
    return (this.#resize?.size ?? sizeIn(view)) - held;
  }
}
