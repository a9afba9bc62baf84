/** Turns a recording into what the library must do. Every departure from the JDK is decided here. */
import { Ledger } from './ledger.js';
import { permitsOf, type Outcome, type Scenario, type Staging, type Step } from './scenario.js';

/** The deliberate differences. ../differences.test.ts has a test of each. */
export const DIFFERENCES = {
  barging: 'leased permits are not taken past the queue',
  drain: 'drainPermits on leased permits does not jump the queue',
  upgrade: 'waiting for the write lock with only a read hold is refused',
  awaitWithReadHold: 'waiting on a condition with a read hold is refused',
  readLockCount: "getReadLockCount learns of other clients' re-entries with a delay",
  threads: "only this client's Tasks are named",
  unownedRelease: 'leased permits are released only by their holder',
  negativeSize: 'leased permits cannot start negative',
} as const;

export type Difference = keyof typeof DIFFERENCES;

export interface PlannedStep extends Step {
  /** The call is made by a new Task, not the actor's own. */
  readonly byStandIn?: true;
  /** How many are queued once the step is over. */
  readonly queued: number;
  /** Its position in the recording, from 1. */
  readonly number: number;
}

export interface Departure {
  readonly difference: Difference;
  /** Whether the step was replaced by ones that check our behaviour and then reach the JDK's state. */
  readonly replaced: boolean;
  /** How many recorded steps are not replayed in any form. */
  readonly leftOut: number;
}

export interface Plan {
  readonly scenario: Scenario;
  readonly steps: readonly PlannedStep[];
  readonly departures: readonly Departure[];
  /** The constructor's arguments. */
  readonly args: Scenario['args'];
}

interface Ruling {
  readonly difference: Difference;
  /** What is replayed in the step's place. */
  readonly instead: readonly (Step & { byStandIn?: true })[];
  /** The JDK is now in a state that the library cannot reach, so the steps after this one say nothing. */
  readonly diverges?: boolean;
}

const MISUSE = { threw: 'IllegalMonitorStateException' };

export function planOf(scenario: Scenario, staging: Staging): Plan {
  const ledger = new Ledger();
  const steps: PlannedStep[] = [];
  const departures: Departure[] = [];
  const [size, ...otherArgs] = scenario.args;
  if (staging.leased && otherArgs[0] === false) {
    const departure = { difference: 'barging', replaced: false, leftOut: scenario.steps.length } as const;
    return { scenario, steps, departures: [departure], args: scenario.args };
  }
  const startsInDebt = staging.leased && size < 0 && scenario.steps.length > 0;
  if (startsInDebt) {
    const { actor } = scenario.steps[0]!;
    steps.push({
      actor,
      op: 'runUpDebt',
      args: [-size],
      expect: { returned: null },
      byStandIn: true,
      number: 0,
      queued: 0,
    });
    departures.push({ difference: 'negativeSize', replaced: true, leftOut: 0 });
  }
  for (const [index, step] of scenario.steps.entries()) {
    const ruling =
      scenario.primitive === 'Semaphore' ? onPermits(step, ledger, staging) : onLock(step, ledger, staging);
    ledger.record(step);
    const number = index + 1;
    for (const each of ruling?.instead ?? [step]) steps.push({ ...each, number, queued: ledger.queued });
    if (!ruling) continue;
    const replaced = ruling.instead.length > 0;
    const leftOut = (replaced ? 0 : 1) + (ruling.diverges ? scenario.steps.length - number : 0);
    departures.push({ difference: ruling.difference, replaced, leftOut });
    if (ruling.diverges) break;
  }
  return { scenario, steps, departures, args: startsInDebt ? [0, ...otherArgs] : scenario.args };
}

function onPermits(step: Step, ledger: Ledger, { leased }: Staging): Ruling | undefined {
  const { actor, op, args = [], expect } = step;
  const permits = permitsOf(step);
  if (!leased) return undefined;
  if (op === 'tryAcquire' && args.length < 2 && expect.returned === true && ledger.queued > 0) {
    return { difference: 'barging', instead: [ours(step, { returned: false })], diverges: permits > 0 };
  }
  if (op === 'drainPermits' && (expect.returned as number) > 0 && ledger.queued > 0) {
    return { difference: 'drain', instead: [ours(step, { returned: 0 })], diverges: true };
  }
  const held = ledger.permits(actor);
  if (op === 'release' && permits > held) {
    return {
      difference: 'unownedRelease',
      instead: [{ ...step, op: 'releaseAndGrow', args: [held, permits - held] }],
    };
  }
  return undefined;
}

function onLock(step: Step, ledger: Ledger, { shared }: Staging): Ruling | undefined {
  const { actor, op, expect } = step;
  const reads = ledger.reads(actor);
  if (op.startsWith('writeLock.') && expect.blocked && reads > 0) {
    const refused = ours(step, op === 'writeLock.tryLock' ? { returned: false } : MISUSE);
    // Another owner waits behind the actor's read hold just as the actor itself does on the JDK.
    return { difference: 'upgrade', instead: [refused, { ...step, byStandIn: true }] };
  }
  if (op.startsWith('condition.await') && !expect.threw && reads > 0) {
    return { difference: 'awaitWithReadHold', instead: [ours(step, MISUSE)], diverges: true };
  }
  if (op === 'getReadLockCount' && !shared) {
    const settled = { ...step, op: 'settledReadLockCount', args: [expect.returned] };
    return { difference: 'readLockCount', instead: [settled] };
  }
  const waiting = op === 'getWaitingThreads' && (expect.returned as string[] | undefined)?.length;
  if (waiting && !shared) {
    const counted = ours({ ...step, op: 'getWaitQueueLength' }, { returned: waiting });
    return { difference: 'threads', instead: [ours(step, { returned: [] }), counted] };
  }
  return undefined;
}

/** The same call, with our outcome and no effect on anyone else. */
function ours({ actor, op, args }: Step, expect: Outcome): Step {
  return { actor, op, args, expect };
}
