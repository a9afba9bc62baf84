import type { Failure, Reply, Results } from '../core/connection.js';
import { refusal } from '../core/errors.js';
import type { Session } from './session.js';

/** A reply that has outlasted any number of lost links. */
export type Answer<T> = Reply<T> & {
  /** An earlier copy of the request went unanswered, and may have taken effect. */
  readonly resent?: boolean;
};

/** Unwinds work that belongs to a session. `Runtime.acrossSessions` catches it and starts over. */
export class SessionEnded extends Error {}

export function isLinkFailure(
  reply: Reply<unknown>,
): reply is Failure & { code: 'NOT_SENT' | 'CONNECTION_LOSS' } {
  return !reply.ok && (reply.code === 'NOT_SENT' || reply.code === 'CONNECTION_LOSS');
}

export function failed(reply: Reply<unknown>, code: string): boolean {
  return !reply.ok && reply.code === code;
}

export function errorOf(failure: Failure, path: string): Error {
  return failure.code === 'SESSION_ENDED' ? new SessionEnded() : refusal(failure.code, path);
}

export function valueOf<T>(reply: Reply<T>, path: string): T {
  if (reply.ok) return reply.value;
  throw errorOf(reply, path);
}

/** Like `valueOf`, but an absent node is `null`. */
export function valueOrNull<T>(reply: Reply<T>, path: string): T | null {
  return failed(reply, 'NO_NODE') ? null : valueOf(reply, path);
}

export type ReadOp = 'getData' | 'getChildren' | 'exists';

/** Reads nodes, with or without watching them, so that one function serves both a query and a stream. */
export interface Reader {
  readonly session: Session;
  /** Gives `null` for an absent node. */
  read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null>;
}
