/**
 * A sorted set of entries, as a tree of two levels: the state lists the leaves, and each leaf is a folder.
 *
 * Adding or removing an entry reads nothing, unless its leaf must be split or merged. Neighbours together stay at
 * least half full, and leaves grow with a very large set, so the state stays small however entries come and go.
 */
import { isEntry, leafPath, orderOf, sizeOf, type IndexName, type Leaf } from '../../format/executor.js';
import type { Transaction } from './transaction.js';

const LEAF_SIZE = 128;
const FULL_LEAVES = 2048;

export class Leaves {
  readonly #tx: Transaction;
  readonly #name: IndexName;

  constructor(tx: Transaction, name: IndexName) {
    this.#tx = tx;
    this.#name = name;
  }

  has(entry: string): boolean {
    const leaf = this.#leaves[this.#placeOf(entry)];
    return leaf !== undefined && this.#tx.read(this.#pathOf(leaf, entry)) !== null;
  }

  add(entry: string): void {
    const order = orderOf(entry);
    if (this.#leaves.length === 0) this.#open(0, order);
    else this.#splitIfFull(this.#placeOf(entry), entry);
    const place = this.#placeOf(entry);
    const leaf = this.#leaves[place]!;
    const [id, from, count] = leaf;
    this.#tx.create(this.#pathOf(leaf, entry));
    this.#replace(place, 1, [id, order < from ? order : from, count + 1]);
  }

  remove(entry: string): void {
    const place = this.#placeOf(entry);
    const leaf = this.#leaves[place];
    if (!leaf) return;
    const [id, from, count] = leaf;
    this.#tx.remove(this.#pathOf(leaf, entry));
    if (count <= 1) return this.#close(place);
    this.#replace(place, 1, [id, from, count - 1]);
    const fits = (other: Leaf | undefined): boolean => !!other && count + other[2] <= this.#leafSize() / 2;
    if (fits(this.#leaves[place - 1])) this.#merge(place - 1);
    else if (fits(this.#leaves[place + 1])) this.#merge(place);
  }

  /** Removes entries from the front while `mayTake` gives true. That is also asked of the bound of a leaf, which saves listing it. */
  shiftWhile(mayTake: (order: string) => boolean, take: (entry: string) => void): void {
    for (let leaf; (leaf = this.#leaves[0]) && mayTake(leaf[1]);) {
      const entries = this.#entriesOf(leaf);
      let taken = 0;
      for (; taken < entries.length && mayTake(entries[taken]!); taken++) {
        this.#tx.remove(this.#pathOf(leaf, entries[taken]));
        take(entries[taken]!);
      }
      if (taken < entries.length)
        return this.#replace(0, 1, [leaf[0], orderOf(entries[taken]!), entries.length - taken]);
      this.#close(0);
    }
  }

  get #leaves(): readonly Leaf[] {
    return this.#tx.state[this.#name];
  }

  #leafSize(): number {
    return Math.max(LEAF_SIZE, sizeOf(this.#leaves) / FULL_LEAVES);
  }

  #placeOf(entry: string): number {
    return Math.max(
      0,
      this.#leaves.findLastIndex(([, from]) => from <= entry),
    );
  }

  #splitIfFull(place: number, coming: string): void {
    const leaf = this.#leaves[place]!;
    if (leaf[2] < LEAF_SIZE || leaf[2] < this.#leafSize()) return;
    const entries = this.#entriesOf(leaf);
    // Most entries come last, and then nothing need move.
    const comesLast = place === this.#leaves.length - 1 && coming > (entries.at(-1) ?? '');
    const moved = comesLast ? [] : entries.slice(entries.length >> 1);
    this.#open(place + 1, orderOf(moved[0] ?? coming));
    this.#move(moved, place, place + 1);
  }

  /** Moves the next leaf's entries into this one. */
  #merge(place: number): void {
    this.#move(this.#entriesOf(this.#leaves[place + 1]!), place + 1, place);
    this.#close(place + 1);
  }

  #move(entries: readonly string[], fromPlace: number, toPlace: number): void {
    const [source, target] = [this.#leaves[fromPlace]!, this.#leaves[toPlace]!];
    for (const entry of entries) {
      this.#tx.remove(this.#pathOf(source, entry));
      this.#tx.create(this.#pathOf(target, entry));
    }
    this.#replace(fromPlace, 1, [source[0], source[1], Math.max(0, source[2] - entries.length)]);
    this.#replace(toPlace, 1, [target[0], target[1], target[2] + entries.length]);
  }

  #open(place: number, from: string): void {
    const leaf: Leaf = [this.#tx.nextSerial(), from, 0];
    this.#tx.create(this.#pathOf(leaf));
    this.#replace(place, 0, leaf);
  }

  #close(place: number): void {
    this.#tx.remove(this.#pathOf(this.#leaves[place]!));
    this.#replace(place, 1);
  }

  #replace(place: number, count: number, ...leaves: Leaf[]): void {
    const all = [...this.#leaves];
    all.splice(place, count, ...leaves);
    this.#tx.change({ [this.#name]: all });
  }

  #entriesOf(leaf: Leaf): string[] {
    return this.#tx.list(this.#pathOf(leaf)).filter(isEntry);
  }

  #pathOf(leaf: Leaf, entry?: string): string {
    const folder = leafPath(this.#tx.folder, this.#name, leaf);
    return entry === undefined ? folder : `${folder}/${entry}`;
  }
}
