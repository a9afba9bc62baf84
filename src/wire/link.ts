import type { Failure, FailureCode, Reply, Request } from '../core/connection.js';
import { nextTick } from '../core/platform.js';
import { NO_DATA, OPEN_ACL, type NodeEventType } from '../core/znode.js';
import { EVENT_TYPES, failureCode, XID } from './codes.js';
import type { Server } from './connect-string.js';
import type { Dialer, Socket } from './dialer.js';
import { FrameSplitter } from './frames.js';
import { malformed, type FrameReader } from './reader.js';
import { readGreeting, readReply, type Greeting } from './replies.js';
import { closeSessionFrame, requestFrame, saslFrame } from './requests.js';

export interface LinkListener {
  notified(type: NodeEventType, path: string): void;
  /** Bytes have come that complete no frame. */
  arriving?(): void;
  /** Called once, before the requests in flight fail. */
  lost(cause: Error): void;
}

/** The server has ended the session, so no other link will do either. */
export class SessionOver extends Error {
  readonly reason: 'expired' | 'authFailed';
  readonly why: string | undefined;

  constructor(reason: 'expired' | 'authFailed', why?: string) {
    super(`The server ended the session: ${reason}`);
    this.reason = reason;
    this.why = why;
  }
}

export const LOGIN_REFUSED = 'the server did not accept the SASL username or password';
const LOGIN_REQUIRED =
  'the server serves only clients that have authenticated, in a scheme of its choice; for SASL, pass sasl: { username, password } to connect';

interface InFlight {
  readonly xid: number;
  /** Absent for the link's own requests, whose replies have no body unless they are steps of a login. */
  readonly request: Request | undefined;
  readonly isLogin?: true;
  readonly settle: (reply: Reply<unknown>) => void;
  /** A refusal that came ahead of its turn. */
  early?: Failure;
  next: InFlight | undefined;
}

const CONNECTION_LOSS: Failure = { ok: false, code: 'CONNECTION_LOSS' };
const NOT_SENT: Failure = { ok: false, code: 'NOT_SENT' };
const ACKNOWLEDGED: Reply<undefined> = { ok: true, value: undefined };
const NOT_EXECUTED: Failure = { ok: false, code: 'THROTTLED' };
const MAX_XID = 2 ** 31 - 1;

/** A listing has room for millions of names, yet less than any text (an HTTP reply, say) reads as. */
const MAX_FRAME_BYTES = { greeting: 1024, getChildren: 2 ** 28, getData: 2 ** 26, other: 2 ** 23 };

/** These skip the server's queue: the first two with `enableEagerACLCheck`, the last always. */
const EARLY_REFUSALS: readonly FailureCode[] = ['NO_AUTH', 'INVALID_ACL', 'UNIMPLEMENTED'];

/** It can create nothing, and a server refuses it for a local session before it looks at the path. */
const LOCAL_SESSION_PROBE: Request = {
  op: 'create',
  path: '',
  data: NO_DATA,
  acl: OPEN_ACL,
  mode: 'ephemeral',
};

/**
 * One socket to one server. Half-read frames and requests in flight belong to it, and end with it.
 * Whatever goes wrong, from a refused connection to a malformed frame, takes the one way out: `destroy`.
 */
export class Link {
  /** The latest transaction that a reply on this link has reflected. */
  zxid = 0n;
  /** The id of the latest request. */
  xid = 0;
  readonly #listener: LinkListener;
  readonly #splitter = new FrameSplitter(() => this.#maxFrameBytes());
  #socket: Socket | undefined;
  #greeting: { resolve(greeting: Greeting): void; reject(cause: Error): void } | undefined;
  #oldest: InFlight | undefined;
  #newest: InFlight | undefined;
  #cause: Error | undefined;
  #isLocalSession = false;

  constructor(listener: LinkListener) {
    this.#listener = listener;
  }

  /** Connects and sends what `hello` then gives. Rejects if the link is lost before the server answers. */
  open(dialer: Dialer, server: Server, hello: () => Buffer): Promise<Greeting> {
    return new Promise((resolve, reject) => {
      this.#greeting = { resolve, reject };
      this.#socket = dialer
        .dial(server, () => this.#guarded(() => this.#write(hello())))
        .on('data', (chunk: Buffer) => this.#guarded(() => this.#onData(chunk)))
        .on('error', (error) => this.destroy(withMessage(error)))
        .on('close', () => this.destroy(new Error('The server closed the connection')));
    });
  }

  /** Calls `settle` once, in the order of the calls. Throws, with nothing sent, if it cannot be encoded. */
  send(request: Request, settle: (reply: Reply<unknown>) => void): void {
    const xid = this.#nextXid();
    this.#start(requestFrame(xid, request), { xid, request, settle, next: undefined });
  }

  /** Sends a step of setting the link up or down: a frame, or a request. Rejects unless it succeeds. */
  require(step: Buffer | Request): Promise<void> {
    return this.#required((settle) => {
      if (!Buffer.isBuffer(step)) this.send(step, settle);
      else this.#start(step, { xid: step.readInt32BE(4), request: undefined, settle, next: undefined });
    });
  }

  /** Sends a SASL token, and gives the server's. */
  exchange(token: string): Promise<string> {
    const xid = this.#nextXid();
    return this.#required((settle) =>
      this.#start(saslFrame(xid, token), { xid, request: undefined, isLogin: true, settle, next: undefined }),
    );
  }

  closeSession(): Promise<void> {
    return this.require(closeSessionFrame(this.#nextXid()));
  }

  throwIfLost(): void {
    if (this.#cause) throw this.#cause;
  }

  destroy(cause: Error): void {
    if (this.#cause) return;
    this.#cause = cause;
    this.#socket?.destroy();
    this.#listener.lost(cause);
    this.#greeting?.reject(cause);
    // A server that wants a login has carried out nothing on this link.
    const failure = cause instanceof SessionOver && cause.why === LOGIN_REQUIRED ? NOT_SENT : CONNECTION_LOSS;
    for (let call = this.#oldest; call; call = call.next) call.settle(call.early ?? failure);
    this.#oldest = this.#newest = undefined;
  }

  #required<T>(start: (settle: InFlight['settle']) => void): Promise<T> {
    return new Promise((resolve, reject) =>
      start((reply) => {
        if (reply.ok) resolve(reply.value as T);
        else reject(this.#cause ?? new Error(`The server answered ${reply.code}`));
      }),
    );
  }

  #nextXid(): number {
    this.xid = this.xid === MAX_XID ? 1 : this.xid + 1;
    return this.xid;
  }

  #start(frame: Buffer, call: InFlight): void {
    if (this.#cause) return call.settle(CONNECTION_LOSS);
    if (this.#newest) this.#newest.next = call;
    else this.#oldest = call;
    this.#newest = call;
    this.#write(frame);
  }

  /** The frames of one tick leave in one write. */
  #write(frame: Buffer): void {
    if (this.#socket?.writableCorked === 0) {
      this.#socket.cork();
      nextTick(this.#flush);
    }
    this.#socket?.write(frame);
  }

  readonly #flush = (): void => this.#socket?.uncork();

  /** A throw in a socket's handler would end the process. */
  #guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.destroy(error as Error);
    }
  }

  #maxFrameBytes(): number {
    if (this.#greeting) return MAX_FRAME_BYTES.greeting;
    const op = this.#oldest?.request?.op;
    if (op === 'multiRead') return MAX_FRAME_BYTES.getChildren;
    return MAX_FRAME_BYTES[op === 'getChildren' || op === 'getData' ? op : 'other'];
  }

  #onData(chunk: Buffer): void {
    if (!this.#splitter.push(chunk, this.#onFrame)) this.#listener.arriving?.();
  }

  readonly #onFrame = (frame: FrameReader): void => {
    this.throwIfLost();
    if (this.#greeting) {
      this.#greeting.resolve(readGreeting(frame));
      this.#greeting = undefined;
      return;
    }
    const xid = frame.int();
    const zxid = frame.long();
    const error = frame.int();
    if (xid === XID.notification) this.#onNotification(frame);
    else this.#onReply(xid, zxid, error, frame);
  };

  #onNotification(frame: FrameReader): void {
    const type = EVENT_TYPES.get(frame.int());
    frame.int();
    // The other types tell of the session or of a removed watch, which we learn from replies.
    if (type === undefined) return;
    const path = frame.string();
    frame.finish();
    this.#listener.notified(type, path);
  }

  /** The request stays in flight until its reply proves sound, so that a throw fails it with the rest. */
  #onReply(xid: number, zxid: bigint, error: number, frame: FrameReader): void {
    const call = this.#oldest;
    if (call?.xid !== xid) return this.#onEarlyReply(xid, failureCode(error), frame);
    let reply: Reply<unknown> = ACKNOWLEDGED;
    // A refused login has a token too.
    if (call.isLogin && (error === 0 || frame.remaining > 0))
      reply = { ok: true, value: frame.buffer().toString() };
    if (error !== 0) reply = { ok: false, code: failureCode(error) };
    else if (call.request) reply = readReply(call.request, frame);
    frame.finish();
    if (!reply.ok && mayMeanLocalSession(call.request, reply)) reply = this.#resolveExpiry(reply);
    if (!reply.ok) throwIfFatal(reply, call);

    if (zxid > this.zxid) this.zxid = zxid;
    this.#settleOldest(reply);
    while (this.#oldest?.early && !this.#cause) this.#settleOldest(this.#oldest.early);
  }

  /** It waits for its turn, since callers rely on the order. */
  #onEarlyReply(xid: number, code: FailureCode, frame: FrameReader): void {
    let call = this.#oldest;
    while (call && call.xid !== xid) call = call.next;
    if (!call || call.early || !EARLY_REFUSALS.includes(code))
      throw malformed(`a reply to request ${xid} while ${this.#oldest?.xid ?? 'none'} is due`);
    frame.finish();
    call.early = { ok: false, code };
  }

  #settleOldest(reply: Reply<unknown>): void {
    const call = this.#oldest!;
    this.#oldest = call.next;
    if (!this.#oldest) this.#newest = undefined;
    call.settle(reply);
  }

  /**
   * Either way the multi was not executed, so it may be sent again. By then the probe has been answered: the
   * session is known to be local, or else the link is gone.
   */
  #resolveExpiry(failure: Failure): Failure {
    if (this.#isLocalSession) return { ...failure, code: 'EPHEMERAL_ON_LOCAL_SESSION' };
    this.send(LOCAL_SESSION_PROBE, (reply) => {
      if (!reply.ok && reply.code === 'EPHEMERAL_ON_LOCAL_SESSION') this.#isLocalSession = true;
      else this.destroy(new Error('The server answered SESSION_EXPIRED'));
    });
    return NOT_EXECUTED;
  }
}

/** A leader has never heard of a follower's local session, and calls it expired when a multi asks for an ephemeral node. */
function mayMeanLocalSession(request: Request | undefined, { code, step }: Failure): boolean {
  if (code !== 'SESSION_EXPIRED' || request?.op !== 'multi' || step === undefined) return false;
  const write = request.writes[step];
  return write?.op === 'create' && write.mode.startsWith('ephemeral');
}

function throwIfFatal({ code }: Failure, { isLogin }: InFlight): void {
  if (code === 'AUTH_FAILED') throw new SessionOver('authFailed', isLogin && LOGIN_REFUSED);
  if (code === 'AUTH_REQUIRED') throw new SessionOver('authFailed', isLogin ? LOGIN_REFUSED : LOGIN_REQUIRED);
  // The next handshake settles what became of the session.
  if (code === 'SESSION_EXPIRED' || code === 'SESSION_MOVED' || code === 'CONNECTION_LOSS') {
    throw new Error(`The server answered ${code}`);
  }
}

/** When all the addresses of a name fail, Node's error has an empty message. */
function withMessage(error: Error): Error {
  // Under Jest, Node's errors are no instances of the global classes.
  if (error.name === 'AggregateError')
    error.message ||= (error as AggregateError).errors.map(String).join('; ');
  return error;
}
