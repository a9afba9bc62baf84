/** What a primitive gives the line: a rule, and how a waiter sleeps under it. */
import type { NodeEvent, Watcher } from '../../client/watcher.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Reader } from '../../core/reader.js';
import type { Stat } from '../../core/znode.js';
import type { Family, Notes } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';
import type { Rule } from '../../format/rules.js';
import type { Entry } from './entry.js';

export interface Policy<S = unknown> {
  readonly family: Family;
  readonly rule: Rule<S>;
  /** What its nodes' names say, besides their claims. */
  readonly notes?: Notes;
  /** The line only orders its callers. Its grants guard nothing, so they are neither checked nor published. */
  readonly onlyOrders?: true;
  /**
   * Every claim is exclusive, and `sleep` makes sure of all that it is told by a view, however old. So of one
   * client's waiters only the foremost has to look.
   */
  readonly singleFile?: boolean;
  /** Its joins and departures may share requests with other lines'. Not with `readState`, or in an inner line. */
  readonly batches?: boolean;
  /** What the rule needs besides the line. It is read after the listing, so that the later state counts. */
  readState?(reader: Reader): Promise<S>;
  /** Sees each view before the rule is applied to one of our entries, and may throw. */
  inspect?(view: View<S>, entry: Entry): void;
  /**
   * Waits until the entry may be admitted, and gives the next view, or `'admitted'` if it knows without one.
   * It must watch a node that has to change first. By default that is the nearest blocker.
   */
  sleep?(sleeper: Sleeper<S>, view: View<S>): Promise<View<S> | 'admitted'>;
  /**
   * Looks whether a dead waiter ahead is holding the entry up. One of a client's long waiters runs this, and again
   * a little after each change to what it has read through `watcher`. If it throws, the entry fails.
   */
  standBy?(sleeper: Sleeper<S>, watcher: Watcher): Promise<void>;
  admitted?(entry: Entry, view: View<S>): void;
}

/** A line at one moment. Callers share it. */
export interface View<S> {
  readonly contenders: readonly Contender[];
  readonly state: S;
  /** How many at the front hold. */
  readonly admitted: number;
  /** Views are numbered as their reads begin. They may reach their callers in another order. */
  readonly serial: number;
}

/** An entry that is waiting, and its means to. */
export interface Sleeper<S> {
  readonly entry: Entry;
  readonly watcher: Watcher;
  /** Cancelled when the entry is no longer wanted, or has been admitted. */
  readonly stop: Cancellation;
  /** The line is moving fast, so it pays to spend requests on being ready early. */
  readonly hurry: boolean;
  /** The name of this client's entry that was last admitted to the line. */
  readonly lastAdmitted: string | undefined;
  /** Lists the line, with no watch unless `reader` watches. */
  look(reader?: Reader): Promise<View<S>>;
  /** Watches a node of the line, or gives `undefined` if it has gone. */
  watch(name: string): Promise<Stat | undefined>;
  /** Sleeps until something that `watcher` watches changes. */
  next(): Promise<NodeEvent[]>;
}
