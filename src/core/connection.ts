/**
 * The narrow seam between the library and an ensemble, real or in memory.
 *
 * A `Connection` is one ZooKeeper session. It reconnects by itself until the session ends, restoring its
 * identity and its one-shot watches first. It queues nothing, retries nothing and sends no heartbeats:
 * those decisions belong to `src/client`, so that they are the same code on both kinds of ensemble.
 */
import type { Acl, Auth, CreateMode, NodeEventType, Sasl, Stat } from './znode.js';

export interface Create {
  readonly op: 'create';
  readonly path: string;
  readonly data: Buffer;
  readonly acl: readonly Acl[];
  readonly mode: CreateMode;
}

/** A step of a `multi`. */
export type Write =
  | Create
  | { readonly op: 'delete'; readonly path: string; readonly version: number }
  | { readonly op: 'setData'; readonly path: string; readonly data: Buffer; readonly version: number }
  | { readonly op: 'check'; readonly path: string; readonly version: number };

/** A step of a `multiRead`. */
export interface Read {
  readonly op: 'getData' | 'getChildren';
  readonly path: string;
}

/** A `data` watch is what `getData` and `exists` set; a `children` watch is what `getChildren` sets. */
export type WatchKind = 'data' | 'children';

export type Request =
  | Exclude<Write, { op: 'check' }>
  | { readonly op: 'getData'; readonly path: string; readonly watch: boolean }
  | { readonly op: 'exists'; readonly path: string; readonly watch: boolean }
  | { readonly op: 'getChildren'; readonly path: string; readonly watch: boolean }
  /** The steps of a batch are strangers to each other, and get nothing that they would not get singly. */
  | {
      readonly op: 'multi';
      readonly writes: readonly Write[];
      readonly isBatch?: true;
      readonly isBeat?: true;
    }
  /** Reads that succeed or fail each by itself, and set no watch. From ZooKeeper 3.6. */
  | { readonly op: 'multiRead'; readonly reads: readonly Read[] }
  | { readonly op: 'sync'; readonly path: string; readonly isBeat?: true }
  /** This session's ephemeral nodes whose paths start with `path`. From ZooKeeper 3.6. */
  | { readonly op: 'getEphemerals'; readonly path: string }
  /**
   * A lasting watch for the creation, change and deletion of a node and all below it. From ZooKeeper 3.6.
   * It ends with the link and is not restored, since no server would tell what it had missed.
   */
  | { readonly op: 'addWatch'; readonly path: string }
  /** The watch is forgotten, and so never restored, whatever the reply. `any` takes a lasting one too. */
  | { readonly op: 'removeWatches'; readonly path: string; readonly kind: WatchKind | 'any' };

export interface Results {
  create: { readonly path: string; readonly stat: Stat };
  delete: undefined;
  setData: Stat;
  getData: { readonly data: Buffer; readonly stat: Stat };
  /** An absent node is the failure `NO_NODE`, which alone among failures still sets the watch. */
  exists: Stat;
  getChildren: { readonly children: string[]; readonly stat: Stat };
  /** One entry per step: `path` for a create, `stat` for a setData. */
  multi: readonly { readonly path?: string; readonly stat?: Stat }[];
  /** One entry per step: the names for a getChildren, and nothing for a getData. */
  multiRead: readonly Reply<string[] | undefined>[];
  sync: undefined;
  getEphemerals: readonly string[];
  addWatch: undefined;
  removeWatches: undefined;
}

/** Why a request failed. */
export type FailureCode =
  // The link's: there was none, or the request was sent and may or may not take effect.
  | 'NOT_SENT'
  | 'CONNECTION_LOSS'
  // The client's own.
  | 'SESSION_ENDED'
  | 'TOO_LARGE'
  | 'TOO_MANY_EPHEMERALS'
  // The server's.
  | 'SYSTEM_ERROR'
  | 'RUNTIME_INCONSISTENCY'
  | 'DATA_INCONSISTENCY'
  | 'MARSHALLING_ERROR'
  | 'UNIMPLEMENTED'
  | 'OPERATION_TIMEOUT'
  | 'BAD_ARGUMENTS'
  | 'NO_NODE'
  | 'NO_AUTH'
  | 'BAD_VERSION'
  | 'NO_CHILDREN_FOR_EPHEMERALS'
  | 'NODE_EXISTS'
  | 'NOT_EMPTY'
  | 'SESSION_EXPIRED'
  | 'INVALID_ACL'
  | 'AUTH_FAILED'
  | 'SESSION_MOVED'
  | 'NOT_READ_ONLY'
  | 'EPHEMERAL_ON_LOCAL_SESSION'
  | 'NO_WATCHER'
  | 'AUTH_REQUIRED'
  | 'QUOTA_EXCEEDED'
  | 'THROTTLED'
  | `ERROR_${number}`;

export interface Failure {
  readonly ok: false;
  readonly code: FailureCode;
  /** The index of the step that failed a `multi`. */
  readonly step?: number;
}

/** Failures are values, since most of them are expected: an absent node, a lost race. */
export type Reply<T> = { readonly ok: true; readonly value: T } | Failure;

export type ReplyTo<R extends Request> = Reply<Results[R['op']]>;

export interface Handshake {
  readonly sessionId: bigint;
  /** The shortest timeout that any server has granted this session. A new leader goes by the first. */
  readonly timeoutMs: number;
  /** The platform's `now()` from before the handshake was sent. */
  readonly sentAtMs: number;
}

/** Never called from inside a call to the connection, nor after `ended` or `close()`. Must not throw. */
export interface ConnectionListener {
  /** Requests can be sent: the handshake, the identity and the restored watches are all acknowledged. */
  connected(handshake: Handshake): void;
  /** The link that `connected` announced is gone. Called before the requests in flight fail. */
  disconnected(server: string, cause: Error): void;
  /** One attempt to reach `server` (`host:port`) failed. Another follows. */
  attemptFailed(server: string, cause: Error): void;
  /** The session is over, and so is this connection. Called before the requests in flight fail. `why` is for users. */
  ended(reason: 'expired' | 'authFailed', why?: string): void;
  /** Part of a large reply has come, so the link is alive. */
  arriving?(): void;
  /** A watch fired. It may run before the continuation of a reply that arrived ahead of it. */
  notified(type: NodeEventType, path: string): void;
}

export interface Connection {
  /**
   * Never rejects. Requests are served, and replies settle, in the order of the calls. Paths are the
   * server's own: a chroot is applied above. A server's "session expired" or "session moved" is reported
   * as `CONNECTION_LOSS`, with the link dropped.
   */
  send<R extends Request>(request: R): Promise<ReplyTo<R>>;
  /** Abandons the current link, which seems dead, and looks for another. Does nothing without a link. */
  drop(): void;
  /** Ends the session if a server can be told promptly, then frees everything. Never rejects or hangs. */
  close(): Promise<void>;
}

export interface SessionOptions {
  /** The session timeout to ask for. */
  readonly timeoutMs: number;
  readonly auth: Auth | undefined;
  readonly sasl?: Sasl | undefined;
}

/** Starts a new session. */
export type Connector = (options: SessionOptions, listener: ConnectionListener) => Connection;
