/** What the frames on a simulated stream mean. */
import type { Reply, Request } from '../../core/connection.js';
import type { Auth, NodeEventType } from '../../core/znode.js';
import type { WatchesToRestore } from '../memory/messages.js';

export interface Hello {
  readonly kind: 'handshake';
  /** The latest transaction that the client has seen. */
  readonly zxid: bigint;
  readonly timeoutMs: number;
  /** Zero for a new session. */
  readonly sessionId: bigint;
}

/** What a server answers in the order of its arrival. */
export type Call = { readonly xid: number } & (
  | { readonly kind: 'request'; readonly request: Request }
  | { readonly kind: 'setWatches'; readonly watches: WatchesToRestore }
  | { readonly kind: 'closeSession' }
);

/** The sender has closed its end. */
export const HANG_UP = { kind: 'hangUp' } as const;

export type ToServer =
  Hello | Call | { readonly kind: 'auth'; readonly xid: number; readonly auth: Auth } | typeof HANG_UP;

interface Answer {
  readonly xid: number;
  readonly zxid: bigint;
  readonly reply: Reply<unknown>;
}

export type ToClient =
  | { readonly kind: 'accepted'; readonly sessionId: bigint; readonly timeoutMs: number }
  /** The session has expired. */
  | { readonly kind: 'refused' }
  | (Answer & { readonly kind: 'reply'; readonly request: Request })
  /** The answer to anything but a request. */
  | (Answer & { readonly kind: 'acknowledged' })
  | { readonly kind: 'event'; readonly type: NodeEventType; readonly path: string };

export type Message = ToServer | ToClient;

/** A message that is about to arrive. It does, unless it is delayed or its link is cut. */
export interface Transit {
  /** The `id` of the client's endpoint. */
  readonly endpoint: number;
  /** The index of the server. */
  readonly server: number;
  readonly direction: 'toServer' | 'toClient';
  readonly message: Message;
  readonly sentAtMs: number;
  /** Holds it back, and all that is behind it. */
  delay(lengthMs: number): void;
  /** Breaks the link, losing all that is on it in both directions. */
  cut(): void;
}
