/**
 * A server's end of one link. Writes go to the leader as they come. Reads are served from the server's own copy, however
 * old that is, once all that came before them has been answered.
 */
import type { Reply, Request } from '../../core/connection.js';
import type { Auth, NodeEventType } from '../../core/znode.js';
import { authenticate, type Identity } from '../memory/acl.js';
import type { Update } from '../memory/database.js';
import type { Origin, Replica, SessionRecord } from './log.js';
import type { Call, ToServer } from './messages.js';
import type { Role } from './role.js';
import type { Stream } from './stream.js';
import type { Surroundings } from './surroundings.js';

/** What an attendant needs of its server. */
export interface Station {
  readonly index: number;
  readonly replica: Replica;
  readonly leads: boolean;
  readonly throttledUntilMs: number;
  readonly cutOffUntilMs: number;
  originOf(stream: Stream, done: Origin['done']): Origin;
}

const DONE: Reply<undefined> = { ok: true, value: undefined };
const THROTTLE_CHANCE = 0.5;

function isUpdate(request: Request): request is Update {
  const { op } = request;
  return op === 'multi' || op === 'create' || op === 'delete' || op === 'setData';
}

export class Attendant {
  readonly sessionId: bigint;
  identity: Identity;
  readonly #surroundings: Surroundings;
  readonly #server: Station;
  readonly #role: Role;
  readonly #stream: Stream;
  readonly #session: SessionRecord;
  readonly #queue: { readonly call: Call; readonly way: 'leader' | 'local' | 'throttled' }[] = [];
  #isOpen = true;

  constructor(
    surroundings: Surroundings,
    server: Station,
    role: Role,
    stream: Stream,
    session: SessionRecord,
  ) {
    this.#surroundings = surroundings;
    this.#server = server;
    this.#role = role;
    this.#stream = stream;
    this.#session = session;
    this.sessionId = session.id;
    this.identity = authenticate(undefined, stream.ends.saslUser)!;
    stream.onMessage = (message) => this.#receive(message);
  }

  notify(type: NodeEventType, path: string): void {
    const { id: sessionId, endpoint } = this.#session;
    if (this.#server.replica.backlog > 0) this.#surroundings.note('late event');
    this.#surroundings.report({ kind: 'notified', endpoint, sessionId, type, path });
    this.#stream.send({ kind: 'event', type, path });
  }

  /** What it has passed on to the leader goes its way. */
  hangUp(): void {
    this.#isOpen = false;
    this.#server.replica.database.watches.removeAll(this);
    this.#stream.hangUp();
  }

  #receive(message: ToServer): void {
    if (message.kind === 'hangUp' || message.kind === 'handshake') return this.hangUp();
    if (message.kind === 'auth') return this.#authenticate(message.xid, message.auth);
    // A leader ignores a session whose end it has proposed.
    if (!this.#role.touch(this.sessionId)) return;
    const forward = this.#isThrottled(message) ? 'throttled' : this.#forwardingOf(message);
    this.#queue.push({ call: message, way: typeof forward === 'string' ? forward : 'leader' });
    if (typeof forward === 'string') this.#serveReads();
    else this.#role.ask(forward);
  }

  #authenticate(xid: number, auth: Auth): void {
    const identity = authenticate(auth, this.#stream.ends.saslUser);
    const reply: Reply<undefined> = identity ? DONE : { ok: false, code: 'AUTH_FAILED' };
    this.#stream.send({ kind: 'acknowledged', xid, zxid: 0n, reply });
    if (identity) this.identity = identity;
    else this.hangUp();
  }

  #isThrottled({ kind }: Call): boolean {
    const { clock } = this.#surroundings;
    const isOverloaded = clock.now() < this.#server.throttledUntilMs;
    return isOverloaded && kind !== 'closeSession' && clock.random() < THROTTLE_CHANCE;
  }

  /** What the leader does for a call, if it has any part in it. */
  #forwardingOf(call: Call): (() => void) | 'local' {
    const { leader } = this.#role;
    const session = this.#session;
    if (call.kind === 'setWatches') return 'local';
    const origin = (): Origin => this.#server.originOf(this.#stream, (reply) => this.#settle(reply));
    if (call.kind === 'closeSession')
      return () => leader.propose({ kind: 'close', session, reason: 'closed' }, origin());
    const { request } = call;
    if (request.op === 'sync' && !this.#server.leads)
      return () => leader.sync(() => this.#role.apply(() => this.#settle(DONE)));
    if (!isUpdate(request)) return 'local';
    const { sessionId, identity } = this;
    return () => {
      const caller = { sessionId, identity, refusal: this.#surroundings.refusal };
      leader.propose({ kind: 'update', session, request, caller }, origin());
    };
  }

  /** The leader's part in the oldest call is done. */
  #settle(reply: Reply<unknown>): void {
    if (!this.#isOpen) return;
    this.#answer(this.#queue.shift()!.call, reply);
    this.#serveReads();
  }

  #serveReads(): void {
    while (this.#isOpen && this.#queue[0] && this.#queue[0].way !== 'leader') {
      const { call, way } = this.#queue.shift()!;
      if (way === 'throttled') this.#surroundings.note('throttled request');
      this.#answer(call, way === 'throttled' ? { ok: false, code: 'THROTTLED' } : this.#read(call));
    }
  }

  #read(call: Call): Reply<unknown> {
    const { index, leads, replica } = this.#server;
    const { database } = replica;
    if (leads && this.#role.leader.hasMoved(this.sessionId, index))
      return { ok: false, code: 'SESSION_MOVED' };
    if (call.kind === 'setWatches') database.watches.restore(call.watches, database.tree, this);
    if (call.kind !== 'request') return DONE;
    const { request } = call;
    const reply = database.serve(request, this);
    const { id: sessionId, endpoint } = this.#session;
    this.#noteRead(request);
    this.#surroundings.report({ kind: 'served', endpoint, sessionId, request, reply });
    return reply;
  }

  #noteRead({ op }: Request): void {
    const surroundings = this.#surroundings;
    const { leads, replica, cutOffUntilMs } = this.#server;
    if (replica.backlog > 0) surroundings.note('stale read');
    if (leads && this.#role.leader.isDeposed)
      surroundings.note(op === 'sync' ? 'sync on a deposed leader' : 'read on a deposed leader');
    if (!leads && surroundings.clock.now() < cutOffUntilMs) surroundings.note('read on a cut-off follower');
  }

  #answer(call: Call, reply: Reply<unknown>): void {
    // A server does not send this error, but closes the link.
    if (!reply.ok && reply.code === 'SESSION_MOVED') return this.hangUp();
    const { xid } = call;
    const { zxid } = this.#server.replica;
    this.#stream.send(
      call.kind === 'request'
        ? { kind: 'reply', xid, zxid, request: call.request, reply }
        : { kind: 'acknowledged', xid, zxid, reply },
    );
  }
}
