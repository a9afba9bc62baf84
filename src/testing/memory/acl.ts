/** ZooKeeper's built-in access control: the `world`, `auth`, `digest`, `sasl` and `ip` schemes. */
import { createHash } from 'node:crypto';
import { OPEN_ACL, type Acl, type Auth, type Permission } from '../../core/znode.js';

/** Who is on a link, as ACLs name it. Every client also counts as coming from 127.0.0.1. */
export type Identity = readonly Pick<Acl, 'scheme' | 'id'>[];

const LOOPBACK = 0x7f000001;

/** Gives `undefined` for an unknown scheme. A wrong digest password is not refused: it is merely somebody else. */
export function authenticate(auth: Auth | undefined, saslUser: string | undefined): Identity | undefined {
  const loggedIn = saslUser === undefined ? [] : [{ scheme: 'sasl', id: saslUser }];
  if (auth === undefined || auth.scheme === 'ip') return loggedIn;
  if (auth.scheme !== 'digest') return undefined;
  const credentials = Buffer.from(auth.credentials).toString();
  const [user] = credentials.split(':');
  return [
    ...loggedIn,
    { scheme: 'digest', id: `${user}:${createHash('sha1').update(credentials).digest('base64')}` },
  ];
}

/** The ACL to store, with `auth` entries spelled out, or `undefined` if it is invalid. */
export function resolveAcl(acl: readonly Acl[], identity: Identity): readonly Acl[] | undefined {
  // Nearly every node has this one, and a simulation makes millions.
  const [first] = acl;
  if (acl.length === 1 && first!.scheme === 'world' && first!.id === 'anyone' && !first!.permissions)
    return OPEN_ACL;
  const resolved = acl.flatMap(({ scheme, id, permissions }) =>
    (scheme === 'auth' ? identity : [{ scheme, id }]).map((who) => ({
      ...who,
      permissions: permissions?.slice(),
    })),
  );
  const valid = acl.every((entry) => (entry.scheme === 'auth' ? identity.length > 0 : isValid(entry)));
  return valid && acl.length > 0 ? resolved : undefined;
}

export function permits(acl: readonly Acl[], identity: Identity, permission: Permission): boolean {
  return acl.some((entry) => (entry.permissions?.includes(permission) ?? true) && matches(entry, identity));
}

function isValid({ scheme, id }: Acl): boolean {
  if (scheme === 'world') return id === 'anyone';
  if (scheme === 'digest') return /^[^:]*:[^:]+:*$/.test(id);
  // It must read as a Kerberos name, if it has a realm.
  if (scheme === 'sasl') return /^(?:[^@]*|[^/@]*(?:\/[^/@]*)?@[^/@]*)$/.test(id);
  return scheme === 'ip' && parseSubnet(id) !== undefined;
}

function matches({ scheme, id }: Acl, identity: Identity): boolean {
  if (scheme === 'world') return true;
  if (scheme !== 'ip') return identity.some((who) => who.scheme === scheme && who.id === id);
  const subnet = parseSubnet(id);
  return subnet !== undefined && Math.clz32(subnet.address ^ LOOPBACK) >= subnet.bits;
}

function parseSubnet(id: string): { address: number; bits: number } | undefined {
  const match = /^(\d+)\.(\d+)\.(\d+)\.(\d+)(?:\/(\d+))?$/.exec(id);
  if (match === null) return undefined;
  const bytes = match.slice(1, 5).map(Number);
  const bits = Number(match[5] ?? 32);
  if (bits > 32 || bytes.some((byte) => byte > 255)) return undefined;
  return { address: bytes.reduce((address, byte) => (address << 8) | byte), bits };
}
