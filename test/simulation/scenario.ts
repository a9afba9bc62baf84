/** Everything that decides a run, as data that fast-check can shrink to a few steps and faults. */
import fc from 'fast-check';
import { QUEUE_CAPACITY } from '../history/actor.js';
import { ALL_WORKLOADS, type Workload } from '../history/workloads.js';
import { EPISODES, type EpisodeName } from './episodes/index.js';

/** A workload takes one client a few calls, and an episode is a whole story. */
export type Activity = Workload | EpisodeName;
const ALL_ACTIVITIES = [...ALL_WORKLOADS, ...Object.keys(EPISODES)] as Activity[];

const FAULTS = [
  'cut',
  'cut',
  'cut',
  'delay',
  'silence',
  'partition',
  'expire',
  'close',
  'crash',
  'abort',
  'abort',
] as const;

/** It strikes the client whose message is about to arrive. */
export interface Fault {
  readonly kind: (typeof FAULTS)[number];
  /** How many messages pass between the previous fault and this one. */
  readonly after: number;
  /** It then waits for a write or the reply to one, which is where most can go wrong. */
  readonly onWrite: boolean;
  /** How long a delay, silence or partition lasts, in hundredths of the session timeout. */
  readonly length: number;
}

export interface Scenario {
  readonly seed: number;
  /** Few, so that the tasks contend. */
  readonly workloads: readonly Activity[];
  readonly maxLatencyMs: number;
  readonly longHoldChance: number;
  /** A task is a list of steps, and a step is the seed from which it picks a workload and all its choices. */
  readonly clients: readonly { readonly fair: boolean; readonly tasks: readonly (readonly number[])[] }[];
  readonly faults: readonly Fault[];
  /** These count and strike only the heartbeats of clients that have nodes: the long holders and waiters. */
  readonly heartbeatFaults: readonly Fault[];
}

const seeds = fc.noShrink(fc.noBias(fc.nat()));
const upTo = <T>(maxLength: number, item: fc.Arbitrary<T>, minLength = 1) =>
  fc.array(item, { minLength, maxLength, size: 'max' });

export function scenarios(workloads: readonly Activity[] = ALL_ACTIVITIES): fc.Arbitrary<Scenario> {
  const fault = fc.record({
    kind: fc.constantFrom(...FAULTS),
    after: fc.oneof(fc.nat(6), fc.nat(80), fc.nat(80)),
    onWrite: fc.boolean(),
    length: fc.oneof(fc.nat(20), fc.nat(250), fc.integer({ min: 100, max: 250 })),
  });
  const heartbeatFault = fc.record({
    kind: fc.constantFrom('silence', 'partition', 'delay', 'expire', 'cut', 'crash'),
    after: fc.nat(6),
    onWrite: fc.constant(false),
    length: fc.integer({ min: 0, max: 250 }),
  });
  return fc.noBias(
    fc.record({
      seed: seeds,
      workloads: fc.uniqueArray(fc.constantFrom(...workloads), { minLength: 1, maxLength: 2 }),
      longHoldChance: fc.constantFrom(0, 0.05, 0.2, 0.5),
      maxLatencyMs: fc.constantFrom(1, 4, 20),
      clients: upTo(QUEUE_CAPACITY, fc.record({ fair: fc.boolean(), tasks: upTo(4, upTo(8, seeds)) }), 2),
      faults: fc.oneof(upTo(1, fault, 0), { arbitrary: upTo(24, fault, 0), weight: 4 }),
      heartbeatFaults: fc.oneof(fc.constant([]), { arbitrary: upTo(8, heartbeatFault), weight: 2 }),
    }),
  );
}
