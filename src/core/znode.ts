/** A znode's metadata, as ZooKeeper reports it. */
export interface Stat {
  /** The transaction that created the node. */
  readonly czxid: bigint;
  /** The transaction that last set its data. */
  readonly mzxid: bigint;
  /** The transaction that last added or removed a child. */
  readonly pzxid: bigint;
  /** When it was created, in milliseconds since the epoch on the leader's clock. */
  readonly ctime: number;
  /** When its data was last set, on the same clock. */
  readonly mtime: number;
  /** How often its data has been set. */
  readonly version: number;
  /** How often its children have changed. */
  readonly cversion: number;
  /** How often its ACL has been set. */
  readonly aversion: number;
  /** The owning session of an ephemeral node, otherwise `0n`. */
  readonly ephemeralOwner: bigint;
  /** The size of its data in bytes. */
  readonly dataLength: number;
  /** How many children it has. */
  readonly numChildren: number;
}

/**
 * How long a znode lives, and whether ZooKeeper appends a ten-digit number to its name.
 * An ephemeral node goes with its session; a container goes some time after its last child.
 */
export type CreateMode =
  'persistent' | 'ephemeral' | 'persistentSequential' | 'ephemeralSequential' | 'container';

/** What an ACL entry allows. `create` and `delete` concern the node's children. */
export type Permission = 'read' | 'write' | 'create' | 'delete' | 'admin';

/** One entry of an access control list, such as `{ scheme: 'world', id: 'anyone' }`. */
export interface Acl {
  /** `world`, `auth` (whoever creates the node), `digest`, `sasl`, `ip`, `x509` or a scheme of the server's own. */
  readonly scheme: string;
  /** The identity within the scheme; empty for `auth`. */
  readonly id: string;
  /** What that identity may do. Default: everything. */
  readonly permissions?: readonly Permission[];
}

/** An identity to present to the ensemble, such as `{ scheme: 'digest', credentials: 'user:password' }`. */
export interface Auth {
  /** The server's authentication scheme. */
  readonly scheme: string;
  /** The secret. It appears in no error or diagnostic. */
  readonly credentials: string | Uint8Array;
}

/** A user of the server's JAAS file, to log in as with SASL DIGEST-MD5. */
export interface Sasl {
  /** The name that ACLs of the scheme `sasl` know it by. */
  readonly username: string;
  /** The secret. It appears in no error or diagnostic, and is never sent. */
  readonly password: string;
}

/** The changes that fire a watch. */
export type NodeEventType = 'NodeCreated' | 'NodeDeleted' | 'NodeDataChanged' | 'NodeChildrenChanged';

export const PERMISSIONS: readonly Permission[] = ['read', 'write', 'create', 'delete', 'admin'];
export const OPEN_ACL: readonly Acl[] = [{ scheme: 'world', id: 'anyone' }];
export const ANY_VERSION = -1;
export const NO_DATA: Buffer = Buffer.alloc(0);

/** A server drops the link on a packet of 1 MiB. This leaves room for the path, the ACL and framing. */
export const MAX_DATA_BYTES = 1_000_000;
