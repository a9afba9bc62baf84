import { checkFunction, checkInteger, checkOptions, wanted, wantedText } from '../../core/arguments.js';
import { CoordinationError } from '../../core/errors.js';
import { FAULTS } from './blows.js';
import type { Fault } from './fault.js';
import { Run, type Failure } from './run.js';
import type { World } from './world.js';

const LAST_SEED = 2 ** 32 - 1;

/** The options of `explore`. */
export interface ExploreOptions {
  /** How many runs to make, with the seeds 1, 2, 3 and so on. Default: 100. */
  readonly runs?: number | undefined;
  /** The kinds of fault that may strike, up to four times in a run. Default: none. */
  readonly faults?: readonly Fault[] | undefined;
  /** Makes only the run with this seed, whatever `runs` says. Give the same `faults` as when it failed. */
  readonly seed?: number | undefined;
}

/** A run of `explore` threw or hung. The message ends with its trace and, for a hang, who waits for what. */
export class ExplorationError extends CoordinationError {
  /** The `seed` that replays the run. */
  readonly seed: number;

  constructor(message: string, details: { readonly seed: number; readonly cause: unknown }) {
    super('EXPLORATION_FAILED', message, { cause: details.cause });
    this.seed = details.seed;
  }
}

/**
 * Runs a scenario many times, each on a new simulated ensemble, in virtual time, and with another order of delivery.
 * It resolves if every run does, and rejects with `ExplorationError` at the first that throws, leaves a rejection
 * unhandled, awaits real timers or I/O, or has not ended after an hour of virtual time.
 */
export async function explore(scenario: (world: World) => unknown, options?: ExploreOptions): Promise<void> {
  checkFunction('scenario', scenario);
  const { runs = 100, faults: given = [], seed: only } = checkOptions(options, 'runs', 'faults', 'seed');
  checkInteger('runs', runs, 1);
  const faults = checkFaults(given);
  const [first, last] = only === undefined ? [1, runs] : [checkInteger('seed', only, 0, LAST_SEED), only];

  for (let seed = first; seed <= last; seed++) {
    const failure = await new Run(seed, faults).play(scenario);
    if (failure) throw errorFor(seed, faults, failure);
  }
}

/** Gives them in one order, so that a seed means the same however they are listed. */
function checkFaults(faults: unknown): Fault[] {
  if (!Array.isArray(faults))
    throw new TypeError(wanted('faults', "an array, such as ['cut', 'expire']", faults));
  for (const fault of faults as Fault[])
    if (!FAULTS.includes(fault))
      throw new TypeError(wantedText('a fault', `one of ${FAULTS.join(', ')}`, fault));
  return FAULTS.filter((fault) => faults.includes(fault));
}

function errorFor(
  seed: number,
  faults: readonly Fault[],
  { summary, cause, details }: Failure,
): ExplorationError {
  const withFaults = faults.length > 0 ? `, faults: ['${faults.join("', '")}']` : '';
  const replay = `Replay it with { seed: ${seed}${withFaults} }.`;
  return new ExplorationError(`The run with seed ${seed} ${summary}\n\n${replay}\n\n${details}`, {
    seed,
    cause,
  });
}
