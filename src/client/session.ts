import { Cancellation } from '../core/cancellation.js';
import type {
  Connection,
  Connector,
  Handshake,
  Read,
  Reply,
  ReplyTo,
  Request,
  Results,
} from '../core/connection.js';
import { diagnostics } from '../core/diagnostics.js';
import { ZooKeeperError } from '../core/errors.js';
import { Gate } from '../core/gate.js';
import type { Platform } from '../core/platform.js';
import type { Reader, ReadOp } from '../core/reader.js';
import { noop, type Undo } from '../core/undo.js';
import { Audit } from './audit.js';
import { Batches } from './batches.js';
import { intoChroot, outOfChroot, replyOutOfChroot } from './chroot.js';
import { Heartbeat, type Pulse } from './heartbeat.js';
import { Lease } from './lease.js';
import type { Settings } from './options.js';
import { Pipeline } from './pipeline.js';
import { failed, valueOrNull, type Answer } from './replies.js';
import { SharedReads } from './shared-reads.js';
import { WatchRegistry } from './watch-registry.js';
import { readingFor, type Watched, type Watcher } from './watcher.js';

export type SessionChange = 'connected' | 'suspended' | 'expired' | 'authFailed';

export interface SessionListener {
  changed(change: SessionChange): void;
  attemptFailed(server: string, cause: Error): void;
  linkLost(server: string, cause: Error): void;
}

/** After a pause timers fire before sockets are read, so silence is confirmed a moment later. */
const CONFIRM_SILENCE_MS = 10;
/** A server says nothing while it takes in a large request. A link is given the time to carry this many bytes a ms. */
const SLOWEST_UPLOAD = 32;
const RETRY_REFUSED_MS = 1000;

/**
 * One ZooKeeper session: its link, its lease and its watches.
 *
 * A new link carries nothing until a quorum has answered on it. That also fences the old one: by then a write
 * whose reply was lost has either taken effect and can be read, or never will.
 */
export class Session implements Reader, Watched {
  readonly platform: Platform;
  readonly ended = new Cancellation();
  readonly lease: Lease;
  readonly audit: Audit;
  readonly batches: Batches;
  readonly watches = new WatchRegistry(this);
  readonly shared = new SharedReads<Watcher | undefined>();
  readonly watchers = new Set<Watcher>();
  /** The current link, cancelled while there is none. */
  link: Cancellation = Cancellation.already();
  id = 0n;
  timeoutMs: number;
  /** How long the last handshake took. */
  handshakeMs = 0;
  /** Why authentication failed, if more is known than that it did. */
  refusal: ZooKeeperError | undefined;

  readonly #settings: Settings;
  readonly #listener: SessionListener;
  readonly #connection: Connection;
  readonly #pipeline: Pipeline;
  readonly #linkChanged = new Gate();
  /** The link from its handshake on. It becomes `link` once it is confirmed. */
  #attached: Cancellation = this.link;
  /** What this tick has sent already. */
  readonly #sentNow = new Set<Request>();
  #readsTogether = true;

  constructor(connector: Connector, settings: Settings, listener: SessionListener) {
    const { platform, chroot, auth, sasl, sessionTimeoutMs: timeoutMs } = settings;
    this.platform = platform;
    this.timeoutMs = timeoutMs;
    this.#settings = settings;
    this.#listener = listener;
    // A handshake is the quickest way to a new lease, or to the news that the session has expired.
    this.lease = new Lease(platform, () => {
      if (!this.link.cancelled) this.#drop();
    });
    this.audit = new Audit(chroot, (path) => this.request({ op: 'exists', path, watch: false }));
    this.batches = new Batches(this, chroot);
    this.#connection = connector(
      { timeoutMs, auth, sasl },
      {
        connected: (handshake) => void this.#connected(handshake),
        disconnected: (server, cause) => {
          listener.linkLost(server, cause);
          this.#disconnected(true);
        },
        attemptFailed: (server, cause) => listener.attemptFailed(server, cause),
        arriving: () => this.#pipeline.heard(),
        notified: (type, path) => this.watches.dispatch(type, outOfChroot(chroot, path)),
        ended: (reason, why) => {
          if (why) this.refusal = new ZooKeeperError('AUTH_FAILED', `${why} (AUTH_FAILED)`);
          this.#disconnected(false);
          this.#end(reason === 'expired' ? 'the session expired' : 'authentication failed');
          listener.changed(reason);
        },
      },
    );
    this.#pipeline = new Pipeline(this.#connection, platform);
  }

  /** Whether many requests await their replies. */
  get isBusy(): boolean {
    return this.#pipeline.isBusy;
  }

  isConnected(): boolean {
    return this.lease.isRunning() && !this.link.cancelled;
  }

  /** Resolves to false if the session ends first. */
  async untilConnected(stop?: Cancellation): Promise<boolean> {
    while (!this.isConnected() && !this.ended.cancelled) await this.#linkChanged.opened(stop);
    return !this.ended.cancelled;
  }

  /** Sends a request once, on the current link. */
  send<R extends Request>(request: R): Promise<ReplyTo<R>> {
    const { chroot } = this.#settings;
    if (!chroot) return this.#pipeline.send(request);
    return this.#pipeline
      .send(intoChroot(chroot, request))
      .then((reply) => replyOutOfChroot(chroot, request, reply) as ReplyTo<R>);
  }

  /** Like `send`, for a path outside the chroot. */
  sendUnrooted<R extends Request>(request: R): Promise<ReplyTo<R>> {
    return this.#pipeline.send(request);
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
      if (reply.ok || !failed(reply, 'NOT_SENT', 'CONNECTION_LOSS'))
        return resent ? { ...reply, resent } : reply;
      resent ||= reply.code === 'CONNECTION_LOSS';
      this.reportRetry(request.op, 'path' in request ? request.path : undefined, reply.code);
    }
    return { ok: false, code: 'SESSION_ENDED', resent };
  }

  async read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    const reply = await this.request({ op, path, watch: false } as Request);
    return valueOrNull(reply as Reply<Results[Op]>, path);
  }

  /** Sends reads once, as one request. If it gives nothing, ask in some other way. */
  async readTogether(reads: readonly Read[]): Promise<Results['multiRead'] | undefined> {
    if (!this.#readsTogether) return undefined;
    const reply = await this.send({ op: 'multiRead', reads });
    // ZooKeeper 3.5.
    if (failed(reply, 'UNIMPLEMENTED')) this.#readsTogether = false;
    return reply.ok ? reply.value : undefined;
  }

  peek<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    return this.read(op, path);
  }

  share<T>(key: string, read: (reader: Reader) => Promise<T>): Promise<T> {
    return this.shared.run(key, undefined, (askers) => read(readingFor(this, askers)));
  }

  /** Makes the reads that follow see every write that has completed anywhere. It costs the ensemble a transaction. */
  fence(): void {
    this.batches.flush();
    this.#oncePerTick(FENCE);
  }

  /** Like `fence` and cheaper, but a deposed leader answers it alone. For reads that a write will check. */
  sync(): void {
    this.#oncePerTick(SYNC);
  }

  /** Calls back, never at once, when there is no link or it has left requests unanswered for `limitMs`. */
  onSilence(limitMs: number, callback: () => void): Undo {
    return this.#onSilence(this.link, () => limitMs, callback);
  }

  /** For a clean-up that the server has refused, since a refusal may pass. */
  retryLater(cleanUp: () => Promise<void>, atLeastMs: number = 0): void {
    void this.platform.sleep(Math.max(RETRY_REFUSED_MS, atLeastMs), this.ended).then(cleanUp);
  }

  reportRetry(operation: string, path: string | undefined, reason: string): void {
    if (!this.ended.cancelled)
      diagnostics.retry({ client: this.#settings.name, operation, path, reason }, this);
  }

  /** Holds are lost first, since the server grants them to others as soon as it hears of this. */
  close(): Promise<void> {
    this.#end('the client was closed');
    return this.#connection.close();
  }

  /** Sent once only: if the link is lost, the reads behind it go out on one that has been confirmed since. */
  #oncePerTick(request: Request): void {
    if (this.#sentNow.has(request) || this.#sentNow.has(FENCE)) return;
    this.#sentNow.add(request);
    void Promise.resolve().then(() => this.#sentNow.delete(request));
    void this.send(request);
  }

  #onSilence(link: Cancellation, limitMs: () => number, callback: () => void): Undo {
    let stopTimer = noop;
    const check = (suspected: boolean): void => {
      const leftMs = limitMs() - this.#pipeline.silenceMs;
      if (leftMs <= 0 && suspected) callback();
      else
        stopTimer = this.platform.after(leftMs > 0 ? leftMs : CONFIRM_SILENCE_MS, () => check(leftMs <= 0));
    };
    check(false);
    const stopListening = link.onCancel(() => {
      stopTimer();
      stopTimer = this.platform.shortly(1, callback);
    });
    return () => {
      stopTimer();
      stopListening();
    };
  }

  async #connected(handshake: Handshake): Promise<void> {
    const link = (this.#attached = new Cancellation());
    const heartbeat = new Heartbeat(this.#pulse(link), link, handshake);
    // The first handshake needs no confirming: nothing can be held or unsettled before it.
    const isFirst = this.id === 0n;
    this.id = handshake.sessionId;
    this.timeoutMs = handshake.timeoutMs;
    this.handshakeMs = this.platform.now() - handshake.sentAtMs;
    const isConfirmed = isFirst || (await heartbeat.confirm());
    if (link.cancelled) return;
    if (isConfirmed) {
      heartbeat.start();
      // No sooner: the count must see every write whose reply was lost, and the heartbeat notices a silence.
      if (this.#pipeline.ephemerals.everAsked) await this.#pipeline.countEphemerals();
    }
    if (link.cancelled) return;
    if (!isConfirmed || !this.lease.isRunning()) return this.#drop();
    this.link = link;
    this.#pipeline.open(this.handshakeMs + this.timeoutMs / 30);
    this.#linkChanged.open();
    // The ensemble may have been restored from a backup, and then restored watches miss changes.
    if (!isFirst) for (const watcher of this.watchers) watcher.wake();
    this.#listener.changed('connected');
  }

  #pulse(link: Cancellation): Pulse {
    const { chroot } = this.#settings;
    const pipeline = this.#pipeline;
    return {
      platform: this.platform,
      lease: this.lease,
      audit: this.audit,
      mayHaveNodes: () => pipeline.ephemerals.everAsked,
      send: (request) => this.request(request),
      sendAhead: (request) => pipeline.sendAhead(chroot ? intoChroot(chroot, request) : request),
      dropIfSilent: (limitMs) => {
        const drop = (): void => {
          if (!link.cancelled) this.#drop();
        };
        // A beat has all of its time, since a stall of this process may have kept earlier requests from leaving.
        let stop = this.platform.after(limitMs, () => {
          stop = this.#onSilence(link, () => limitMs + pipeline.bytesInFlight / SLOWEST_UPLOAD, drop);
        });
        return () => stop();
      },
    };
  }

  #drop(): void {
    this.#connection.drop();
    this.#disconnected(false);
  }

  #disconnected(byServer: boolean): void {
    if (this.#attached.cancelled) return;
    const wasConnected = !this.link.cancelled;
    this.#pipeline.close(byServer);
    this.#attached.cancel();
    if (wasConnected) this.#listener.changed('suspended');
  }

  #end(why: string): void {
    this.#pipeline.close(false);
    this.#attached.cancel();
    this.lease.lapse(why);
    this.ended.cancel();
    this.#linkChanged.open();
    for (const watcher of this.watchers) watcher.wake();
  }
}

const FENCE: Request = { op: 'multi', writes: [] };
/** The server ignores the path. One that differs from the heartbeat's tells the two apart in a trace. */
const SYNC: Request = { op: 'sync', path: '/~read' };
