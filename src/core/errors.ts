import type { FailureCode } from './connection.js';
import { visible } from './describe.js';
import type { Participant } from './participant.js';

/** Where an error happened, and what led to it. */
export interface ErrorDetails {
  /** The znode or primitive concerned. */
  readonly path?: string;
  /** The underlying error. */
  readonly cause?: unknown;
}

/** The base of every error of this library, other than a `TypeError` or `RangeError` for a bad argument. */
export class CoordinationError extends Error {
  /** A stable name for the failure, to switch on. */
  readonly code: string;
  /** The znode or primitive concerned, if there is one. */
  readonly path: string | undefined;

  constructor(code: string, message: string, { path, cause }: ErrorDetails = {}) {
    super(
      path === undefined ? message : `${visible(path)}: ${message}`,
      cause === undefined ? {} : { cause },
    );
    this.name = new.target.name;
    this.code = code;
    this.path = path;
  }
}

/** The caller does not hold what the call needs, or the call would wait for the caller itself. */
export class IllegalMonitorStateError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('ILLEGAL_MONITOR_STATE', message, details);
  }
}

/** A party gave up or died, the barrier's action failed, or the barrier was reset. */
export class BrokenBarrierError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('BROKEN_BARRIER', message, details);
  }
}

/** The time allowed for a wait ran out. */
export class TimeoutError extends CoordinationError {
  /**
   * After a wait for a lock, leased permits or leadership: who held when the time ran out, up to 100 of them.
   * It is empty if the link was down, and `cause` is then a `ConnectionError`.
   */
  readonly holders: Participant[];

  constructor(message: string, details?: ErrorDetails & { readonly holders?: Participant[] }) {
    super('TIMEOUT', message, details);
    this.holders = details?.holders ?? [];
  }
}

/** The primitive has no such operation, such as a condition on a read lock. */
export class UnsupportedOperationError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('UNSUPPORTED_OPERATION', message, details);
  }
}

/** A hold ended before it was released, so someone else may have been granted it since. */
export class HoldLostError extends CoordinationError {
  /**
   * What became of the function that was to run under the hold: it was never called, it had yet to give a value,
   * or it had returned. The error of a signal, and of a hold with no function, says `'running'`.
   */
  readonly body: 'not-started' | 'running' | 'finished';
  /** What a finished function returned. It is not enumerable, so that a log of the error does not show it. */
  declare readonly result?: unknown;

  constructor(message: string, details?: ErrorDetails & Partial<Pick<HoldLostError, 'body' | 'result'>>) {
    super('HOLD_LOST', message, details);
    this.body = details?.body ?? 'running';
    if (this.body === 'finished') Object.defineProperty(this, 'result', { value: details?.result });
  }
}

/** The same loss, as one call met it. Many may share a hold, so its own error is left alone. So is any other error. */
export function lostWith(
  error: unknown,
  fate: Partial<Pick<HoldLostError, 'body' | 'result' | 'cause'>>,
): unknown {
  if (!(error instanceof HoldLostError)) return error;
  const { path, cause, message } = error;
  const prefix = path === undefined ? '' : `${visible(path)}: `;
  return new HoldLostError(message.slice(prefix.length), { path, cause, ...fate });
}

/** What is stored is not what this object was made for. It has not been overwritten. */
export class MismatchError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('MISMATCH', message, details);
  }
}

/** The primitive was destroyed after this object first used it. A new object starts afresh. */
export class DestroyedError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('DESTROYED', message, details);
  }
}

/** The ensemble could not be reached in time. The call changed nothing. */
export class ConnectionError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('CONNECTION', message, details);
  }
}

/** The client has been closed. */
export class ClosedError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('CLOSED', message, details);
  }
}

/** A write was sent and its reply never came. It took effect once or not at all. */
export class OutcomeUnknownError extends CoordinationError {
  /** After a queue's `take` or `poll`: the item, which may or may not have left the queue. After `drainTo`: an array of such. */
  declare readonly item?: unknown;

  constructor(message: string, details?: ErrorDetails) {
    super('OUTCOME_UNKNOWN', message, details);
  }
}

/** The primitive's state does not allow the call: a full queue for `add`, or a phaser with no party left to arrive. */
export class IllegalStateError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('ILLEGAL_STATE', message, details);
  }
}

/** The queue is empty. */
export class NoSuchElementError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('NO_SUCH_ELEMENT', message, details);
  }
}

/** The work behind a future failed. `cause` has the `name` and `message` of its error. */
export class ExecutionError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('EXECUTION', message, details);
  }
}

/** The future was cancelled. */
export class CancellationError extends CoordinationError {
  constructor(message: string, details?: ErrorDetails) {
    super('CANCELLATION', message, details);
  }
}

/** The server said no. `code` is its reason: `NO_NODE`, `BAD_VERSION`, `NO_AUTH` and so on. */
export class ZooKeeperError extends CoordinationError {
  /** After a `transaction`: the place in the list of the operation that was refused. */
  declare readonly index?: number;
}

const REFUSALS: Partial<Record<FailureCode, string>> = {
  NO_NODE: 'the node or its parent does not exist',
  NODE_EXISTS: 'the node exists already',
  BAD_VERSION: 'the node has another version',
  NOT_EMPTY: 'the node has children',
  NO_AUTH: "the ACL does not allow this client's identity; check the auth option, or sasl",
  INVALID_ACL:
    'the ACL is not valid, or names the creator of a client that has no identity; for SASL identities, the server needs SASLAuthenticationProvider as an authProvider',
  NO_CHILDREN_FOR_EPHEMERALS: 'an ephemeral node cannot have children',
  EPHEMERAL_ON_LOCAL_SESSION:
    'the server gives local sessions, which cannot own the ephemeral nodes that this needs; set localSessionsUpgradingEnabled=true there',
  QUOTA_EXCEEDED: 'the write would exceed a quota of the server',
  AUTH_FAILED: 'the server did not accept the auth scheme or credentials',
};

export function refusal(code: FailureCode, path?: string): ZooKeeperError {
  return new ZooKeeperError(code, `${REFUSALS[code] ?? 'the server refused the request'} (${code})`, {
    path,
  });
}

export function outcomeUnknown(path: string, cause?: unknown): OutcomeUnknownError {
  const message = 'the link was lost before the outcome was known; the call may or may not have taken effect';
  return new OutcomeUnknownError(message, { path, cause });
}

/** The error for a call at `path` of which `part` stands. A bare refusal would tell its caller that nothing was written. */
export function afterPart(path: string, part: string, error: unknown): unknown {
  if (!(error instanceof ZooKeeperError && `${error.path}/`.startsWith(`${path}/`))) return error;
  const message = `${part}, and then the server refused a request (${error.code})`;
  return new OutcomeUnknownError(message, { path, cause: error });
}

export function isRefusal(error: unknown, ...codes: FailureCode[]): boolean {
  return error instanceof ZooKeeperError && (codes as string[]).includes(error.code);
}
