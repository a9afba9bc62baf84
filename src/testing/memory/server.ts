/**
 * A ZooKeeper 3.8.4 server in memory, behind the same `Connection` as a real one.
 *
 * It differs on purpose in four ways: any session timeout is granted as asked, a session expires on time
 * rather than on the next tick, containers are reaped within milliseconds, and every SASL login succeeds.
 */
import type { Reply, Request, WatchKind } from '../../core/connection.js';
import { packetBytes } from '../../core/packet-size.js';
import { SYSTEM, type Platform } from '../../core/platform.js';
import type { NodeEventType } from '../../core/znode.js';
import { authenticate } from './acl.js';
import { Database } from './database.js';
import { Endpoint } from './endpoint.js';
import type { ServerSocket } from './link.js';
import type { Greeting } from './messages.js';
import { Network } from './network.js';
import { Reaper } from './reaper.js';
import { ServerSession } from './session.js';
import type { Caller } from './transaction.js';
import type { Watcher } from './watch-table.js';

export type { Endpoint } from './endpoint.js';

/** Something that the server did, whether or not the client gets to hear of it. */
export type Activity = { readonly endpoint: number; readonly sessionId: bigint } & (
  | { readonly kind: 'served'; readonly request: Request; readonly reply: Reply<unknown> }
  | { readonly kind: 'notified'; readonly type: NodeEventType; readonly path: string }
  /** Reported just before its ephemeral nodes go. */
  | { readonly kind: 'sessionEnded'; readonly reason: 'expired' | 'closed' }
);

/** The default of `jute.maxbuffer`. A server drops the link rather than read a larger request. */
export const MAX_PACKET_BYTES = 0xfffff;

export class MemoryServer {
  readonly platform: Platform;
  readonly #network = new Network();
  readonly #database: Database;
  readonly #sessions = new Map<bigint, ServerSession>();
  readonly #observers = new Set<(activity: Activity) => void>();
  #zxid = 0n;
  #lastEndpoint = 0;
  // Real ids are too large for a number, and code that converts them should fail here too.
  #lastSessionId = 1n << 56n;

  constructor(platform: Platform = SYSTEM) {
    this.platform = platform;
    const reaper = new Reaper(platform, (container) => this.#database.reap(container));
    this.#database = new Database({
      stamp: () => ({ zxid: ++this.#zxid, time: platform.wallClock() }),
      emptied: (container) => reaper.add(container),
    });
  }

  /** A place on the network for one client. */
  endpoint(): Endpoint {
    const id = ++this.#lastEndpoint;
    return new Endpoint(id, this.#network, {
      platform: this.platform,
      accept: (socket) => this.#accept(socket, id),
      expire: () => {
        const newest = [...this.#sessions.values()].findLast(({ endpoint }) => endpoint === id);
        if (newest) this.#end(newest, 'expired');
      },
    });
  }

  /** How many nodes there are, leaving out the root and ZooKeeper's own. */
  nodeCount(): number {
    return this.#database.tree.size;
  }

  /** The paths of those nodes, sorted. */
  paths(): string[] {
    return this.#database.tree.paths();
  }

  /** How many watches are set, of one kind or of both. */
  watchCount(kind?: WatchKind): number {
    if (kind) return this.#database.watches.count(kind);
    return this.watchCount('data') + this.watchCount('children');
  }

  sessionCount(): number {
    return this.#sessions.size;
  }

  /** Sets the number that the next child of `path` gets. */
  setSequence(path: string, next: number): void {
    const node = this.#database.tree.get(path);
    if (node === undefined) throw new RangeError(`Expected the path of a node, got ${path}`);
    node.created = next;
  }

  /** Lets `exists` pass any ACL, as it does before ZooKeeper 3.8.4 and 3.9.2. */
  leaveExistsUnguarded(): void {
    this.#database.existsNeedsRead = false;
  }

  /** Lets a recursive watch and a one-shot watch share a path, as they do from ZooKeeper 3.9.0. */
  keepWatchesApart(): void {
    this.#database.watches.areApart = true;
  }

  /**
   * Reports each activity before its message leaves, so cutting the link from `observer` loses that very
   * reply or event. Gives the function that stops the reports.
   */
  observe(observer: (activity: Activity) => void): () => void {
    this.#observers.add(observer);
    return () => void this.#observers.delete(observer);
  }

  #accept(socket: ServerSocket, endpoint: number): void {
    socket.onMessage = (message) => {
      if (message.kind === 'handshake') this.#greet(socket, endpoint, message);
    };
  }

  #greet(socket: ServerSocket, endpoint: number, greeting: Greeting): void {
    const { sessionId, timeoutMs, auth, saslUser, watches } = greeting;
    const identity = authenticate(auth, saslUser);
    const session =
      sessionId === undefined ? identity && this.#open(endpoint, timeoutMs) : this.#sessions.get(sessionId);
    if (identity === undefined || session === undefined) {
      socket.send({ kind: 'refused', reason: identity ? 'expired' : 'authFailed' });
      socket.hangUp();
      return;
    }
    const caller: Caller & Watcher = {
      sessionId: session.id,
      identity,
      notify: (type, path) => {
        this.#report({ kind: 'notified', endpoint, sessionId: session.id, type, path });
        socket.send({ kind: 'event', type, path });
      },
    };
    this.#attach(session, socket, caller);
    this.#database.watches.restore(watches, this.#database.tree, caller);
    socket.send({ kind: 'accepted', sessionId: session.id, zxid: this.#zxid });
  }

  #attach(session: ServerSession, socket: ServerSocket, caller: Caller & Watcher): void {
    // From here on, a request still travelling on the session's previous link is never served.
    session.detach?.();
    session.touch();
    session.detach = () => {
      session.detach = undefined;
      this.#database.watches.removeAll(caller);
      socket.hangUp();
    };
    socket.onMessage = (message) => {
      if (message.kind === 'closeSession') {
        socket.send({ kind: 'sessionClosed' });
        return this.#end(session, 'closed');
      }
      if (message.kind !== 'request' || packetBytes(message.request) > MAX_PACKET_BYTES)
        return session.detach?.();
      session.touch();
      const { request } = message;
      const reply = this.#database.serve(request, caller);
      this.#report({ kind: 'served', endpoint: session.endpoint, sessionId: session.id, request, reply });
      socket.send({ kind: 'reply', reply, zxid: this.#zxid });
    };
  }

  #open(endpoint: number, timeoutMs: number): ServerSession {
    const id = ++this.#lastSessionId;
    const session: ServerSession = new ServerSession(this.platform, id, endpoint, timeoutMs, () =>
      this.#end(session, 'expired'),
    );
    this.#sessions.set(id, session);
    return session;
  }

  #end(session: ServerSession, reason: 'expired' | 'closed'): void {
    this.#sessions.delete(session.id);
    session.end();
    this.#report({ kind: 'sessionEnded', endpoint: session.endpoint, sessionId: session.id, reason });
    this.#database.removeEphemerals(session.id);
  }

  #report(activity: Activity): void {
    for (const observer of this.#observers) observer(activity);
  }
}
