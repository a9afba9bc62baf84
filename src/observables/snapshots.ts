/**
 * Snapshots of a changing map that cost less than a copy each.
 *
 * A small one is a plain `Map`. Large ones share one copy, and each adds the changes since that was made. Once copying
 * those has cost as much as a new copy would, one is made. So a change to n entries costs about √n steps on average.
 */
import { inspect } from 'node:util';

/** Copying this many takes less time than a round trip to a server. */
export const MAX_PLAIN_ENTRIES = 2000;

const GONE = Symbol('gone');
type Changes<V> = Map<string, V | typeof GONE>;

export class Snapshots<V> {
  readonly #current = new Map<string, V>();
  #shared:
    { readonly base: ReadonlyMap<string, V>; readonly changes: Changes<V>; copied: number } | undefined;

  set(key: string, value: V): void {
    this.#current.set(key, value);
    this.#shared?.changes.set(key, value);
  }

  delete(key: string): void {
    if (this.#current.delete(key)) this.#shared?.changes.set(key, GONE);
  }

  /** What it holds now. Later changes leave the result alone. */
  take(): ReadonlyMap<string, V> {
    const { size } = this.#current;
    if (size <= MAX_PLAIN_ENTRIES) {
      this.#shared = undefined;
      return new Map(this.#current);
    }
    if (!this.#shared || (this.#shared.copied += this.#shared.changes.size) > size)
      this.#shared = { base: new Map(this.#current), changes: new Map(), copied: 0 };
    return new Snapshot(this.#shared.base, new Map(this.#shared.changes), size);
  }
}

class Snapshot<V> implements ReadonlyMap<string, V> {
  readonly size: number;
  // Not `#private`, or `assert.deepStrictEqual` would take any two of one size for equal.
  private readonly base: ReadonlyMap<string, V>;
  private readonly changes: Changes<V>;

  constructor(base: ReadonlyMap<string, V>, changes: Changes<V>, size: number) {
    this.base = base;
    this.changes = changes;
    this.size = size;
  }

  get(key: string): V | undefined {
    const value = (this.changes.has(key) ? this.changes : this.base).get(key);
    return value === GONE ? undefined : value;
  }

  has(key: string): boolean {
    return this.changes.has(key) ? this.changes.get(key) !== GONE : this.base.has(key);
  }

  *entries(): MapIterator<[string, V]> {
    for (const entry of this.base) {
      const [key] = entry;
      if (!this.changes.has(key)) yield entry;
      else if (this.has(key)) yield [key, this.get(key) as V];
    }
    for (const [key, value] of this.changes) if (value !== GONE && !this.base.has(key)) yield [key, value];
  }

  *keys(): MapIterator<string> {
    for (const [key] of this) yield key;
  }

  *values(): MapIterator<V> {
    for (const [, value] of this) yield value;
  }

  forEach(callback: (value: V, key: string, map: ReadonlyMap<string, V>) => void, thisArg?: unknown): void {
    for (const [key, value] of this) callback.call(thisArg, value, key, this);
  }

  [Symbol.iterator](): MapIterator<[string, V]> {
    return this.entries();
  }

  [inspect.custom](): Map<string, V> {
    return new Map(this);
  }
}
