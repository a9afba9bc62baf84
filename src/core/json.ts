/** JSON that comes back as it went in. */
import { describe, quote } from './describe.js';

/** Node compares and clones by recursion, and runs out of stack at a little over twice this depth. */
export const MAX_DEPTH = 512;

/** It skips a byte order mark, which some editors put before what they save. */
const UTF8 = new TextDecoder();

export function parseJson(data: Buffer): unknown {
  return JSON.parse(UTF8.decode(data));
}

/** Whether parsed JSON has more than `levels` arrays and objects inside one another. */
export function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(levels - 1, item));
}

/**
 * Throws a `TypeError` for a value that JSON would change. It gives up with a `RangeError` as soon as the text is
 * sure to exceed `maxBytes`, so the work is bounded by that and not by the value.
 */
export function stringifyJson(root: unknown, maxBytes: number): string {
  const keys: (string | number)[] = [];
  const ancestors = new Set<object>();
  let leastBytes = 0;

  function count(bytes: number): void {
    leastBytes += bytes;
    if (leastBytes > maxBytes)
      throw new RangeError(
        `the encoded value must be at most ${maxBytes} bytes, but got ${leastBytes} or more`,
      );
  }

  function refuse(what: string): never {
    const where = keys.map((key) => `[${typeof key === 'string' ? quote(key) : key}]`).join('');
    throw new TypeError(`value${where} must survive JSON unchanged, but got ${what}`);
  }

  function copyOf(parent: object, key: string | number): unknown {
    keys.push(key);
    const item = copy((parent as Record<string | number, unknown>)[key]);
    keys.pop();
    return item;
  }

  function copyArray(array: readonly unknown[]): unknown[] {
    count(array.length);
    const items = Array.from({ length: array.length }, (_, index) => copyOf(array, index));
    if (Object.keys(array).length > items.length) refuse('an array with named properties');
    return items;
  }

  function copyObject(object: object): object {
    const prototype = Object.getPrototypeOf(object) as object | null;
    if (prototype && Object.getPrototypeOf(prototype)) refuse(describe(object));
    if (prototype && Object.keys(prototype).length > 0) refuse('an object with inherited properties');
    const names = Object.keys(object);
    for (const name of names) count(name.length + '"":,'.length);
    return Object.fromEntries(names.map((name) => [name, copyOf(object, name)]));
  }

  /** The copy is what gets written, so a getter cannot give one thing to the check and another to the text. */
  function copy(value: unknown): unknown {
    count(typeof value === 'string' ? value.length + 2 : 1);
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value !== 'object') return Number.isFinite(value) ? value : refuse(describe(value));
    if (ancestors.has(value)) refuse('a cycle');
    if (ancestors.size === MAX_DEPTH)
      throw new RangeError(`value must be nested at most ${MAX_DEPTH} levels deep, but got a greater depth`);
    if (typeof (value as { toJSON?: unknown }).toJSON === 'function')
      refuse(`${describe(value)}, which has a toJSON method`);
    if (
      Object.getOwnPropertySymbols(value).some((key) =>
        Object.prototype.propertyIsEnumerable.call(value, key),
      )
    )
      refuse('a symbol as a key');
    ancestors.add(value);
    const copied = Array.isArray(value) ? copyArray(value) : copyObject(value);
    ancestors.delete(value);
    return copied;
  }

  return JSON.stringify(copy(root));
}
