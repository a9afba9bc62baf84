import { isIPv6 } from 'node:net';
import { inspect } from 'node:util';

export interface Server {
  /** A name or an address; an IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORT = 2181;
const WANTED = "'host:port,host:port/chroot', where the ports and the chroot are optional";
const SERVER = /^(?:\[(?<address>[^\]]+)\]|(?<name>[\p{L}\p{N}_.-]+))(?::(?<port>.*))?$/u;

/** Splits `host:port,host:port/chroot`. The chroot is `''` or has no trailing slash, and is not checked. */
export function parseConnectString(text: unknown): { servers: Server[]; chroot: string } {
  if (typeof text !== 'string') {
    const came = typeof text === 'object' && text !== null ? 'an object' : inspect(text);
    throw new TypeError(`The connect string must be a string like ${WANTED}; got ${came}`);
  }
  const slash = text.includes('/') ? text.indexOf('/') : text.length;
  try {
    return { servers: parseServers(text, slash), chroot: text.slice(slash).replace(/[\s,/]+$/, '') };
  } catch (error) {
    // What came is not shown if it seems to hold a password.
    if (!/:.*@/.test(text)) throw error;
    throw new RangeError(`The connect string must be ${WANTED}; got credentials, which belong in \`auth\``);
  }
}

function parseServers(text: string, end: number): Server[] {
  if (text.includes('://')) {
    throw new RangeError(`The connect string must be ${WANTED}; got the URL ${inspect(text)}`);
  }
  const servers = text
    .slice(0, end)
    .split(',')
    .map((entry) => entry.trim())
    .filter((entry) => entry !== '')
    .map(parseServer);
  if (servers.length === 0) {
    throw new RangeError(`The connect string must name a server, as in ${WANTED}; got ${inspect(text)}`);
  }
  return servers;
}

function parseServer(entry: string): Server {
  const { address, name, port = String(DEFAULT_PORT) } = SERVER.exec(entry)?.groups ?? {};
  const host = address !== undefined && isIPv6(address) ? address : name;
  if (host === undefined || port.includes(':')) {
    throw new RangeError(
      `A server in the connect string must be 'host', 'host:port' or '[IPv6 address]:port'; got ${inspect(entry)}`,
    );
  }
  if (!/^\d+$/.test(port) || Number(port) < 1 || Number(port) > 65535) {
    throw new RangeError(`A port in the connect string must be from 1 to 65535; got ${inspect(entry)}`);
  }
  return { host, port: Number(port) };
}

/** `host:port`, as a connect string would have it. */
export function formatServer({ host, port }: Server): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
