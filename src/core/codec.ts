/** How users' values become bytes. */
import { checkBytes, show, wanted } from './arguments.js';
import { MismatchError } from './errors.js';

/** Turns values into bytes and back, in place of JSON. Equal values should give equal bytes. */
export interface Codec<T> {
  /** Gives the stored form of a value. */
  encode(value: T): string | Uint8Array;
  /** Gives the value back, or throws. */
  decode(data: Buffer): T;
}

/** The option of whatever stores users' values. */
export interface CodecOptions<T> {
  /** Default: JSON, refusing values that it would change. Encoded values may be up to 512 KiB. */
  readonly codec?: Codec<T> | undefined;
}

/** Leaves room in a node for the value as base64. */
const MAX_VALUE_BYTES = 512 * 1024;

function checkJson(value: unknown, where: string, ancestors: Set<unknown>): void {
  const refuse = (what: string): never => {
    throw new TypeError(`${where} must survive JSON unchanged, but got ${what}`);
  };
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return;
  if (typeof value !== 'object') {
    if (!Number.isFinite(value)) refuse(show(value));
    return;
  }
  if (ancestors.has(value)) refuse('a cycle');
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null;
  if (!isPlain && !Array.isArray(value)) refuse(`an instance of ${value.constructor.name}`);
  const keys = Reflect.ownKeys(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key));
  if (keys.some((key) => typeof key === 'symbol')) refuse('a symbol as a key');
  if (Array.isArray(value) && keys.length > value.length) refuse('an array with named properties');
  ancestors.add(value);
  const entries = Array.isArray(value) ? value.entries() : Object.entries(value);
  for (const [key, item] of entries) checkJson(item, `${where}[${show(key)}]`, ancestors);
  ancestors.delete(value);
}

const json: Codec<unknown> = {
  encode(value) {
    checkJson(value, 'value', new Set());
    return JSON.stringify(value);
  },
  decode: (data) => JSON.parse(data.toString()) as unknown,
};

/** A user's codec or JSON, with the size limit and errors that name the node. */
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
    return checkBytes('the encoded value', this.#codec.encode(value), MAX_VALUE_BYTES);
  }

  decode(data: Buffer, path: string): T {
    try {
      return this.#codec.decode(data);
    } catch (cause) {
      throw new MismatchError(`cannot decode the value ${show(data.toString())}`, { path, cause });
    }
  }
}
