/**
 * A cell: state in one node, and a folder for each of its lives, or incarnations.
 *
 *     <path>/~state                  the state, as a record that also names the incarnation
 *     <path>/~<id>                   the incarnation's folder, at data version 0 for as long as it lives
 *     <path>/~<id>/receipt-<write>   ephemeral: this write went through
 *     <path>/~<id>/bell              if the schema has one: touched by the changes that waiters care for, and by `destroy()`
 *     <path>/~<id>/turns             the line of writers, while they contend
 *     <path>/~<name>-<id>            a line of callers who wait for the state to change
 */
import type { CreateMode, Stat } from '../core/znode.js';
import { decodeRecord, encodeRecord, parseRecord, type Fields } from './record.js';

export const STATE_NODE = '~state';
export const BELL = 'bell';
/** How many of the latest writes the state lists. */
export const RECENT_WRITES = 16;

/** What one kind of primitive keeps in its cell. */
export interface Schema {
  readonly kind: string;
  /** Whether stored fields have the right shape. */
  isValid(fields: Fields): boolean;
  /** The nodes to create inside the incarnation's folder, parents first. */
  readonly nodes?: Readonly<Record<string, CreateMode>>;
  /** Which of those `destroy()` writes to, if it is not `bell`. */
  readonly bell?: string;
  /** For a state that depends on when it was written, which its writer cannot know: gives what it then amounts to. */
  stamp?(written: object, mtime: number): object;
}

/**
 * A state with `lingers` has a container for its folder. `destroy()` writes the last state into that, and leaves
 * it to the server for as long as waiters have nodes there. So one that is slow to look still learns its outcome.
 * Its schema must have a persistent node, or the server would remove the folder of a living cell too.
 */
export interface Lingering {
  readonly lingers?: true;
}

export interface Snapshot<S> {
  /** The incarnation's. */
  readonly id: string;
  readonly state: S;
  readonly stat: Stat;
  /** The ids of the last few writes, newest last. */
  readonly recent: readonly string[];
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

export const statePath = (path: string): string => `${path}/${STATE_NODE}`;
export const folderPath = (path: string, id: string): string => `${path}/~${id}`;
export const receiptPath = (folder: string, write: string): string => `${folder}/receipt-${write}`;
export const turnsPath = (folder: string): string => `${folder}/turns`;
export const waitingLinePath = (path: string, name: string, id: string): string => `${path}/~${name}-${id}`;

export const isReceiptName = (name: string): boolean => name.startsWith('receipt-');

export function isFolderName(name: string): boolean {
  return name.startsWith('~') && UUID.test(name.slice(1));
}

export function encodeState(schema: Schema, id: string, state: object, recent: readonly string[]): Buffer {
  return encodeRecord(schema.kind, { ...state, id, recent });
}

export function decodeState<S>(
  path: string,
  schema: Schema,
  { data, stat }: { data: Buffer; stat: Stat },
): Snapshot<S> {
  const isValid = (fields: Fields): boolean =>
    typeof fields.id === 'string' &&
    UUID.test(fields.id) &&
    Array.isArray(fields.recent) &&
    schema.isValid(fields);
  const { id, recent, ...state } = decodeRecord(path, data, schema.kind, isValid);
  return snapshotOf(schema, { id: id as string, recent: recent as string[], state: state as S, stat });
}

/** A state as its readers see it. */
export function snapshotOf<S>(schema: Schema, written: Snapshot<S>): Snapshot<S> {
  if (!schema.stamp) return written;
  return { ...written, state: schema.stamp(written.state as object, written.stat.mtime) as S };
}

/** Whether this is the state of another incarnation, which may be of any kind. */
export function isSuccessor(data: Buffer, id: string): boolean {
  return !data.includes(id) && UUID.test(String(parseRecord(data)?.id));
}
