/**
 * What a party that has passed leaves for its client's next arrival, so that a quick loop costs one write a party.
 *
 * Its node means nothing to anyone once its generation has ended, so the next arrival's write may remove it. It also
 * knows where the next generation starts, so that arrival need not read the state: format/barrier.ts has why a mark
 * on its node then tells it all.
 */
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import type { Watcher } from '../../client/watcher.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Undo } from '../../core/undo.js';
import type { Entry, Folder } from '../../synchronizer/line/entry.js';

const KEPT_MS = 50;

export interface Seat {
  readonly entry: Entry;
  /** The link that it arrived on. The numbers of an ensemble that is restored from a backup start again. */
  readonly link: Cancellation;
  /** The number that follows its generation. */
  readonly next: number;
  readonly wasLast: boolean;
}

/** By the folder of the arrivals, each with the means to stop its timer. */
const seats = perClient<Map<Seat, Undo>>();

export function keepSeat(seat: Seat): void {
  const { folder, session } = seat.entry;
  const table = seats(folder.site.runtime);
  const stopTimer = session.platform.shortly(KEPT_MS, () => giveUp(seat));
  table.set(folder.path, (table.get(folder.path) ?? new Map<Seat, Undo>()).set(seat, stopTimer));
}

/** Its taker must remove the node. */
export function takeSeat({ site, path }: Folder, { link }: Session): Seat | undefined {
  for (const seat of seats(site.runtime).get(path)?.keys() ?? []) {
    if (seat.link === link) return remove(seat);
    giveUp(seat);
  }
  return undefined;
}

export function giveUpSeats({ runtime, path }: Folder['site']): void {
  for (const kept of seats(runtime).values())
    for (const seat of kept.keys()) if (seat.entry.site.path === path) giveUp(seat);
}

/** Gives whether a trip marks the node within the limit. False says nothing. */
export async function isMarkedWithin(
  limitMs: number,
  { path, session }: Entry,
  watcher: Watcher,
  stop: Cancellation,
): Promise<boolean> {
  const node = await watcher.readIfPresent('getData', path);
  if (!node || node.stat.version > 0) return node !== null;
  // Nothing else tells of a break, so this passes although a test has stopped the clock.
  const stopTimer = session.platform.shortly(limitMs, () => watcher.wake());
  const stopListening = stop.onCancel(() => watcher.wake());
  try {
    return (await watcher.next()).some(({ type }) => type === 'NodeDataChanged');
  } finally {
    stopTimer();
    stopListening();
  }
}

function giveUp(seat: Seat): void {
  void remove(seat).entry.discard();
}

function remove(seat: Seat): Seat {
  const { site, path } = seat.entry.folder;
  const table = seats(site.runtime);
  const kept = table.get(path)!;
  kept.get(seat)!();
  kept.delete(seat);
  if (kept.size === 0) table.delete(path);
  return seat;
}
