/**
 * What the benchmark says to a driver: the process, in Node or Java, that runs one side's clients.
 * Each command is a line of words on stdin, answered by a line of JSON on stdout, which is `{ error }` on failure.
 *
 *     prepare SHAPE CLIENTS TASKS HOLD_MS SERVERS ROOT MODE    connects and sets up, untimed
 *     run SECONDS [OPS]                                        gives a `Timing`; ends early after that many operations
 *     finish                                                   checks the totals and disconnects
 *     profile FILE                                             Node only: profiles the next run
 *
 * The server's counters are read on either side of `run`, so they leave out setting up and checking.
 */

export type Shape =
  | 'lock'
  | 'keys'
  | 'semaphore'
  | 'readWrite'
  | 'barrier'
  | 'phaser'
  | 'limiter'
  | 'mapGet'
  | 'mapPut'
  | 'countDown'
  | 'countDownBurst'
  | 'counter'
  | 'queue'
  | 'topic'
  | 'jobs'
  | 'backlog'
  | 'line'
  | 'heldLocks'
  | 'closingHolder'
  | 'closingLeader'
  | 'hammer'
  | 'loner';

export interface Load {
  readonly shape: Shape;
  /** Each has its own session. */
  readonly clients: number;
  /** Per client: threads in Java, async loops in Node. */
  readonly tasks: number;
  readonly holdMs?: number;
}

export interface Job extends Load {
  /** Each client connects to one server, and they take these in turn. */
  readonly addresses: readonly string[];
  /** An empty persistent node. */
  readonly root: string;
  readonly fair: boolean;
  /** Whether to use `withLock` and `withPermits`, instead of acquiring and releasing. */
  readonly scoped: boolean;
  /** Whether the objects' first use, which attaches them to their path, is timed too. */
  readonly young: boolean;
}

/** One hold, on the monotonic clock that a machine's processes share. */
export interface Span {
  readonly askedMs: number;
  readonly grantedMs: number;
  readonly leftMs: number;
}

export interface Timing {
  readonly ops: number;
  /** Until the last operation ends. None starts after the time is up. */
  readonly seconds: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
  /** Recorded by `hammer` and `loner` only. */
  readonly spans?: readonly Span[];
}

/** The persistent parents of the locks of the `keys` shape are `/keys/0` and on. */
export const KEYS = '/keys';
export const KEY_COUNT = 1000;

/** The permits a second of the `limiter` shape. */
export const LIMITER_RATE = 1000;
