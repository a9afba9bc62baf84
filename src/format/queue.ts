/**
 * A queue's items, in the folder of its cell.
 *
 *     items/<n>             the value; the cell's `head` and `tail` say which are waiting
 *     taken/<n>             it has left the head, and is not finished with
 *     taken/<n>.<r>.claim   ephemeral: someone is working on it. `r` is the cell's `reclaims`, so that no
 *                           two claims share a name and a repeated delete cannot end another's
 *     rejected/<n>          a value that could not be decoded
 *
 * An item that is taken but unclaimed has been returned, by choice or by a death, and goes out first.
 */
import type { Schema } from './cell.js';
import { isCount } from './record.js';

export const RECLAIMS_KEPT = 64;

export interface Ends {
  readonly capacity: number;
  readonly head: number;
  readonly tail: number;
  /** How often a returned item has been claimed again. */
  readonly reclaims: number;
  /** The items of the last few of those claims, newest last. */
  readonly reclaimed: readonly number[];
}

export const QUEUE: Schema = {
  kind: 'BlockingQueue',
  nodes: { items: 'persistent', taken: 'persistent', rejected: 'persistent' },
  isValid: ({ capacity, head, tail, reclaims, reclaimed }) =>
    [capacity, head, tail, reclaims].every(isCount) &&
    Array.isArray(reclaimed) &&
    (head as number) <= (tail as number),
};

export const itemPath = (folder: string, item: number): string => `${folder}/items/${item}`;
export const rejectedPath = (folder: string, item: number): string => `${folder}/rejected/${item}`;
export const takenFolder = (folder: string): string => `${folder}/taken`;
export const takenPath = (folder: string, item: number): string => `${takenFolder(folder)}/${item}`;
export const claimPath = (folder: string, item: number, reclaims: number): string =>
  `${takenPath(folder, item)}.${reclaims}.claim`;

/** The numbers of the returned items among the names under `taken`, oldest first. */
export function returnedAmong(names: readonly string[]): number[] {
  const claimed = new Set(names.filter((name) => name.endsWith('.claim')).map((name) => name.split('.')[0]));
  const returned = names.filter((name) => /^(0|[1-9]\d{0,14})$/.test(name) && !claimed.has(name));
  return returned.map(Number).sort((a, b) => a - b);
}

/** The items that have been claimed again since `reclaims`, or `undefined` if that is too long ago to tell. */
export function reclaimedSince(state: Ends, reclaims: number): readonly number[] | undefined {
  const since = state.reclaims - reclaims;
  return since >= 0 && since <= state.reclaimed.length
    ? state.reclaimed.slice(state.reclaimed.length - since)
    : undefined;
}
