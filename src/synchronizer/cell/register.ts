/** What the combiner and the committer need to know of the node that they update. */
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import type { Outcome } from '../../client/write-once.js';
import type { Results, Write } from '../../core/connection.js';
import type { Stat } from '../../core/znode.js';

/** A state, and all that a write needs in order to replace just that one. */
export interface Basis<S> {
  readonly state: S;
  /** The ids of the last few writes, newest last. */
  readonly recent: readonly string[];
  readonly stat?: Stat;
}

/** One compare-and-set. */
export interface Swap<B> {
  /** The first fails if the incarnation has ended, and another if the basis is out of date. */
  readonly writes: readonly Write[];
  /** What stands after these steps have given these results. */
  applied(results: Results['multi']): B;
  /** Hears which step has failed. Gives true if that was no conflict, and the next attempt will get past it. */
  excuses?(write: Write): boolean;
}

/** A node that is changed by compare-and-set: a cell's `~state`, or one of many nodes in its folder. */
export interface Register<S, B extends Basis<S> = Basis<S>> {
  readonly site: Site;
  /** Tells it from every other register, those of other incarnations included. */
  readonly key: string;
  /** The incarnation's, which has the receipts. */
  readonly folder: string;
  /** Where its writers queue while they contend. It is in that folder. */
  readonly turns: string;
  /** A read that a write will check. */
  read(session: Session): Promise<B>;
  /** A read that callers are answered from. */
  confirm(session: Session): Promise<B>;
  /** A frugal swap must leave the length of every node's data as it is, if it can. See `fitted`. */
  swap(base: B, state: S, recent: string[], isFrugal: boolean): Swap<B>;
  /** What the stored nodes say of the write `id`, which was to replace `base`. An applied one may give its `mtime`. */
  trace(now: Session, base: B, id: string): Promise<Outcome<number | undefined>>;
  destroyed(): Error;
  /** Runs an attempt, when there is room for one. */
  pace?(attempt: () => Promise<void>): Promise<void>;
  /** No more updates are expected. */
  tidy?(): void;
}

/**
 * Encodes a record in exactly `bytes`, if dropping the oldest of `recent` makes room. Over a quota of bytes, the
 * server refuses any change of length.
 */
export function fitted(encode: () => Buffer, recent: string[], bytes: number): Buffer {
  let data = encode();
  while (data.length > bytes && recent.length > 1) data = (recent.shift(), encode());
  return Buffer.concat([data, Buffer.alloc(Math.max(0, bytes - data.length), ' ')]);
}
