/** Checks of what callers pass in. Each error says what was wanted and what came. */
import { inspect } from 'node:util';

/** Java's `Integer.MAX_VALUE`, the limit of counts and permits. */
export const MAX_INT = 2 ** 31 - 1;
export const MIN_INT = -(2 ** 31);
const MAX_NAME_LENGTH = 256;

export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 5, breakLength: Infinity });
}

export function wanted(name: string, what: string, value: unknown): string {
  return `${name} must be ${what}, but got ${show(value)}`;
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
export function checkName(name: string, value: unknown): string {
  if (typeof value !== 'string') throw new TypeError(wanted(name, 'a string', value));
  if (value === '' || value.length > MAX_NAME_LENGTH || /\p{Surrogate}/u.test(value)) {
    throw new RangeError(wanted(name, `text of 1 to ${MAX_NAME_LENGTH} characters`, value));
  }
  return value;
}

/** An unknown name is refused: ignoring a misspelt `timeout` would be a hang. */
export function checkOptions<T extends object>(
  options: T | undefined,
  ...names: (keyof T & string)[]
): Partial<T> {
  if (options === undefined) return {};
  if (typeof options !== 'object' || options === null || options instanceof AbortSignal) {
    throw new TypeError(wanted('options', 'an object of named options', options));
  }
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !(names as string[]).includes(name))
      throw new TypeError(`there is no option ${show(name)} here; the options are ${names.join(', ')}`);
  }
  return options;
}

export function checkSize(name: string, data: Buffer, maxBytes: number): Buffer {
  if (data.length <= maxBytes) return data;
  throw new RangeError(`${name} must be at most ${maxBytes} bytes, but got ${data.length} bytes`);
}

/** Copies, so that the caller may reuse its buffer while the request waits for a link. */
export function checkBytes(name: string, data: unknown, maxBytes: number): Buffer {
  if (typeof data === 'string' || data instanceof Uint8Array)
    return checkSize(name, Buffer.from(data), maxBytes);
  throw new TypeError(wanted(name, 'a string or a Uint8Array', data));
}
