import { hostname } from 'node:os';
import type { ConnectionOptions } from 'node:tls';
import { checkInteger, checkName, checkNumber, checkOptions, wanted } from '../core/arguments.js';
import { checkSignal } from '../core/limits.js';
import { SYSTEM, type Platform } from '../core/platform.js';
import { OPEN_ACL, PERMISSIONS, type Acl, type Auth, type Permission } from '../core/znode.js';

/**
 * - `connected`: requests are being served.
 * - `suspended`: the link is down and being restored. Holds last until the lease runs out.
 * - `expired`: the session and its holds are gone, and a new session is being opened.
 * - `authFailed`: the server refused the credentials. Only `close()` is left to call.
 * - `closed`: `close()` was called.
 */
export type ClientState = 'connected' | 'suspended' | 'expired' | 'authFailed' | 'closed';

/** The options of `connect`. */
export interface ConnectOptions {
  /** How long the ensemble keeps a silent client's holds, in ms; the server may adjust it. Default: 15,000. */
  readonly sessionTimeout?: number | undefined;
  /** How long `connect` keeps trying, in ms. Default: 10,000. */
  readonly connectTimeout?: number | undefined;
  /** The identity to present. */
  readonly auth?: Auth | undefined;
  /** The ACL of a primitive's path and all below it. Default: the creator alone if `auth` is given, else open. */
  readonly acl?: readonly Acl[] | undefined;
  /** The ACL of missing ancestors and of a missing chroot. Default: `acl`, and anyone may read and create. */
  readonly parentAcl?: readonly Acl[] | undefined;
  /** `true`, or Node's TLS options, to connect over TLS. */
  readonly tls?: boolean | ConnectionOptions | undefined;
  /** How this process appears to others, in `state$`. Default: the host name and process id. */
  readonly name?: string | undefined;
  /** Aborts `connect` itself. It has no effect afterwards. */
  readonly signal?: AbortSignal | undefined;
}

export interface Settings {
  readonly sessionTimeoutMs: number;
  readonly connectTimeoutMs: number;
  readonly auth: Auth | undefined;
  readonly acl: readonly Acl[];
  readonly parentAcl: readonly Acl[];
  readonly tls: true | ConnectionOptions | undefined;
  readonly name: string;
  readonly signal: AbortSignal | undefined;
  /** Empty if there is none. */
  readonly chroot: string;
  readonly platform: Platform;
}

const CREATOR_ACL: readonly Acl[] = [{ scheme: 'auth', id: '' }];
/** Other identities may share an ancestor, but must not delete what we put under it. */
const SHARED: Acl = { scheme: 'world', id: 'anyone', permissions: ['read', 'create'] };

// The errors about auth, ACLs and TLS do not show what came, since it may be a secret.

function checkAuth(auth: Auth | undefined): Auth | undefined {
  if (auth === undefined) return undefined;
  const { scheme, credentials }: Partial<Auth> = auth ?? {};
  if (
    typeof scheme === 'string' &&
    scheme &&
    (typeof credentials === 'string' || credentials instanceof Uint8Array)
  ) {
    return { scheme, credentials };
  }
  throw new TypeError(
    "auth must be { scheme, credentials }, such as { scheme: 'digest', credentials: 'user:password' }",
  );
}

function checkAcl(name: string, acl: readonly Acl[]): readonly Acl[] {
  const isEntry = (entry: Acl | undefined): boolean =>
    typeof entry?.scheme === 'string' &&
    typeof entry.id === 'string' &&
    (entry.permissions === undefined ||
      (Array.isArray(entry.permissions) &&
        entry.permissions.every((each: Permission) => PERMISSIONS.includes(each))));
  if (Array.isArray(acl) && acl.length > 0 && acl.every(isEntry)) return structuredClone(acl);
  throw new TypeError(
    `${name} must be a non-empty array of { scheme, id, permissions? }, with permissions among ${PERMISSIONS.join(', ')}`,
  );
}

export function readSettings(
  options: ConnectOptions | undefined,
  chroot: string = '',
  platform: Platform = SYSTEM,
): Settings {
  const {
    sessionTimeout = 15_000,
    connectTimeout = 10_000,
    auth,
    acl,
    parentAcl,
    tls,
    name,
    signal,
  } = checkOptions(
    options,
    'sessionTimeout',
    'connectTimeout',
    'auth',
    'acl',
    'parentAcl',
    'tls',
    'name',
    'signal',
  );
  if (checkNumber('connectTimeout', connectTimeout) <= 0) {
    throw new RangeError(wanted('connectTimeout', 'a positive number of milliseconds', connectTimeout));
  }
  if (tls === null || !['undefined', 'boolean', 'object'].includes(typeof tls)) {
    throw new TypeError(
      `tls must be true or an object of Node's TLS options, but got a value of type ${typeof tls}`,
    );
  }
  const ownAcl = checkAcl('acl', acl ?? (auth ? CREATOR_ACL : OPEN_ACL));
  const sharedAcl = ownAcl.some(({ scheme, permissions }) => scheme === 'world' && !permissions)
    ? OPEN_ACL
    : [...ownAcl, SHARED];
  return {
    sessionTimeoutMs: checkInteger('sessionTimeout', sessionTimeout, 1),
    connectTimeoutMs: connectTimeout,
    auth: checkAuth(auth),
    acl: ownAcl,
    parentAcl: checkAcl('parentAcl', parentAcl ?? sharedAcl),
    tls: tls || undefined,
    name: checkName('name', name ?? `${hostname()}:${process.pid}`),
    signal: checkSignal(signal),
    chroot,
    platform,
  };
}
