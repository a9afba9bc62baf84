import { Cancellation } from '../core/cancellation.js';
import type {
  Connection,
  Connector,
  Handshake,
  Reply,
  ReplyTo,
  Request,
  Results,
  SessionOptions,
} from '../core/connection.js';
import { diagnostics } from '../core/diagnostics.js';
import { Gate } from '../core/gate.js';
import { after, noop, type Undo } from '../core/timers.js';
import { beat } from './heartbeat.js';
import { Lease } from './lease.js';
import { isLinkFailure, valueOrNull, type Answer, type Reader, type ReadOp } from './replies.js';
import { WatchRegistry } from './watch-registry.js';

export type SessionChange = 'connected' | 'suspended' | 'expired' | 'authFailed';

export interface SessionSettings extends SessionOptions {
  readonly name: string;
  readonly attemptFailed: (server: string, cause: Error) => void;
}

/** After a pause timers fire before sockets are read, so silence is confirmed a moment later. */
const CONFIRM_SILENCE_MS = 10;
const RETRY_REFUSED_MS = 1000;

/** One ZooKeeper session: its link, its lease and its watches. It is connected only while the lease is valid. */
export class Session implements Reader {
  readonly session: Session = this;
  readonly ended = new Cancellation();
  // A handshake is the quickest way to a new lease, or to the news that the session has expired.
  readonly lease = new Lease(() => this.drop());
  readonly watches = new WatchRegistry(this);
  /** The current link, cancelled while there is none. */
  link: Cancellation = Cancellation.already();
  id = 0n;
  timeoutMs: number;
  /** How long the last handshake took. */
  handshakeMs = 0;
  /** How many nodes this session has, or is about to have, in lines. */
  ownNodes = 0;

  readonly #name: string;
  readonly #connection: Connection;
  readonly #onChange: (change: SessionChange) => void;
  readonly #linkChanged = new Gate();
  #unanswered = 0;
  #heardAtMs = 0;
  #syncing = false;

  constructor(connector: Connector, settings: SessionSettings, onChange: (change: SessionChange) => void) {
    this.timeoutMs = settings.timeoutMs;
    this.#name = settings.name;
    this.#onChange = onChange;
    this.#connection = connector(settings, {
      connected: (handshake) => this.#connected(handshake),
      disconnected: () => this.#disconnected(),
      attemptFailed: settings.attemptFailed,
      notified: (type, path) => this.watches.dispatch(type, path),
      ended: (reason) => {
        this.#disconnected();
        this.#end(reason === 'expired' ? 'the session expired' : 'authentication failed');
        onChange(reason);
      },
    });
  }

  isConnected(): boolean {
    return this.lease.isValid() && !this.link.cancelled;
  }

  /** Resolves to false if the session ends first. */
  async untilConnected(): Promise<boolean> {
    while (!this.isConnected() && !this.ended.cancelled) await this.#linkChanged.opened();
    return !this.ended.cancelled;
  }

  /** Sends a request once, now. */
  send<R extends Request>(request: R): Promise<ReplyTo<R>> {
    if (this.#unanswered++ === 0) this.#heardAtMs = performance.now();
    return this.#connection.send(request).then(this.#heard);
  }

  /**
   * Sends a request until a server answers it, or fails with `SESSION_ENDED`. The request must be safe to
   * repeat. Requests made together keep their order.
   */
  async request<R extends Request>(request: R): Promise<Answer<Results[R['op']]>> {
    let resent = false;
    while (!this.ended.cancelled) {
      if (this.link.cancelled) {
        // Woken with no step between, so that it goes out ahead of the calls that have waited for the link.
        await this.#linkChanged.opened();
        continue;
      }
      const reply = await this.send(request);
      if (!isLinkFailure(reply)) return resent ? { ...reply, resent } : reply;
      resent ||= reply.code === 'CONNECTION_LOSS';
      this.reportRetry(request.op, 'path' in request ? request.path : undefined, reply.code);
    }
    return { ok: false, code: 'SESSION_ENDED', resent };
  }

  async read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    return valueOrNull(
      (await this.request({ op, path, watch: false } as Request)) as Reply<Results[Op]>,
      path,
    );
  }

  /** Makes the reads that follow see every write that has completed anywhere. Calls made together share one. */
  sync(): void {
    if (this.#syncing) return;
    this.#syncing = true;
    queueMicrotask(() => (this.#syncing = false));
    // The server ignores the path. One that differs from the heartbeat's tells the two apart in a trace.
    void this.request({ op: 'sync', path: '/~read' });
  }

  /** After this, a write whose reply was lost has either taken effect and can be read, or never will. */
  async fence(): Promise<void> {
    await this.request({ op: 'multi', writes: [] });
  }

  /** Calls back, never at once, when there is no link or it has left requests unanswered for `limitMs`. */
  onSilence(limitMs: number, callback: () => void): Undo {
    const { link } = this;
    let stopTimer = noop;
    const check = (suspected: boolean): void => {
      const leftMs = limitMs - (this.#unanswered > 0 ? performance.now() - this.#heardAtMs : 0);
      if (leftMs <= 0 && suspected) callback();
      else stopTimer = after(leftMs > 0 ? leftMs : CONFIRM_SILENCE_MS, () => check(leftMs <= 0));
    };
    check(false);
    const stopListening = link.onCancel(() => {
      stopTimer();
      stopTimer = after(0, callback);
    });
    return () => {
      stopTimer();
      stopListening();
    };
  }

  /** For a clean-up that the server has refused, since a refusal may pass: an overloaded server's, say. */
  retryLater(cleanUp: () => Promise<void>): void {
    void this.ended.sleep(RETRY_REFUSED_MS).then(cleanUp);
  }

  reportRetry(operation: string, path: string | undefined, reason: string): void {
    if (!this.ended.cancelled) diagnostics.retry({ client: this.#name, operation, path, reason });
  }

  drop(): void {
    if (this.link.cancelled) return;
    this.#connection.drop();
    this.#disconnected();
  }

  /** Holds are lost first, since the server grants them to others as soon as it hears of this. */
  close(): Promise<void> {
    this.#end('the client was closed');
    return this.#connection.close();
  }

  readonly #heard = <T>(reply: T): T => {
    this.#unanswered--;
    this.#heardAtMs = performance.now();
    return reply;
  };

  #connected(handshake: Handshake): void {
    this.id = handshake.sessionId;
    this.timeoutMs = handshake.timeoutMs;
    this.handshakeMs = performance.now() - handshake.sentAtMs;
    this.lease.extend(handshake.sentAtMs, handshake.timeoutMs);
    if (this.ended.cancelled) return this.lease.lapse();
    if (!this.lease.isValid()) return this.#connection.drop();
    this.link = new Cancellation();
    void beat(this, this.link, handshake);
    this.#linkChanged.open();
    this.#onChange('connected');
  }

  #disconnected(): void {
    if (this.link.cancelled) return;
    this.link.cancel();
    this.#onChange('suspended');
  }

  #end(why: string): void {
    this.link.cancel();
    this.lease.lapse(why);
    this.ended.cancel();
    this.#linkChanged.open();
  }
}
