/** How messages speak of what they met. Errors end up in logs, so users' values and stored data stay out of them. */
import { inspect, types } from 'node:util';

/** Characters that print as nothing, as a plain space, or that reorder the text around them. */
const INVISIBLE = /(?![ \t\r\n])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

function escaped(character: string): string {
  return `\\u{${character.codePointAt(0)!.toString(16).toUpperCase()}}`;
}

export function visible(text: string): string {
  return text.replace(INVISIBLE, escaped);
}

/** Only for a path or a name. */
export function quote(text: string): string {
  return visible(inspect(text, { maxStringLength: 200, breakLength: Infinity }));
}

/** Shows a number, a boolean, `null` or `undefined`. Of anything else it gives the type and the size. */
export function describe(value: unknown): string {
  if (typeof value === 'string') return `a string of length ${value.length}`;
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (typeof value !== 'object' || value === null) return inspect(value);
  if (Array.isArray(value)) return `an array of length ${value.length}`;
  if (types.isUint8Array(value)) return `${value.length} bytes`;
  const name: unknown = (Object.getPrototypeOf(value) as object | null)?.constructor?.name;
  return typeof name === 'string' && name !== '' && name !== 'Object'
    ? `an instance of ${name}`
    : 'an object';
}

/** Reads a property of anything that can be thrown. A getter or a proxy that throws counts as having none. */
export function fieldOf(thrown: unknown, name: string): unknown {
  try {
    return (thrown as Record<string, unknown> | undefined)?.[name];
  } catch {
    return undefined;
  }
}

/** Gives the size of data that could not be read, and points out what would make it look sound in an editor. */
export function describeStored(data: Buffer): string {
  const text = data.toString();
  const [hidden] = (text.includes('\ufffd') ? null : text.match(INVISIBLE)) ?? [];
  if (hidden === undefined) return describe(data);
  return `${describe(data)} with the invisible character ${escaped(hidden)} at byte ${data.indexOf(hidden)}`;
}
