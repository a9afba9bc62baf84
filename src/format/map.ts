/**
 * A map: a cell whose state is empty, and a node for each entry in its folder.
 *
 *     ~<id>/entries                           written by `destroy()`, for those who watch all below it
 *     ~<id>/entries/<bucket>                  written by each removal, with the removed entry's last writes
 *     ~<id>/entries/<bucket>/<name>           the key, the value, and its last writes
 *     ~<id>/entries/<bucket>/<name>/pin-<n>   ephemeral: a writer's proof that this is still the node that it read
 *     ~<id>/turns-<name>                      the line of a key's writers, while they contend
 *     ~<id>/computing-<name>                  the line of `computeIfAbsent`
 *
 * A name is the key's `toNodeName`, and its bucket follows from the name's hash.
 */
import { createHash } from 'node:crypto';
import { MismatchError } from '../core/errors.js';
import { nameOf } from '../core/paths.js';
import type { Reader } from '../core/reader.js';
import type { Schema } from './cell.js';
import { toNodeName } from './node-name.js';
import { decodeRecord, encodeRecord, parseRecord, type Fields } from './record.js';
import type { StoredValue } from './value.js';

const ENTRIES = 'entries';
const BUCKETS = Array.from({ length: 64 }, (_, i) => `${ENTRIES}/${i.toString(16).padStart(2, '0')}`);

/** This many of the longest names, and 400 more that writers add at once, fit the 1 MiB that Java's client can list. */
export const MAX_BUCKET_ENTRIES = 3600;
/** At this size a bucket is eight standard deviations short of full. */
export const SURE_ENTRIES = 200_000;

export const MAP: Schema = {
  kind: 'ConcurrentMap',
  isValid: () => true,
  nodes: Object.fromEntries([ENTRIES, ...BUCKETS].map((name) => [name, 'persistent'])),
  bell: ENTRIES,
};

export interface StoredEntry extends StoredValue {
  readonly key: string;
}

export const entriesPath = (folder: string): string => `${folder}/${ENTRIES}`;
export const bucketPaths = (folder: string): string[] => BUCKETS.map((bucket) => `${folder}/${bucket}`);
export const pinPath = (entry: string, id: string): string => `${entry}/pin-${id}`;
export const keyTurnsPath = (folder: string, name: string): string => `${folder}/turns-${name}`;
export const computingPath = (folder: string, name: string): string => `${folder}/computing-${name}`;

export function entryPath(folder: string, name: string): string {
  return `${folder}/${BUCKETS[createHash('sha256').update(name).digest()[0]! % BUCKETS.length]}/${name}`;
}

/** It lists nothing, so it costs the same at any size. */
export async function countEntries(folder: string, reader: Reader): Promise<number> {
  const buckets = await Promise.all(bucketPaths(folder).map((bucket) => reader.read('exists', bucket)));
  return buckets.reduce((sum, bucket) => sum + (bucket?.numChildren ?? 0), 0);
}

/** Whether a node below the map's `entries` is an entry, and no bucket or pin. */
export function isEntryPath(folder: string, path: string): boolean {
  return path.slice(folder.length).split('/').length === 4;
}

/** Gives `undefined` for a name that does not tell, as that of a long key does not. */
export function keyOf(name: string): string | undefined {
  const key = name.replace(/%u([\dA-F]{4})|(?:%[\dA-F]{2})+/g, (bytes, surrogate?: string) =>
    surrogate
      ? String.fromCharCode(parseInt(surrogate, 16))
      : Buffer.from(bytes.replaceAll('%', ''), 'hex').toString(),
  );
  return toNodeName(key) === name ? key : undefined;
}

export function encodeEntry(entry: StoredEntry, recent: readonly string[]): Buffer {
  return encodeRecord(MAP.kind, { ...entry, recent });
}

export function decodeEntry(path: string, data: Buffer): { entry: StoredEntry; recent: string[] } {
  const isValid = (fields: Fields): boolean =>
    typeof fields.key === 'string' &&
    Array.isArray(fields.recent) &&
    ('base64' in fields ? typeof fields.base64 === 'string' : 'value' in fields);
  const { recent, ...fields } = decodeRecord(path, data, MAP.kind, isValid);
  const entry = fields as unknown as StoredEntry;
  if (toNodeName(entry.key) !== nameOf(path))
    throw new MismatchError('expected the entry of this key, but found that of another', { path });
  return { entry, recent: recent as string[] };
}

/** What a removal leaves in its bucket. */
export function encodeRemoval(recent: readonly string[]): Buffer {
  return encodeRecord(MAP.kind, { recent });
}

/** The last writes that an entry or a bucket lists. Only a lost reply needs them, so what is damaged lists none. */
export function recentIn(data: Buffer | undefined): readonly unknown[] {
  const recent = data && parseRecord(data)?.recent;
  return Array.isArray(recent) ? recent : [];
}
