/** How users' values become bytes. */
import { types } from 'node:util';
import { checkBytes, wanted } from './arguments.js';
import { describe, describeStored } from './describe.js';
import { MismatchError } from './errors.js';
import { parseJson, stringifyJson } from './json.js';
import { noop } from './undo.js';

/** Turns values into bytes and back, in place of JSON. Equal values should give equal bytes. */
export interface Codec<T> {
  /** Gives the stored form of a value. */
  encode(value: T): string | Uint8Array;
  /** Gives the value back, or throws. It also runs before each write, so that nothing unreadable is stored. */
  decode(data: Buffer): T;
}

/** The option of whatever stores users' values. */
export interface CodecOptions<T> {
  /** Default: JSON, refusing values that it would change. Encoded values may be up to 512 KiB. */
  readonly codec?: Codec<T> | undefined;
}

/** Leaves room in a node for the value as base64. */
const MAX_VALUE_BYTES = 512 * 1024;

const json: Codec<unknown> = {
  encode: (value) => stringifyJson(value, MAX_VALUE_BYTES),
  decode: parseJson,
};

/**
 * A user's codec or JSON, with the size limit and errors that name the node. What `decode` throws is never kept
 * as a cause: parsers and validators quote their input.
 */
export class ValueCodec<T> {
  readonly isJson: boolean;
  readonly #codec: Codec<T>;

  constructor(codec?: Codec<T>) {
    if (codec !== undefined && (typeof codec?.encode !== 'function' || typeof codec.decode !== 'function')) {
      throw new TypeError(wanted('codec', 'an object with encode and decode functions', codec));
    }
    this.isJson = codec === undefined;
    this.#codec = codec ?? (json as Codec<T>);
  }

  encode(value: T): Buffer {
    const data = checkBytes('the encoded value', this.#codec.encode(value), MAX_VALUE_BYTES);
    if (!this.isJson) this.#checkReadable(data);
    return data;
  }

  decode(data: Buffer, path: string): T {
    try {
      return this.#codec.decode(data);
    } catch (error) {
      const what = this.isJson
        ? `${describeStored(data)}: it is not JSON`
        : `${describe(data)}: the codec threw ${describe(error)}`;
      throw new MismatchError(`cannot decode a value of ${what}`, { path });
    }
  }

  /** Like `decode`, but gives `undefined` where that throws. */
  tryDecode(data: Buffer): { value: T } | undefined {
    try {
      // A copy, since a codec may decode in place.
      return { value: this.#codec.decode(this.isJson ? data : Buffer.from(data)) };
    } catch {
      return undefined;
    }
  }

  #checkReadable(data: Buffer): void {
    let decoded: unknown;
    try {
      // A copy, since a codec may decode in place.
      decoded = this.#codec.decode(Buffer.from(data));
    } catch (error) {
      throw new TypeError(
        `value must be one that the codec can read back, but decode threw ${describe(error)} for its ${describe(data)}`,
      );
    }
    if (!types.isPromise(decoded)) return;
    // The error below stands for whatever it rejects with.
    decoded.catch(noop);
    throw new TypeError("the codec's decode must be synchronous, but it gave a promise");
  }
}
