/** Checks of what callers pass in. Each error says what was wanted, and describes what came. */
import { types } from 'node:util';
import { describe, quote } from './describe.js';

/** Java's `Integer.MAX_VALUE`, the limit of counts and permits. */
export const MAX_INT = 2 ** 31 - 1;
export const MIN_INT = -(2 ** 31);
const MAX_NAME_LENGTH = 256;

export function wanted(name: string, what: string, value: unknown): string {
  return `${name} must be ${what}, but got ${describe(value)}`;
}

/** Like `wanted`, for an argument whose text may be shown: a path, or one of a few words. */
export function wantedText(name: string, what: string, value: unknown): string {
  return `${name} must be ${what}, but got ${typeof value === 'string' ? quote(value) : describe(value)}`;
}

export function checkNumber(name: string, value: unknown): number {
  if (typeof value !== 'number') throw new TypeError(wanted(name, 'a number', value));
  if (Number.isNaN(value)) throw new RangeError(wanted(name, 'a number', value));
  return value;
}

export function checkInteger(name: string, value: unknown, min: number, max: number = MAX_INT): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value + 0;
  const message = wanted(name, `an integer from ${min} to ${max}`, value);
  throw typeof value === 'number' ? new RangeError(message) : new TypeError(message);
}

export function checkBoolean(name: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw new TypeError(wanted(name, 'true or false', value));
  return value;
}

export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw new TypeError(wanted(name, 'a function', value));
}

/** A label or an id chosen by the user. */
export function checkName(name: string, value: unknown, maxLength: number = MAX_NAME_LENGTH): string {
  if (typeof value !== 'string') throw new TypeError(wanted(name, 'a string', value));
  if (value === '' || value.length > maxLength || /\p{Surrogate}/u.test(value)) {
    throw new RangeError(wanted(name, `well-formed text of 1 to ${maxLength} characters`, value));
  }
  return value;
}

/** Whether its properties are what it holds, unlike those of a promise, a collection or another built-in. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Symbol.iterator in value || 'then' in value)
    return false;
  return Object.prototype.toString.call(value) === '[object Object]' || types.isModuleNamespaceObject(value);
}

/** Its properties, with those that it inherits from a class or from defaults, and whether a class gives it methods. */
function membersOf(record: object): { fields: string[]; hasMethods: boolean } {
  const members = { fields: Object.keys(record), hasMethods: false };
  let from = Object.getPrototypeOf(record) as object | null;
  // Each realm has an `Object.prototype` of its own.
  for (; from && !Object.hasOwn(from, 'isPrototypeOf'); from = Object.getPrototypeOf(from) as object | null) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(from))) {
      if (typeof value !== 'function') members.fields.push(name);
      else if (name !== 'constructor') members.hasMethods = true;
    }
  }
  return members;
}

/**
 * Checks an object of settings, so that none is dropped in silence: ignoring a misspelt `timeout` would be a hang,
 * and a misspelt `permissions` would allow everything. `null` does not ask for a default.
 */
export function checkFields(name: string, record: unknown, names: readonly string[]): void {
  const refuse = (): never => {
    throw new TypeError(wanted(name, `a plain object with any of ${names.join(', ')}`, record));
  };
  if (!isRecord(record)) return refuse();
  const { fields, hasMethods } = membersOf(record);
  // It may keep its settings behind a method, as configuration libraries do.
  if (hasMethods && !fields.some((field) => names.includes(field))) refuse();
  for (const field of fields) {
    const value = record[field];
    if (value !== undefined && !names.includes(field)) {
      const place = name === 'options' ? 'here' : `in ${name}`;
      throw new TypeError(`there is no option ${quote(field)} ${place}; the options are ${names.join(', ')}`);
    }
    if (value === null) throw new TypeError(wanted(field, 'given a value or left out', value));
  }
}

export function checkOptions<T extends object>(
  options: T | undefined,
  ...names: (keyof T & string)[]
): Partial<T> {
  if (options === undefined) return {};
  checkFields('options', options, names);
  return options;
}

/** Copies, so that the caller may reuse its buffer while the request waits for a link. */
export function checkBytes(name: string, data: unknown, maxBytes: number): Buffer {
  if (typeof data !== 'string' && !types.isUint8Array(data))
    throw new TypeError(wanted(name, 'a string or a Uint8Array', data));
  const bytes = Buffer.byteLength(data);
  if (bytes > maxBytes)
    throw new RangeError(`${name} must be at most ${maxBytes} bytes, but got ${bytes} bytes`);
  return Buffer.from(data);
}
