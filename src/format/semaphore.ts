/**
 * Leased permits are a line in which each node's name carries its weight. A node holds when the weights up to it
 * fit. Until the size is changed there is no cell: each node then notes the size that its owner was made with.
 * Ownerless permits are a counter in a cell.
 */
import { MIN_INT } from '../core/arguments.js';
import type { Schema, Snapshot } from './cell.js';
import { notesOf } from './contender-name.js';
import type { Contender } from './line.js';
import { isBetween, isDigits, type Fields } from './record.js';

export interface Sized {
  readonly leased: boolean;
  readonly size: number;
  /** The size before the first change. It is missing if an earlier release made that change. */
  readonly first?: number;
}

export interface LeasedSize extends Sized {
  /** The largest size it has ever had. */
  readonly peak: number;
  /** Nodes up to this place were admitted before the size was last changed, and stay so. */
  readonly floor: string;
  /** Someone has set the size outright, and not only lowered whatever it was. */
  readonly chosen?: true | undefined;
}

export interface Counter extends Sized {
  readonly available: number;
}

/** `undefined` while there is no cell. */
export type StoredSize = Snapshot<LeasedSize> | undefined;

/** What `destroy()` writes into the waiters' nodes when there is no cell for it to delete. */
export const DISMISSED = { destroyed: true };

export const SEMAPHORE: Schema = {
  kind: 'Semaphore',
  isValid: ({ leased, size, first, peak, floor, available }: Fields) =>
    isBetween(size, MIN_INT) &&
    (first === undefined || isBetween(first, MIN_INT)) &&
    (leased === true
      ? isBetween(peak, 0) && size <= peak && isDigits(floor)
      : leased === false && isBetween(available, MIN_INT)),
};

export function permitsOf(line: readonly Contender[]): number {
  return line.reduce((sum, { claim }) => sum + claim.permits, 0);
}

/** The least size that these nodes note, or `Infinity`. */
export function notedSize(line: readonly Contender[]): number {
  return line.reduce((least, { name }) => Math.min(least, notesOf(name).size ?? Infinity), Infinity);
}

/** With no cell, a node must fit the size that it notes, and every size that is noted ahead of it. */
export function permitsRule(
  line: readonly Contender[],
  stored: { readonly state: LeasedSize } | undefined,
): number {
  const floor = BigInt(stored?.state.floor ?? -1);
  let size = stored?.state.size ?? Infinity;
  let permits = 0;
  const blocked = line.findIndex(({ name, claim, place }) => {
    if (!stored) size = Math.min(size, notesOf(name).size ?? Infinity);
    permits += claim.permits;
    return (permits > size || permits === Infinity) && place > floor;
  });
  return blocked < 0 ? line.length : blocked;
}
