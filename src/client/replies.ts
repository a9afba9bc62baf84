import type { Failure, FailureCode, Reply } from '../core/connection.js';
import { refusal } from '../core/errors.js';
import { MAX_EPHEMERAL_BYTES } from './ephemerals.js';

/** A reply that has outlasted any number of lost links. */
export type Answer<T> = Reply<T> & {
  /** An earlier copy of the request went unanswered, and may have taken effect. */
  readonly resent?: boolean;
};

/** Unwinds work that belongs to a session. `Runtime.acrossSessions` catches it and starts over. */
export class SessionEnded extends Error {}

export function failed(reply: Reply<unknown>, ...codes: FailureCode[]): boolean {
  return !reply.ok && codes.includes(reply.code);
}

export function errorOf({ code }: Failure, path: string): Error {
  switch (code) {
    case 'SESSION_ENDED':
      return new SessionEnded();
    case 'TOO_MANY_EPHEMERALS':
      return new RangeError(
        `${path}: the paths of one client's ephemeral nodes (its holds, waiters and memberships) may add up to at most ${MAX_EPHEMERAL_BYTES} bytes, since ZooKeeper cannot end a session with much more; hold fewer at once, or use shorter paths or more clients`,
      );
    case 'TOO_LARGE':
      return new RangeError(
        `${path}: the request is too large: the server drops the link on every request of this size in bytes; send less, or raise the server's jute.maxbuffer`,
      );
    default:
      return refusal(code, path);
  }
}

export function valueOf<T>(reply: Reply<T>, path: string): T {
  if (reply.ok) return reply.value;
  throw errorOf(reply, path);
}

/** Like `valueOf`, but an absent node is `null`. */
export function valueOrNull<T>(reply: Reply<T>, path: string): T | null {
  return failed(reply, 'NO_NODE') ? null : valueOf(reply, path);
}
