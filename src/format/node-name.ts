/** How users' text becomes a node's name. Locks are found by these names, so the mapping never changes. */
import { createHash } from 'node:crypto';
import { wanted } from '../core/arguments.js';

/** Fixed ranges, since what Unicode calls a letter differs between versions of Node. */
const NOT_PLAIN = /[^\w.@:+=,\-\u00c0-\u1fff\u3041-\ud7a3]/gu;
/** `.` and `..`, and whatever could be read as a contender. */
const RESERVED = /^\.\.?$|(lock-|__|^_c_.*)-?\d{10}$/;
const MAX_BYTES = 255;
const KEPT_CHARACTERS = 64;

function escape(character: string): string {
  // A lone surrogate has no UTF-8.
  if (/\p{Surrogate}/u.test(character)) return `%u${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/**
 * Turns any string into one name that every primitive accepts, as in `/locks/customers/${toNodeName(id)}`.
 * Different strings give different names, and plain ones stay as they are.
 */
export function toNodeName(text: string): string {
  if (typeof text !== 'string') throw new TypeError(wanted('text', 'a string', text));
  const name = text.slice(0, MAX_BYTES + 1).replace(NOT_PLAIN, escape) || '%';
  const safe = RESERVED.test(name) ? name.slice(0, -1) + escape(name.at(-1)!) : name;
  if (Buffer.byteLength(safe) <= MAX_BYTES) return safe;
  const hash = createHash('sha256').update(text, 'utf16le').digest('hex').slice(0, 40);
  return `${name.slice(0, KEPT_CHARACTERS)}~${hash}`;
}
