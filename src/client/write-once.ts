/** The one way to send a write that must not happen twice. One that is safe to repeat goes by `Session.request`. */
import type { Failure, ReplyTo, Request, Results } from '../core/connection.js';
import type { Session } from './session.js';
import type { Site } from './site.js';

export type Outcome<T> =
  | { readonly is: 'applied'; readonly value: T }
  | { readonly is: 'refused'; readonly failure: Failure }
  /** It has not taken effect and never will, so it may be sent again. */
  | { readonly is: 'dropped' }
  | { readonly is: 'unknown'; readonly cause?: unknown };

export const DROPPED = { is: 'dropped' } as const;
export const UNKNOWN = { is: 'unknown' } as const;

export function applied<T>(value: T): Outcome<T> {
  return { is: 'applied', value };
}

/**
 * Sends `write` before it returns, and never again. If the reply is lost, `check` looks what became of it, on the
 * next link or the next session: by then it has either taken effect or never will. With no check that is unknown.
 * If the write has gone already, as a step of a batch, `known` is its reply.
 */
export async function writeOnce<R extends Request, Checked = never>(
  { runtime, path }: Site,
  session: Session,
  write: R,
  check?: (now: Session) => Promise<Outcome<Checked>>,
  known?: ReplyTo<R>,
): Promise<Outcome<Results[R['op']] | Checked>> {
  const reply = known ?? (await session.send(write));
  if (reply.ok) return applied(reply.value);
  if (reply.code !== 'NOT_SENT' && reply.code !== 'CONNECTION_LOSS') return { is: 'refused', failure: reply };
  if (reply.code === 'CONNECTION_LOSS' && !check) return UNKNOWN;
  session.reportRetry(write.op === 'multi' ? 'update' : write.op, path, reply.code);
  if (reply.code === 'NOT_SENT') return DROPPED;
  return runtime.acrossSessions(check!).catch((cause: unknown) => ({ is: 'unknown', cause }));
}
