/**
 *     ~<id>/bell               touched when the phase or the advancer changes, so that arrivals wake nobody
 *     ~<id>/advancer-<name>    ephemeral: the process that the state names is still running `onAdvance`
 *     ~<id>/<contender>        ephemeral: a client has waiters
 */
import { MAX_INT, MIN_INT } from '../core/arguments.js';
import { BELL, type Lingering, type Schema } from './cell.js';
import { isBetween } from './record.js';

export const MAX_PARTIES = 65_535;

export interface Phases extends Lingering {
  /** As in Java, it has -2^31 added once the phaser has ended. */
  readonly phase: number;
  readonly parties: number;
  readonly unarrived: number;
  /** All have arrived, and this is the name of the latest run of an overriding `onAdvance`. */
  readonly advancer?: string | undefined;
  /** Such a run has thrown in this phase. */
  readonly threw?: true | undefined;
}

export const PHASER: Schema = {
  kind: 'Phaser',
  nodes: { [BELL]: 'persistent' },
  isValid: ({ phase, parties, unarrived, advancer }) =>
    isBetween(phase, MIN_INT) &&
    isBetween(parties, 0, MAX_PARTIES) &&
    isBetween(unarrived, 0, parties) &&
    (advancer === undefined || (typeof advancer === 'string' && /^[\da-f]{12}$/.test(advancer))),
};

export const advancerPath = (folder: string, name: string): string => `${folder}/advancer-${name}`;

export const nextPhase = (phase: number): number => (phase + 1) & MAX_INT;

export function terminated({ phase, parties, unarrived, lingers }: Phases): Phases {
  return { phase: phase | MIN_INT, parties, unarrived, lingers };
}

/** The state after a phase at which all have arrived. */
export function advanced({ phase, parties, lingers }: Phases, ends: boolean): Phases {
  const next = { phase: nextPhase(phase), parties, unarrived: parties, lingers };
  return ends ? terminated({ ...next, unarrived: 0 }) : next;
}
