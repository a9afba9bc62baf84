import net from 'node:net';
import tls from 'node:tls';
import { SYSTEM, type Platform } from '../core/platform.js';
import type { Server } from './connect-string.js';
import { Resolver } from './resolver.js';

/** What a link needs of a socket. A simulation has its own. */
export interface Socket {
  readonly writableCorked: number;
  on(event: 'data', listener: (chunk: Buffer) => void): this;
  on(event: 'error', listener: (error: Error) => void): this;
  on(event: 'close', listener: () => void): this;
  write(bytes: Buffer): void;
  cork(): void;
  uncork(): void;
  destroy(): void;
}

export interface Dialer {
  /** The least time worth giving one attempt to connect, however short the session. */
  readonly minAttemptMs: number;
  /** Starts to connect, and calls `onOpen` when the socket can carry secrets. */
  dial(server: Server, onOpen: () => void): Socket;
  /** Whether all that keeps a dial from starting is the look-up of this server's name. */
  isLookingUp(server: Server): boolean;
}

/** Throws a `TypeError` for TLS options that could never work. */
export function createDialer(
  servers: readonly Server[],
  secure: true | tls.ConnectionOptions | undefined,
  platform: Platform = SYSTEM,
): Dialer {
  const { lookup, isLookingUp } = new Resolver(servers, platform);
  if (secure === undefined) {
    return {
      minAttemptMs: 1000,
      isLookingUp,
      dial: ({ host, port }, onOpen) => net.connect({ host, port, lookup }, onOpen).setNoDelay(),
    };
  }
  const options = secure === true ? {} : secure;
  const secureContext = options.secureContext ?? secureContextOf(options);
  return {
    // A cold JVM takes most of a second over its first TLS handshake.
    minAttemptMs: 3000,
    isLookingUp,
    dial({ host, port }, onOpen) {
      const name = net.isIP(host) === 0 ? { servername: host } : {};
      return tls.connect({ lookup, ...name, ...options, secureContext, host, port }, onOpen).setNoDelay();
    },
  };
}

function secureContextOf(options: tls.ConnectionOptions): tls.SecureContext {
  try {
    return tls.createSecureContext(options);
  } catch (error) {
    // Node quotes the value that it refuses, which may be a key or a passphrase. So no `cause` either.
    const reason = (error as Error).message.replace(/\.? Received .*/s, '');
    throw new TypeError(`tls must be true or usable TLS options: ${reason}`);
  }
}
