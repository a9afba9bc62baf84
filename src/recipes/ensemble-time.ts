/** Keeping appointments by the ensemble's clock, for a cell that has a `dial`. */
import { EnsembleClock } from '../client/ensemble-clock.js';
import type { Wait } from '../client/wait.js';
import { isRefusal } from '../core/errors.js';
import { dialPath } from '../format/limiter.js';
import type { Incarnation } from '../synchronizer/cell/incarnation.js';

const SHORT_SLEEP_MS = 60_000;

/** It is at least this late. */
export async function readClock<S extends object>(incarnation: Incarnation<S>, wait: Wait): Promise<number> {
  try {
    return await EnsembleClock.of(incarnation.site.runtime).sharpNow(dialPath(incarnation.folder), wait);
  } catch (error) {
    // The dial goes with its cell, and then this read says so.
    if (isRefusal(error, 'NO_NODE')) await wait.query((session) => incarnation.read(session));
    throw error;
  }
}

/** How much of a wait to sleep before asking the time again. Over a week, this machine's clock may drift by minutes. */
export function napOf(leftMs: number): number {
  return leftMs > SHORT_SLEEP_MS ? 0.99 * leftMs : leftMs;
}
