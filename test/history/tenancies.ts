/** The holds of a history, each with how long it lasted. */
import { entriesOf, type Claim, type Entry } from './history.js';

export interface Tenancy extends Claim {
  hold: string;
  call: string;
  who: string;
  /** The node that it stands on, where that is known. */
  node?: string;
  start: number;
  atMs: number;
  /** Those of its process, at any time. */
  pauses: readonly { atMs: number; untilMs: number }[];
  /** The last place at which it is known to have been valid. */
  validUntil: number;
  /** Where its signal aborted, it was let go or its process died. Up to there, a holder that goes by the signal was at work. */
  trustedUntil: number;
  kept?: { from: number; permits: number };
}

export function tenanciesOf(history: readonly Entry[]): Tenancy[] {
  const tenancies = new Map<string, Tenancy>();
  const pauses = entriesOf(history, 'paused');
  for (const [place, entry] of history.entries()) {
    if (entry.kind === 'granted')
      tenancies.set(entry.hold, {
        ...entry,
        pauses: pauses.filter(({ who }) => who === entry.who),
        start: place,
        validUntil: place,
        trustedUntil: Infinity,
      });
    else if (entry.kind === 'valid') tenancies.get(entry.hold)!.validUntil = place;
    else if (entry.kind === 'ended') tenancies.get(entry.hold)!.trustedUntil = place;
    else if (entry.kind === 'kept') tenancies.get(entry.hold)!.kept = { from: place, permits: entry.permits };
    else if (entry.kind === 'killed')
      for (const tenancy of tenancies.values())
        if (tenancy.who === entry.who) tenancy.trustedUntil = Math.min(tenancy.trustedUntil, place);
  }
  return [...tenancies.values()];
}

/** The timers that a pause has held up fire at the moment that it ends. */
export function isPausedAt({ pauses }: Tenancy, atMs: number): boolean {
  return pauses.some((pause) => pause.atMs <= atMs && atMs <= pause.untilMs);
}

export function permitsAt({ permits, kept }: Tenancy, place: number): number {
  return kept && kept.from < place ? kept.permits : permits!;
}
