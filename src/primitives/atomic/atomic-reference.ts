import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { checkOptions } from '../../core/arguments.js';
import { clone } from '../../core/clone.js';
import { ValueCodec, type CodecOptions } from '../../core/codec.js';
import { ENCODED_REFERENCE, JSON_REFERENCE } from '../../format/atomic.js';
import { Atomic, type Storage } from './atomic.js';

function storage<T>(codec: ValueCodec<T>, path: string): Storage<T, T> {
  if (codec.isJson) {
    return {
      schema: JSON_REFERENCE,
      store: (value) => ({ value: codec.decode(codec.encode(value), path) }),
      load: ({ value }) => clone(value) as T,
    };
  }
  return {
    schema: ENCODED_REFERENCE,
    store: (value) => ({ base64: codec.encode(value).toString('base64') }),
    load: ({ base64 }) => codec.decode(Buffer.from(base64 as string, 'base64'), path),
  };
}

/** A value shared by processes, changed by compare-and-set. Values are compared as encoded, not by identity. */
export interface AtomicReference<T> extends Atomic<T> {}

// A class's own constructors could not add `null` to the type of what they make.
/** Makes an `AtomicReference`. */
export const AtomicReference: {
  /** Does no I/O. The reference starts as `null` if this object creates it, which `get` never does. */
  new <T = unknown>(client: Client, path: string): AtomicReference<T | null>;
  /** Does no I/O. `initial` counts only if this object's first use creates the reference. */
  new <T>(client: Client, path: string, initial: T, options?: CodecOptions<T>): AtomicReference<T>;
} = class AtomicReference<T> extends Atomic<T> {
  constructor(client: Client, path: string, ...rest: [initial?: T, options?: CodecOptions<T>]) {
    const site = siteOf(client, path);
    const codec = new ValueCodec(checkOptions(rest[1], 'codec').codec);
    const isNamed = rest.length > 0;
    super(site, storage(codec, site.path), (isNamed ? rest[0] : null) as T, isNamed);
  }
};
