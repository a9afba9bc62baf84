/**
 * `Connection` over TCP or TLS. This stands in for node-zookeeper-client's connection manager.
 *
 * One loop owns the session's life: pick a server, attach a link, wait for its loss, back off, and again.
 * `#attached` is the only link that requests may use. It changes before anyone is told, so a listener or a
 * failed request that acts at once already meets the new state.
 */
import type { ConnectionOptions } from 'node:tls';
import { Cancellation } from '../core/cancellation.js';
import type {
  Connection,
  ConnectionListener,
  Connector,
  Failure,
  ReplyTo,
  Request,
  SessionOptions,
} from '../core/connection.js';
import { SYSTEM, type Platform } from '../core/platform.js';
import { noop } from '../core/undo.js';
import { formatServer, type Server } from './connect-string.js';
import { createDialer, type Dialer } from './dialer.js';
import { Link, SessionOver } from './link.js';
import { Rotation } from './rotation.js';
import { WireSession } from './session.js';

const NOT_SENT: Failure = { ok: false, code: 'NOT_SENT' };
const BAD_ARGUMENTS: Failure = { ok: false, code: 'BAD_ARGUMENTS' };

/** How long `close()` tries to tell a server. After that, the session is left to expire. */
const CLOSE_TIMEOUT_MS = 1000;

/** Throws a `TypeError` for TLS options that could never work. */
export function wireConnector(
  servers: readonly Server[],
  tls: true | ConnectionOptions | undefined,
  platform: Platform = SYSTEM,
): Connector {
  return connectorOver(createDialer(servers, tls, platform), servers, platform);
}

export function connectorOver(dialer: Dialer, servers: readonly Server[], platform: Platform): Connector {
  const rotation = new Rotation(servers, platform);
  return (options, listener) => new WireConnection(rotation, dialer, platform, options, listener);
}

class WireConnection implements Connection {
  readonly #rotation: Rotation;
  readonly #dialer: Dialer;
  readonly #session: WireSession;
  readonly #platform: Platform;
  readonly #over = new Cancellation();
  readonly #running: Promise<void>;
  /** Gone once the session has ended or `close()` was called. */
  #listener: ConnectionListener | undefined;
  #latest: Link | undefined;
  #attached: Link | undefined;
  #closed: Promise<void> | undefined;
  #attemptsLeft = Infinity;
  #unansweredAttempts = 0;

  constructor(
    rotation: Rotation,
    dialer: Dialer,
    platform: Platform,
    options: SessionOptions,
    listener: ConnectionListener,
  ) {
    this.#rotation = rotation;
    this.#dialer = dialer;
    this.#session = new WireSession(options, platform);
    this.#platform = platform;
    this.#listener = listener;
    this.#running = this.#run();
  }

  send<R extends Request>(request: R): Promise<ReplyTo<R>> {
    const link = this.#attached;
    if (!link) {
      if (request.op === 'removeWatches' && this.#listener) this.#session.forgetWatch(request);
      // A turn later: after the requests in flight have failed, and so that no retry loop starves the socket.
      return new Promise((resolve) => this.#platform.shortly(0, () => resolve(NOT_SENT)));
    }
    return new Promise((resolve) => {
      try {
        link.send(request, (reply) => {
          this.#session.watches.settled(request, reply);
          resolve(reply as ReplyTo<R>);
        });
      } catch {
        // It has no encoding (a version beyond 32 bits, say). The server's word for that will do.
        resolve(BAD_ARGUMENTS);
      }
    });
  }

  drop(): void {
    const link = this.#attached;
    this.#attached = undefined;
    // The listener must not run inside this call.
    if (link) void Promise.resolve().then(() => link.destroy(new Error('The link was dropped')));
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    this.#listener = undefined;
    // With the link down, each server gets one try: ending the session frees its locks at once.
    this.#attemptsLeft = this.#rotation.size;
    if (this.#attached) this.#endSession(this.#attached);
    else if (!this.#session.exists) this.#finish();
    const stopTimer = this.#platform.shortly(CLOSE_TIMEOUT_MS, () => this.#finish());
    await this.#running;
    stopTimer();
  }

  #endSession(link: Link): void {
    this.#attached = undefined;
    link.closeSession().then(
      () => this.#finish(),
      // The link was lost first, and the loop tries another.
      (error: Error) => link.destroy(error),
    );
  }

  /** The one terminal step. */
  #finish(): void {
    this.#listener = undefined;
    this.#attached = undefined;
    this.#over.cancel();
    this.#latest?.destroy(new Error('The connection is closed'));
  }

  async #run(): Promise<void> {
    // A new session is no reason to dial sooner: the server may be one that forgets them all.
    if (this.#rotation.hasStarted) await this.#pause();
    while (!this.#over.cancelled && this.#attemptsLeft-- > 0) {
      await this.#use(this.#rotation.next());
      await this.#pause();
    }
    this.#finish();
  }

  async #pause(): Promise<void> {
    const pauseMs = this.#listener ? this.#rotation.pauseMs(this.#session.timeoutMs) : 0;
    if (pauseMs === 0) return;
    let stopTimer = noop;
    await this.#over.bound(new Promise((resolve) => (stopTimer = this.#platform.shortly(pauseMs, resolve))));
    stopTimer();
  }

  /** Lives through one link, from dialling to its loss. */
  async #use(server: Server): Promise<void> {
    let attachedAtMs: number | undefined;
    let onLost: () => void;
    const lost = new Promise<void>((resolve) => (onLost = resolve));
    const link = new Link({
      notified: (type, path) => {
        this.#session.watches.fired(type, path);
        this.#tell((listener) => listener.notified(type, path));
      },
      arriving: () => this.#tell((listener) => listener.arriving?.()),
      lost: (cause) => {
        this.#onLost(link, server, cause, attachedAtMs);
        onLost();
      },
    });
    this.#latest = link;

    // A starting server can accept a socket and never answer it, so the first deadline is short. It doubles,
    // up to this server's share of the session timeout, for the sake of a link that is merely slow.
    const { minAttemptMs } = this.#dialer;
    const shareMs = Math.max(minAttemptMs, this.#session.timeoutMs / this.#rotation.size);
    const limitMs = Math.min(shareMs, minAttemptMs * 2 ** this.#unansweredAttempts);
    const expire = (): void => {
      this.#unansweredAttempts++;
      const from = this.#dialer.isLookingUp(server) ? ' to the look-up of the name' : '';
      link.destroy(new Error(`No answer${from} within ${Math.round(limitMs)} ms`));
    };
    const stopTimer = this.#platform.after(limitMs, expire);
    try {
      const handshake = await this.#session.attach(link, this.#dialer, server);
      link.throwIfLost();
      attachedAtMs = this.#platform.now();
      this.#attached = link;
      this.#unansweredAttempts = 0;
      if (this.#listener) this.#tell((listener) => listener.connected(handshake));
      else this.#endSession(link);
    } catch (error) {
      link.destroy(error as Error);
    } finally {
      stopTimer();
    }
    await lost;
  }

  #onLost(link: Link, server: Server, cause: Error, attachedAtMs: number | undefined): void {
    this.#attached = undefined;
    if (cause instanceof SessionOver) {
      this.#over.cancel();
      this.#tell((listener) => listener.ended(cause.reason, cause.why));
      this.#finish();
    } else if (attachedAtMs === undefined) {
      this.#tell((listener) => listener.attemptFailed(formatServer(server), cause));
    } else {
      this.#session.detach(link);
      this.#rotation.served(this.#platform.now() - attachedAtMs);
      this.#tell((listener) => listener.disconnected(formatServer(server), cause));
    }
  }

  #tell(news: (listener: ConnectionListener) => void): void {
    try {
      if (this.#listener) news(this.#listener);
    } catch (error) {
      // A listener must not throw. If one does, that is no reason to lose the session or other events.
      process.emitWarning(error instanceof Error ? error : String(error));
    }
  }
}
