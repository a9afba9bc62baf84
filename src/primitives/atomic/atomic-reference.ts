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
export class AtomicReference<T> extends Atomic<T> {
  /** Does no I/O. `initial` counts only if this object's first use creates the reference. */
  constructor(client: Client, path: string, initial: T, options?: CodecOptions<T>) {
    const site = siteOf(client, path);
    super(site, storage(new ValueCodec(checkOptions(options, 'codec').codec), site.path), initial);
  }
}
