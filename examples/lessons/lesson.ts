import type { Fault, World } from 'zookeeper-concurrent/testing';

/** A program that is right on the JVM and wrong across machines, and its fix. */
export interface Lesson {
  /** What the program does, and why that is enough on the JVM. */
  readonly story: string;
  readonly faults: readonly Fault[];
  readonly broken: (world: World) => Promise<void>;
  /** What the report of its failure must show, so that a seed which breaks it for another reason is not chosen. */
  readonly evidence: readonly RegExp[];
  /** What went wrong, and what `fixed` does about it. */
  readonly moral: string;
  readonly fixed: (world: World) => Promise<void>;
}
