import { isIPv6 } from 'node:net';
import { describe, quote } from '../core/describe.js';

export interface Server {
  /** A name or an address; an IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORT = 2181;
const WANTED = "'host:port,host:port/chroot', where the ports and the chroot are optional";
const SERVER = /^(?:\[(?<address>[^\]]+)\]|(?<name>[\p{L}\p{N}_.-]+))(?::(?<port>.*))?$/u;

/** What follows a chroot when the servers are separated by something other than commas. */
const ANOTHER_SERVER = /[\s;]\S+:\d|^(\/[^\s;]+)[\s;]+[^\s;/]+\1(?:$|[\s;])/;

/**
 * Splits `host:port,host:port/chroot`. The chroot may be repeated after each server. It is given as `''` or with
 * no trailing slash, and is not checked as a path.
 */
export function parseConnectString(text: unknown): { servers: Server[]; chroot: string } {
  if (typeof text !== 'string')
    throw new TypeError(`The connect string must be a string like ${WANTED}; got ${describe(text)}`);
  try {
    return parse(text);
  } catch (error) {
    // What came is not shown if it seems to hold a password.
    if (!/:.*@/.test(text)) throw error;
    throw new RangeError(`The connect string must be ${WANTED}; got credentials, which belong in \`auth\``);
  }
}

/** Leaves out what may be a secret: the value of a `key=value`, and a word in the place of a port. */
function show(text: string): string {
  return quote(text.replace(/(=|:(?!\d*(?:$|[\s/:,;?\]]))).*/s, '$1…'));
}

function parse(text: string): { servers: Server[]; chroot: string } {
  if (text.includes('://'))
    throw new RangeError(`The connect string must be ${WANTED}; got the URL ${show(text)}`);
  const entries = text
    .split(',')
    .map((entry) => entry.trim())
    .filter((entry) => entry !== '')
    .map((entry) => {
      const slash = entry.includes('/') ? entry.indexOf('/') : entry.length;
      return { server: entry.slice(0, slash).trim(), chroot: entry.slice(slash).replace(/[\s/]+$/, '') };
    });
  const chroot = entries.at(-1)?.chroot ?? '';
  // Other clients take all that follows the first slash for the chroot, so `a/app,b` has two readings.
  if (
    entries.some((entry) => entry.chroot !== '' && entry.chroot !== chroot) ||
    ANOTHER_SERVER.test(chroot)
  ) {
    throw new RangeError(
      `The connect string must have commas between its servers, and one chroot, after the last of them; got ${show(text)}`,
    );
  }
  const servers = entries.filter(({ server }) => server !== '').map(({ server }) => parseServer(server));
  if (servers.length === 0)
    throw new RangeError(`The connect string must name a server, as in ${WANTED}; got ${show(text)}`);
  return { servers, chroot };
}

function parseServer(entry: string): Server {
  const { address, name, port = String(DEFAULT_PORT) } = SERVER.exec(entry)?.groups ?? {};
  const host = address !== undefined && isIPv6(address) ? address : name;
  if (host === undefined || port.includes(':')) {
    throw new RangeError(
      `A server in the connect string must be 'host', 'host:port' or '[IPv6 address]:port'; got ${show(entry)}`,
    );
  }
  if (!/^\d+$/.test(port) || Number(port) < 1 || Number(port) > 65535) {
    throw new RangeError(`A port in the connect string must be from 1 to 65535; got ${show(entry)}`);
  }
  return { host, port: Number(port) };
}

/** `host:port`, as a connect string would have it. */
export function formatServer({ host, port }: Server): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
