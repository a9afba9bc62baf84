/** Everything that decides a run, as data that fast-check can shrink to a few steps and faults. */
import fc from 'fast-check';
import { QUEUE_CAPACITY } from '../history/actor.js';
import { ALL_WORKLOADS, type Workload } from '../history/workloads.js';

const FAULTS = [
  'cut',
  'cut',
  'cut',
  'delay',
  'silence',
  'partition',
  'expire',
  'close',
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
  readonly workloads: readonly Workload[];
  readonly maxLatencyMs: number;
  /** A task is a list of steps, and a step is the seed from which it picks a workload and all its choices. */
  readonly clients: readonly { readonly fair: boolean; readonly tasks: readonly (readonly number[])[] }[];
  readonly faults: readonly Fault[];
}

const seeds = fc.noShrink(fc.noBias(fc.nat()));
const upTo = <T>(maxLength: number, item: fc.Arbitrary<T>, minLength = 1) =>
  fc.array(item, { minLength, maxLength, size: 'max' });

export function scenarios(workloads: readonly Workload[] = ALL_WORKLOADS): fc.Arbitrary<Scenario> {
  const fault = fc.record({
    kind: fc.constantFrom(...FAULTS),
    after: fc.oneof(fc.nat(6), fc.nat(80), fc.nat(80)),
    onWrite: fc.boolean(),
    length: fc.oneof(fc.nat(20), fc.nat(250)),
  });
  return fc.noBias(
    fc.record({
      seed: seeds,
      workloads: fc.uniqueArray(fc.constantFrom(...workloads), { minLength: 1, maxLength: 2 }),
      maxLatencyMs: fc.constantFrom(1, 4, 20),
      clients: upTo(QUEUE_CAPACITY, fc.record({ fair: fc.boolean(), tasks: upTo(4, upTo(8, seeds)) }), 2),
      faults: upTo(24, fault, 0),
    }),
  );
}
