import type {
  Connection,
  ConnectionListener,
  Reply,
  ReplyTo,
  Request,
  SessionOptions,
  Write,
} from '../../core/connection.js';
import type { Platform } from '../../core/platform.js';
import { noop, type Undo } from '../../core/undo.js';
import { Watches } from '../../wire/watches.js';
import type { ClientSocket } from './link.js';
import type { HangUp, ToClient } from './messages.js';
import { PendingRequests } from './pending-requests.js';

/** The way to the server. */
export interface Route {
  readonly platform: Platform;
  /** Gives nothing during a partition. */
  dial(): ClientSocket | undefined;
  /** Each is called once, when the partition ends. */
  readonly awaitingHeal: Set<() => void>;
}

type State =
  | { readonly name: 'down' | 'over' }
  | { readonly name: 'greeting'; readonly socket: ClientSocket; readonly sentAtMs: number }
  | { readonly name: 'up' | 'closing'; readonly socket: ClientSocket };

const SERVER_NAME = 'memory:0';
const RETRY_DELAY_MS = 10;
const CLOSE_DEADLINE_MS = 1000;

/** The client's side of one session with a `MemoryServer`. */
export class MemoryConnection implements Connection {
  readonly #route: Route;
  readonly #options: SessionOptions;
  readonly #watches = new Watches();
  readonly #pending: PendingRequests;
  #state: State = { name: 'down' };
  /** One runs until the connection is over, and keeps the process alive as a socket would. */
  #stopTimer: Undo = noop;
  #sessionId: bigint | undefined;
  #zxid = 0n;
  /** Gone once `close()` has been called. */
  #listener: ConnectionListener | undefined;
  #closed: Promise<void> | undefined;
  #onFinished: (() => void) | undefined;

  constructor(route: Route, options: SessionOptions, listener: ConnectionListener) {
    this.#route = route;
    this.#pending = new PendingRequests(route.platform, (request, reply) =>
      this.#watches.settled(request, reply),
    );
    this.#options = options;
    this.#listener = listener;
    this.#dialSoon();
  }

  send<R extends Request>(request: R): Promise<ReplyTo<R>> {
    const state = this.#state;
    if (state.name === 'up') return this.#transmit(state.socket, request) as Promise<ReplyTo<R>>;
    const forgotten = request.op === 'removeWatches' && this.#watches.forget(request.path, request.kind);
    // The handshake in flight is about to restore that watch. Either answer to this means it is gone.
    if (forgotten && state.name === 'greeting') void this.#transmit(state.socket, request);
    return this.#pending.add(request, false) as Promise<ReplyTo<R>>;
  }

  drop(): void {
    if (this.#state.name !== 'up') return;
    this.#leave('down');
    void Promise.resolve().then(() => this.#reconnect());
  }

  /** Without a link, one attempt is made to get one: ending the session frees its locks at once. */
  close(): Promise<void> {
    return (this.#closed ??= new Promise((resolve) => {
      this.#listener = undefined;
      const stopTimer = this.#route.platform.shortly(CLOSE_DEADLINE_MS, () => this.#finish());
      this.#onFinished = () => {
        stopTimer();
        resolve();
      };
      const state = this.#state;
      if (state.name === 'over' || this.#sessionId === undefined) this.#finish();
      else if (state.name === 'up') this.#endSession(state.socket);
      else this.#dialSoon();
    }));
  }

  #transmit(socket: ClientSocket, request: Request): Promise<Reply<unknown>> {
    const reply = this.#pending.add(request, true);
    socket.send({ kind: 'request', request: snapshot(request) });
    return reply;
  }

  #endSession(socket: ClientSocket): void {
    this.#state = { name: 'closing', socket };
    socket.send({ kind: 'closeSession' });
  }

  readonly #dialSoon = (): void => {
    void Promise.resolve().then(() => this.#dial());
  };

  #dial(): void {
    if (this.#state.name !== 'down') return;
    const socket = this.#route.dial();
    if (socket === undefined) {
      if (this.#closed) return this.#finish();
      this.#idle();
      this.#route.awaitingHeal.add(this.#dialSoon);
      this.#listener?.attemptFailed(SERVER_NAME, new Error('The client is partitioned from the ensemble'));
      return;
    }
    const { timeoutMs, auth, sasl } = this.#options;
    this.#state = { name: 'greeting', socket, sentAtMs: this.#route.platform.now() };
    this.#after(timeoutMs, () => this.#retry(`No answer to the handshake within ${timeoutMs} ms`));
    socket.onMessage = (message) => this.#receive(message);
    const watches = { sinceZxid: this.#zxid, batches: this.#watches.batches() };
    socket.send({
      kind: 'handshake',
      sessionId: this.#sessionId,
      timeoutMs,
      auth,
      saslUser: sasl?.username,
      watches,
    });
  }

  #receive(message: ToClient | HangUp): void {
    const state = this.#state;
    switch (message.kind) {
      case 'reply':
        this.#zxid = message.zxid;
        return this.#pending.answerOldest(message.reply);
      case 'event':
        this.#watches.fired(message.type, message.path);
        return this.#listener?.notified(message.type, message.path);
      case 'accepted': {
        if (state.name !== 'greeting') return;
        const { sessionId, zxid } = message;
        this.#sessionId = sessionId;
        this.#zxid = zxid;
        this.#idle();
        if (this.#closed) return this.#endSession(state.socket);
        this.#state = { name: 'up', socket: state.socket };
        return this.#listener?.connected({
          sessionId,
          timeoutMs: this.#options.timeoutMs,
          sentAtMs: state.sentAtMs,
        });
      }
      case 'sessionClosed':
        return this.#finish();
      case 'refused':
        this.#finish();
        return this.#listener?.ended(message.reason);
      case 'hangUp':
        if (state.name === 'greeting') return this.#retry('The link broke during the handshake');
        this.#leave('down');
        return this.#reconnect();
    }
  }

  #reconnect(): void {
    if (this.#state.name !== 'down') return;
    this.#listener?.disconnected(SERVER_NAME, new Error('The link broke'));
    this.#pending.failAll();
    this.#dialSoon();
  }

  #retry(why: string): void {
    if (this.#closed) return this.#finish();
    this.#leave('down');
    this.#pending.failAll();
    this.#stopTimer();
    this.#stopTimer = this.#route.platform.shortly(RETRY_DELAY_MS, () => this.#dial());
    this.#listener?.attemptFailed(SERVER_NAME, new Error(why));
  }

  #finish(): void {
    this.#leave('over');
    this.#stopTimer();
    this.#route.awaitingHeal.delete(this.#dialSoon);
    this.#pending.failAll();
    this.#onFinished?.();
  }

  #leave(name: 'down' | 'over'): void {
    if ('socket' in this.#state) this.#state.socket.hangUp();
    this.#state = { name };
  }

  #idle(): void {
    this.#after(Infinity, noop);
  }

  #after(delayMs: number, callback: () => void): void {
    this.#stopTimer();
    this.#stopTimer = this.#route.platform.after(delayMs, callback);
  }
}

/** Copies the data, as writing it to a socket would, so that the caller may reuse its buffers. */
function snapshot(request: Request): Request {
  return request.op === 'multi'
    ? { op: 'multi', writes: request.writes.map(withOwnData) }
    : withOwnData(request);
}

function withOwnData<T extends Request | Write>(request: T): T {
  return 'data' in request ? { ...request, data: Buffer.from(request.data) } : request;
}
