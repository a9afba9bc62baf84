/** What the library stores in a node: a JSON object that names its kind and its format version. */
import { MAX_INT } from '../core/arguments.js';
import { describe, describeStored, quote } from '../core/describe.js';
import { MismatchError } from '../core/errors.js';
import { isDeeperThan, MAX_DEPTH, parseJson } from '../core/json.js';

const FORMAT_VERSION = 1;
/** Someone else's JSON may have anything under `kind`, so only a word is shown. */
const WORD = /^[\p{L}\p{Cf} ]{1,32}$/u;

export type Fields = Readonly<Record<string, unknown>>;

export function encodeRecord(kind: string, fields: object): Buffer {
  return Buffer.from(JSON.stringify({ kind, v: FORMAT_VERSION, ...fields }));
}

/** Gives `undefined` for data that is no record, such as another library's. */
export function parseRecord(data: Buffer): Fields | undefined {
  try {
    const parsed = parseJson(data) as Fields | null;
    return typeof parsed?.kind === 'string' ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** Gives the fields of a record of this kind, if `isValid` accepts them. */
export function decodeRecord(
  path: string,
  data: Buffer,
  kind: string,
  isValid: (fields: Fields) => boolean,
): Fields {
  const mismatch = (found: string): MismatchError =>
    new MismatchError(`expected a ${kind}, but found ${found}`, { path });
  const record = parseRecord(data);
  if (!record) throw mismatch(`foreign data of ${describeStored(data)}`);
  const { kind: storedKind, v, ...fields } = record;
  if (storedKind !== kind)
    throw mismatch(
      WORD.test(String(storedKind)) ? `the kind ${quote(String(storedKind))}` : 'an unknown kind',
    );
  if (v !== FORMAT_VERSION)
    throw mismatch(`format version ${describe(v)}; this release reads ${FORMAT_VERSION}`);
  if (!isValid(fields)) throw mismatch(`damaged data of ${describeStored(data)}`);
  // The record is one level itself, and each level takes two brackets.
  if (data.length > 2 * MAX_DEPTH && isDeeperThan(MAX_DEPTH + 1, fields))
    throw mismatch(`a value nested more than ${MAX_DEPTH} levels deep`);
  return fields;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function isBetween(value: unknown, min: number, max: number = MAX_INT): value is number {
  return Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
}

export function isDigits(value: unknown): value is string {
  return typeof value === 'string' && /^-?\d{1,20}$/.test(value);
}
