/**
 * A barrier's nodes, and its pure rules.
 *
 *     ~<id>/arrivals/<contender>   ephemeral: a party that is waiting
 *     ~<id>/arrivals/~pin          keeps that container there until `destroy()`, and takes the number 0
 *
 * Arrivals are numbered without gaps by ZooKeeper, and the current generation is the `parties` numbers from
 * `first`. So a number that has no node is a party that died or gave up, and an arrival never conflicts with
 * another. A generation ends by one compare-and-set of the state, from which each party, however late it
 * looks, works out the same outcome.
 *
 * A trip may also mark its parties' nodes, by raising their data version, but only if no break ends where its
 * generation starts. So a party that knows the end of a generation that passed, and whose number is among the next
 * `parties`, learns from a mark that those very numbers have passed: any other start so near would follow a break.
 */
import type { Results } from '../core/connection.js';
import type { Lingering, Schema } from './cell.js';
import { parseContender } from './contender-name.js';
import { isBetween, isCount, type Fields } from './record.js';

export interface Generations extends Lingering {
  readonly parties: number;
  /** How many generations have tripped. */
  readonly trips: number;
  readonly first: number;
  /** `tripping` is while the last party runs the action. */
  readonly phase: 'open' | 'tripping' | 'broken';
  /** The latest runs of arrivals, `[from, to)`, that were turned away. All others before `first` passed. */
  readonly breaks: readonly (readonly [number, number])[];
  /** The arrivals before this one are too old for `breaks` to speak of. */
  readonly knownFrom: number;
}

export interface Arrivals {
  /** How many there have ever been. */
  readonly total: number;
  /** The names of the nodes that are there, by number. */
  readonly names: ReadonlyMap<number, string>;
}

/** The arrival index of a party that passed. */
export type Outcome = number | 'broken' | 'forgotten';

const BREAKS_KEPT = 64;

export const BARRIER: Schema = {
  kind: 'CyclicBarrier',
  nodes: { arrivals: 'container', 'arrivals/~pin': 'persistent' },
  isValid: isGenerations,
};

export const arrivalsPath = (folder: string): string => `${folder}/arrivals`;

export function newBarrier(parties: number): Generations {
  return { parties, trips: 0, first: 1, phase: 'open', breaks: [], knownFrom: 0, lingers: true };
}

export function arrivalsIn({ children, stat }: Results['getChildren']): Arrivals {
  const names = new Map(children.map((name) => [Number(parseContender(name)?.suffix), name]));
  // The child version counts creations and deletions.
  return { total: ((stat.cversion + stat.numChildren) >>> 0) / 2, names };
}

function isGenerations({ parties, trips, first, knownFrom, phase, breaks }: Fields): boolean {
  return (
    isBetween(parties, 1) &&
    [trips, first, knownFrom].every((value) => isBetween(value, 0)) &&
    (phase === 'open' || phase === 'tripping' || phase === 'broken') &&
    Array.isArray(breaks) &&
    breaks.every((run) => Array.isArray(run) && run.length === 2 && run.every(isCount))
  );
}

export function lastOf(state: Generations): number {
  return state.first + state.parties - 1;
}

export function outcomeOf(state: Generations, arrival: number): Outcome | undefined {
  if (arrival >= state.first) return undefined;
  if (arrival < state.knownFrom) return 'forgotten';
  // Only whole generations lie between an arrival that passed and the next break.
  const [end] = state.breaks.find(([, to]) => arrival < to) ?? [state.first];
  return arrival >= end ? 'broken' : (end - 1 - arrival) % state.parties;
}

/** `arrivals` must have been read before `state`: a party deletes its node once its generation has ended. */
export function isBroken(state: Generations, { total, names }: Arrivals): boolean {
  if (state.phase === 'broken') return true;
  const last = lastOf(state);
  for (let n = state.phase === 'tripping' ? last : state.first; n <= last && n < total; n++) {
    if (!names.has(n)) return true;
  }
  return false;
}

export function countWaiting(state: Generations, arrivals: Arrivals): number {
  return isBroken(state, arrivals) ? 0 : Math.max(0, Math.min(state.parties, arrivals.total - state.first));
}

export function mayMark({ first, breaks }: Generations): boolean {
  return breaks.at(-1)?.[1] !== first;
}

export function trip(state: Generations): Generations {
  return { ...state, phase: 'open', trips: state.trips + 1, first: state.first + state.parties };
}

/** Turns away everyone who has arrived. */
export function turnAway(state: Generations, { total }: Arrivals, phase: 'open' | 'broken'): Generations {
  const first = Math.max(total, state.phase === 'tripping' ? lastOf(state) + 1 : state.first);
  const breaks = [...state.breaks];
  if (first > state.first)
    breaks.push([breaks.at(-1)?.[1] === state.first ? breaks.pop()![0] : state.first, first]);
  const knownFrom = breaks.length > BREAKS_KEPT ? breaks.shift()![1] : state.knownFrom;
  return { ...state, phase, first, breaks, knownFrom };
}
