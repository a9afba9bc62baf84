/** How some work has ended, as fields of a record: with a value, with an error, or cancelled. */
import type { ValueCodec } from '../core/codec.js';
import { describe, fieldOf, quote } from '../core/describe.js';
import { CancellationError, ExecutionError } from '../core/errors.js';
import type { Fields } from './record.js';
import { loadValue, storeValue, type StoredValue } from './value.js';

/** A failure must be recorded whatever its size, so a longer text is cut. Escaped, both still fit a node. */
const MAX_TEXT = { name: 256, message: 65_536 };

export interface StoredError {
  readonly name: string;
  readonly message: string;
}

export type Outcome =
  /** `undefined` has no field. */
  | ({ readonly status: 'completed' } & StoredValue)
  | { readonly status: 'failed'; readonly error: StoredError }
  | { readonly status: 'cancelled' };

export const CANCELLED: Outcome = { status: 'cancelled' };

export function isOutcome({ status, base64, error }: Fields): boolean {
  if (status === 'completed') return base64 === undefined || typeof base64 === 'string';
  const { name, message } = (error ?? {}) as Fields;
  return status === 'failed'
    ? typeof name === 'string' && typeof message === 'string'
    : status === 'cancelled';
}

/** Throws for a value that cannot be stored. */
export function completedWith<T>(value: T, codec: ValueCodec<T>, path: string): Outcome {
  if (value === undefined) return { status: 'completed' };
  return { status: 'completed', ...storeValue(value, codec, path) };
}

function messageOf(thrown: unknown): string {
  const message = typeof thrown === 'string' ? thrown : fieldOf(thrown, 'message');
  return typeof message === 'string' ? message : describe(thrown);
}

/** Takes anything that can be thrown. */
export function failedWith(thrown: unknown): Outcome {
  const name = fieldOf(thrown, 'name');
  // Node reports a failure to connect to any of a host's addresses as an `AggregateError` with no message.
  const inner = fieldOf(thrown, 'errors');
  const message = messageOf(thrown) || (Array.isArray(inner) ? inner.map(messageOf).join('; ') : '');
  const cut = (text: string, most: number): string =>
    text.length > most ? `${text.slice(0, most - 1)}…` : text;
  const error = {
    name: cut(typeof name === 'string' ? name : 'Error', MAX_TEXT.name),
    message: cut(message, MAX_TEXT.message),
  };
  return { status: 'failed', error };
}

/** An `Error` with the stored name and message. It has no frames, since those of this process would mislead. */
export function errorFrom({ name, message }: StoredError): Error {
  return Object.assign(new Error(message), { name, stack: `${name}: ${message}` });
}

/** What a future's `get` makes of an outcome: the value, or else an `ExecutionError` or a `CancellationError`. */
export function resultOf<T>(outcome: Outcome, codec: ValueCodec<T>, path: string): T {
  if (outcome.status === 'cancelled') throw new CancellationError('the future was cancelled', { path });
  if (outcome.status === 'failed') {
    const { name, message } = outcome.error;
    const cause = errorFrom(outcome.error);
    throw new ExecutionError(`the future failed with ${quote(`${name}: ${message}`)}`, { path, cause });
  }
  return loadValue(outcome, codec, path);
}
