import { hostname } from 'node:os';
import type { ConnectionOptions } from 'node:tls';
import { types } from 'node:util';
import {
  checkFields,
  checkInteger,
  checkName,
  checkNumber,
  checkOptions,
  isRecord,
  wanted,
} from '../core/arguments.js';
import { checkSignal } from '../core/limits.js';
import { SYSTEM, type Platform } from '../core/platform.js';
import { OPEN_ACL, PERMISSIONS, type Acl, type Auth, type Permission, type Sasl } from '../core/znode.js';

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
  /** The user to log in as, with SASL DIGEST-MD5. */
  readonly sasl?: Sasl | undefined;
  /** The ACL of a primitive's path and all below it. Default: the creator alone if `auth` or `sasl` is given, else open. */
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
  readonly sasl: Sasl | undefined;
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

function checkAuth(auth: unknown): Auth | undefined {
  if (auth === undefined) return undefined;
  const { scheme, credentials } = isRecord(auth) ? auth : ({} as Partial<Auth>);
  if (
    typeof scheme !== 'string' ||
    !scheme ||
    !(typeof credentials === 'string' || types.isUint8Array(credentials))
  ) {
    throw new TypeError(
      "auth must be { scheme, credentials }, such as { scheme: 'digest', credentials: 'user:password' }",
    );
  }
  checkFields('auth', auth, ['scheme', 'credentials']);
  return { scheme, credentials };
}

function checkSasl(sasl: unknown): Sasl | undefined {
  if (sasl === undefined) return undefined;
  // What came is not described, since even a password's length is worth keeping.
  if (!isRecord(sasl)) throw new TypeError('sasl must be { username, password }');
  checkFields('sasl', sasl, ['username', 'password']);
  const { username, password } = sasl;
  if (typeof password !== 'string')
    throw new TypeError(`sasl.password must be a string, but got a value of type ${typeof password}`);
  return { username: checkName('sasl.username', username), password };
}

function checkAcl(name: string, acl: unknown): readonly Acl[] {
  const refuse = (): never => {
    throw new TypeError(
      `${name} must be a non-empty array of { scheme, id, permissions? }, with permissions among ${PERMISSIONS.join(', ')}`,
    );
  };
  const checkPermission = (given: unknown): Permission =>
    PERMISSIONS.find((each) => each === given) ?? refuse();
  const checkEntry = (entry: unknown): Acl => {
    const { scheme, id, permissions } = isRecord(entry) ? entry : refuse();
    if (typeof scheme !== 'string' || typeof id !== 'string') return refuse();
    checkFields(`an entry of ${name}`, entry, ['scheme', 'id', 'permissions']);
    if (permissions === undefined) return { scheme, id };
    return Array.isArray(permissions)
      ? { scheme, id, permissions: Array.from(permissions, checkPermission) }
      : refuse();
  };
  return Array.isArray(acl) && acl.length > 0 ? Array.from(acl, checkEntry) : refuse();
}

function checkTls(tls: unknown): Settings['tls'] {
  if (tls === undefined || typeof tls === 'boolean') return tls || undefined;
  if (!isRecord(tls)) throw new TypeError(wanted('tls', "true or an object of Node's TLS options", tls));
  // Node would trust every public authority instead.
  if (tls['ca'] === null) throw new TypeError(wanted('tls.ca', 'given a value or left out', null));
  return tls;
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
    sasl,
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
    'sasl',
    'acl',
    'parentAcl',
    'tls',
    'name',
    'signal',
  );
  if (checkNumber('connectTimeout', connectTimeout) <= 0) {
    throw new RangeError(wanted('connectTimeout', 'a positive number of milliseconds', connectTimeout));
  }
  const ownAcl = checkAcl('acl', acl ?? (auth || sasl ? CREATOR_ACL : OPEN_ACL));
  const sharedAcl = ownAcl.some(({ scheme, permissions }) => scheme === 'world' && !permissions)
    ? OPEN_ACL
    : [...ownAcl, SHARED];
  return {
    sessionTimeoutMs: checkInteger('sessionTimeout', sessionTimeout, 1),
    connectTimeoutMs: connectTimeout,
    auth: checkAuth(auth),
    sasl: checkSasl(sasl),
    acl: ownAcl,
    parentAcl: checkAcl('parentAcl', parentAcl ?? sharedAcl),
    tls: checkTls(tls),
    name: checkName('name', name ?? `${hostname()}:${process.pid}`),
    signal: checkSignal(signal),
    chroot,
    platform,
  };
}
