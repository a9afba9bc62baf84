import type { Results } from './connection.js';

export type ReadOp = 'getData' | 'getChildren' | 'exists';

/** Reads nodes, with or without watching them, so that one function serves both a query and a stream. */
export interface Reader {
  /** Gives `null` for an absent node. A reader that watches then watches for its creation. */
  read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null>;
  /** Like `read`, but it never watches. */
  peek<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null>;
  /**
   * Runs `read` once for all of a session's callers who ask under one `key` at about the same time. It starts
   * after each of them has asked, and watches for each that watches. They must not change its result.
   */
  share<T>(key: string, read: (reader: Reader) => Promise<T>): Promise<T>;
}
