/** What a client and the in-memory server say to each other. */
import type { Reply, Request } from '../../core/connection.js';
import type { Auth, NodeEventType } from '../../core/znode.js';
import type { WatchBatch } from '../../wire/watches.js';

/** The watches that a client wants back on a new link, as in ZooKeeper's `SetWatches`. */
export interface WatchesToRestore {
  /** The last transaction the client has heard of. Later changes fire at once. */
  readonly sinceZxid: bigint;
  readonly batches: readonly WatchBatch[];
}

/** ZooKeeper's connect, SASL, auth and `SetWatches` packets, in one. */
export interface Greeting {
  readonly kind: 'handshake';
  /** The session to resume, if there is one. */
  readonly sessionId: bigint | undefined;
  readonly timeoutMs: number;
  readonly auth: Auth | undefined;
  /** The server has no list of users, so it needs no password. */
  readonly saslUser: string | undefined;
  readonly watches: WatchesToRestore;
}

/** The sender has closed its end of the link, and this is the last that comes from it. */
export interface HangUp {
  readonly kind: 'hangUp';
}

export type ToServer =
  Greeting | { readonly kind: 'request'; readonly request: Request } | { readonly kind: 'closeSession' };

export type ToClient =
  | { readonly kind: 'accepted'; readonly sessionId: bigint; readonly zxid: bigint }
  | { readonly kind: 'sessionClosed' }
  | { readonly kind: 'refused'; readonly reason: 'expired' | 'authFailed' }
  | {
      readonly kind: 'reply';
      readonly reply: Reply<unknown>;
      readonly zxid: bigint;
    }
  | { readonly kind: 'event'; readonly type: NodeEventType; readonly path: string };
