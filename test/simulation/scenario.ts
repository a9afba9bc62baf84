/** Everything that decides a run, as data. The seed alone makes it, and a failure is shrunk to a few steps and faults. */
import { Dice } from '../../src/testing/explore/dice.js';
import { QUEUE_CAPACITY } from '../history/actor.js';
import { ALL_WORKLOADS, type Workload } from '../history/workloads.js';
import { EPISODES, type EpisodeName } from './episodes/index.js';

export const SESSION_TIMEOUT_MS = 2000;

/** A workload takes one client a few calls, and an episode is a whole story. */
export type Activity = Workload | EpisodeName;
export const ALL_ACTIVITIES = [...ALL_WORKLOADS, ...Object.keys(EPISODES)] as Activity[];
const HOLDING: readonly Activity[] = ['lock', 'lock', 'readWrite', 'semaphore', 'election'];
const UPDATING: readonly Activity[] = ['counter', 'latch', 'ownerless', 'queue', 'topic'];

/** These strike the client whose message is about to arrive. */
const CLIENT_FAULTS = [
  'cut',
  'cut',
  'cut',
  'delay',
  'silence',
  'partition',
  'expire',
  'close',
  'crash',
  'pause',
  'abort',
  'abort',
] as const;
/** These strike its server, or the leader. faults.ts says what each does. */
const SERVER_FAULTS = [
  'election',
  'isolation',
  'split',
  'deposal',
  'flapping',
  'lag',
  'lag',
  'lateCommit',
  'lateForward',
  'throttling',
  'quota',
  'acl',
] as const;
const LEASE_FAULTS = [
  'silence',
  'partition',
  'delay',
  'expire',
  'cut',
  'crash',
  'pause',
  'election',
  'isolation',
  'split',
  'split',
  'deposal',
  'deposal',
  'lag',
  'lateForward',
] as const;

export type FaultKind = (typeof CLIENT_FAULTS | typeof SERVER_FAULTS)[number];

export interface Fault {
  readonly kind: FaultKind;
  /** How many messages pass between the previous fault and this one. */
  readonly after: number;
  /** It may then wait for where most can go wrong: a write or its reply, or the reply to either part of a holder's heartbeat. */
  readonly on: 'anything' | 'write' | 'multi' | 'sync';
  /** How long it lasts, in hundredths of the session timeout. */
  readonly length: number;
}

export interface Scenario {
  readonly seed: number;
  /** Few, so that the tasks contend. */
  readonly workloads: readonly Activity[];
  /** An episode is as much work as a whole task. */
  readonly maxEpisodes: number;
  readonly maxLatencyMs: number;
  readonly longHoldChance: number;
  /** The session timeout is from 2 to 20 ticks, as on a real server. */
  readonly ticksPerTimeout: number;
  readonly syncLimit: number;
  readonly clients: readonly {
    readonly fair: boolean;
    /** How fast its clocks run, against the servers'. */
    readonly clockRate: number;
    /** A task is a list of steps, and a step is the seed from which it picks a workload and all its choices. */
    readonly tasks: readonly (readonly number[])[];
  }[];
  readonly faults: readonly Fault[];
  /** These count and strike only the heartbeats of clients that have nodes: the long holders and waiters. */
  readonly heartbeatFaults: readonly Fault[];
}

const SMALL = { clients: 3, tasks: 2, steps: 3, episodes: 1, faults: 5, heartbeatFaults: 3 };
const LARGE = { clients: QUEUE_CAPACITY, tasks: 4, steps: 8, episodes: 4, faults: 24, heartbeatFaults: 8 };

/** Most are small. Some aim at the lease, some at lost replies, and the rest at anything. */
export function scenarioOf(seed: number, only?: readonly Activity[]): Scenario {
  const dice = new Dice(seed ^ 0x5bd1e995);
  const list = <T>(fewest: number, most: number, make: () => T) =>
    Array.from({ length: dice.between(fewest, most) }, make);
  const most = dice.chance(0.06) ? LARGE : SMALL;
  const aim = dice.pick(['lease', 'updates', ...Array<'anything'>(6).fill('anything')] as const);
  const activities = only ?? { lease: HOLDING, updates: UPDATING, anything: ALL_ACTIVITIES }[aim];
  const length = () => dice.pick([dice.between(0, 20), dice.between(0, 250), dice.between(100, 250)]);
  const fault = (): Fault => ({
    kind: dice.pick<FaultKind>(dice.chance(0.55) ? CLIENT_FAULTS : SERVER_FAULTS),
    after: dice.between(0, dice.pick([6, 25, 80])),
    on: dice.pick(['anything', 'write'] as const),
    length: length(),
  });
  const lostReply = (): Fault => ({
    kind: dice.pick(['lateCommit', 'lateForward', 'election', 'cut', 'isolation'] as const),
    after: dice.between(0, 20),
    on: 'write',
    length: dice.between(1, 40),
  });
  const heartbeatFault = (): Fault => ({
    kind: dice.pick(LEASE_FAULTS),
    after: dice.between(0, 8),
    on: 'anything',
    length: dice.between(0, 250),
  });
  const stranding = (): Fault => ({
    kind: dice.pick(dice.chance(0.75) ? (['split', 'deposal', 'flapping'] as const) : LEASE_FAULTS),
    after: dice.between(0, 3),
    on: dice.pick(['multi', 'sync'] as const),
    length: dice.between(130, 250),
  });
  const drifts = dice.chance(0.4);
  const hasFaults = dice.chance(0.9);
  return {
    seed,
    workloads: [...new Set(list(1, aim === 'anything' ? 2 : 1, () => dice.pick(activities)))],
    maxEpisodes: most.episodes,
    maxLatencyMs: dice.pick([1, 4, 20]),
    longHoldChance: aim === 'lease' ? 0.7 : dice.pick([0, 0, 0.05, 0.2, 0.5]),
    ticksPerTimeout: dice.pick([2, 4, 10, 20, 20]),
    syncLimit: dice.pick([5, 20, 60, 60]),
    clients: list(2, most.clients, () => ({
      fair: dice.chance(0.5),
      clockRate: drifts ? dice.pick([1 / 1.1, 1.1, 1.1 ** (2 * dice.next() - 1)]) : 1,
      tasks: list(1, most.tasks, () => list(1, most.steps, () => dice.between(0, 2 ** 31 - 1))),
    })),
    faults: hasFaults && aim !== 'lease' ? list(1, most.faults, aim === 'updates' ? lostReply : fault) : [],
    heartbeatFaults:
      aim === 'lease' || (hasFaults && dice.chance(0.5))
        ? list(1, most.heartbeatFaults, aim === 'lease' ? stranding : heartbeatFault)
        : [],
  };
}

/** Leaves out faults, tasks and steps for as long as it still fails. */
export async function shrink(scenario: Scenario, fails: (smaller: Scenario) => Promise<boolean>) {
  for (const smaller of reductionsOf(scenario)) if (await fails(smaller)) return shrink(smaller, fails);
  return scenario;
}

function* reductionsOf(scenario: Scenario): Iterable<Scenario> {
  const lessOne = <T>(items: readonly T[]) => items.map((_, i) => items.toSpliced(i, 1)).reverse();
  const { clients, faults, heartbeatFaults } = scenario;
  for (const fewer of lessOne(faults)) yield { ...scenario, faults: fewer };
  for (const fewer of lessOne(heartbeatFaults)) yield { ...scenario, heartbeatFaults: fewer };
  for (const [i, client] of clients.entries()) {
    const shorter = client.tasks.flatMap((steps, j) =>
      lessOne(steps).map((less) => client.tasks.with(j, less)),
    );
    for (const tasks of [...lessOne(client.tasks), ...shorter])
      yield { ...scenario, clients: clients.with(i, { ...client, tasks }) };
  }
}
