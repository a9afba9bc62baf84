/** A user's value, as fields of a record. JSON is kept as it is, to be readable and to compare whatever the order of its keys. */
import { clone } from '../core/clone.js';
import type { ValueCodec } from '../core/codec.js';
import { MismatchError } from '../core/errors.js';

export interface StoredValue {
  readonly value?: unknown;
  /** A codec's bytes. */
  readonly base64?: string;
}

/** Throws for a value that cannot be stored. */
export function storeValue<T>(value: T, codec: ValueCodec<T>, path: string): StoredValue {
  const data = codec.encode(value);
  return codec.isJson ? { value: codec.decode(data, path) } : { base64: data.toString('base64') };
}

/** Gives a copy. */
export function loadValue<T>({ value, base64 }: StoredValue, codec: ValueCodec<T>, path: string): T {
  if ((codec.isJson ? base64 : value) !== undefined)
    throw new MismatchError(`the value was stored ${codec.isJson ? 'with' : 'without'} a codec`, { path });
  return base64 === undefined ? (clone(value) as T) : codec.decode(Buffer.from(base64, 'base64'), path);
}
