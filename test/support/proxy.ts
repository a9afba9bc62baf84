/**
 * A loopback proxy that knows ZooKeeper's frames, for causing faults from outside the library.
 * Like TCP it never reorders: whatever is held back also holds back all that follows it on that link.
 */
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { XID } from '../../src/wire/codes.js';
import { requestFrame } from '../../src/wire/requests.js';
import { parseConnectString, type Server } from '../../src/wire/connect-string.js';
import {
  describeEvent,
  describeRequest,
  onFrames,
  type OpName,
  type SeenEvent,
  type SeenRequest,
} from './traffic.js';

export type { OpName, SeenEvent, SeenRequest };

/** An operation's name, which never matches a heartbeat, or any test of a request. */
export type Match = OpName | ((request: SeenRequest) => boolean);

/** A fault that waits for one request. */
export interface Trap {
  /** Resolves once the link is cut, or the frame is being held. */
  readonly reached: Promise<SeenRequest>;
  /** Whether a request has matched yet. */
  readonly sprung: boolean;
  /** Lets a held frame go on, and disarms a trap that has not sprung. */
  release(): void;
}

type Fault = 'cutBefore' | 'dropReply' | 'holdRequest' | 'holdReply';

class ArmedTrap implements Trap {
  sprung = false;
  released = false;
  reach!: (request: SeenRequest) => void;
  readonly reached = new Promise<SeenRequest>((resolve) => (this.reach = resolve));
  onRelease = (): void => undefined;

  constructor(
    readonly fault: Fault,
    private readonly match: Match,
    private remaining: number,
  ) {}

  springsOn(request: SeenRequest): boolean {
    if (this.sprung || this.released) return false;
    const { match } = this;
    const matches = typeof match === 'string' ? request.op === match && !request.heartbeat : match(request);
    this.sprung = matches && --this.remaining === 0;
    return this.sprung;
  }

  readonly release = (): void => {
    this.released = true;
    this.onRelease();
  };
}

interface Conditions {
  silent: boolean;
  oneWayMs: number;
  bytesPerSecond: number;
  /** The code with which a request is turned away, if it is. */
  refusal: (request: SeenRequest) => number | undefined;
}

const THROTTLED = -127;
const NO_AUTH = -102;
const SLICE_BYTES = 8192;

/** One direction of a link: what is to happen, in order, once the conditions allow. */
class Lane {
  #queue: { dueMs: number; action: () => void; heldBy: ArmedTrap | undefined }[] = [];
  #timer: NodeJS.Timeout | undefined;
  #busyUntilMs = 0;

  constructor(private readonly conditions: Conditions) {}

  push(action: () => void, heldBy?: ArmedTrap, takesMs = 0): void {
    if (heldBy) heldBy.onRelease = () => this.flow();
    this.#busyUntilMs = Math.max(this.#busyUntilMs, performance.now()) + takesMs;
    this.#queue.push({ dueMs: this.#busyUntilMs + this.conditions.oneWayMs, action, heldBy });
    this.flow();
  }

  /** On a link of limited bandwidth, a large frame trickles through. */
  carry(frame: Buffer, socket: Socket, heldBy?: ArmedTrap): void {
    const { bytesPerSecond } = this.conditions;
    const sliceBytes = bytesPerSecond < Infinity ? SLICE_BYTES : frame.length;
    for (let from = 0; from < frame.length; from += sliceBytes) {
      const slice = frame.subarray(from, from + sliceBytes);
      this.push(() => forward(slice, socket), heldBy, (1000 * slice.length) / bytesPerSecond);
    }
  }

  flow(): void {
    clearTimeout(this.#timer);
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      if (this.conditions.silent || next.heldBy?.released === false) return;
      const waitMs = next.dueMs - performance.now();
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.flow(), waitMs);
        return;
      }
      this.#queue.shift();
      next.action();
    }
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#queue = [];
  }
}

/** The frames of one tick share a system call. */
function forward(frame: Buffer, socket: Socket): void {
  socket.cork();
  socket.write(frame);
  process.nextTick(() => socket.uncork());
}

/** It keeps the request's place among the replies, and does nothing. */
function syncInPlaceOf({ xid }: SeenRequest): Buffer {
  return requestFrame(xid, { op: 'sync', path: '/' });
}

function refusedReply(sound: Buffer, code: number): Buffer {
  const header = Buffer.from(sound.subarray(0, 20));
  header.writeInt32BE(16, 0);
  header.writeInt32BE(code, 16);
  return header;
}

interface Observer {
  replied(bytes: number): void;
  request(request: SeenRequest): ArmedTrap | undefined;
  event(event: SeenEvent): void;
  closed(): void;
}

/** A client's socket, and ours to the server. */
class Relay {
  readonly #client: Socket;
  readonly #server: Socket;
  readonly #up: Lane;
  readonly #down: Lane;
  readonly #observer: Observer;
  readonly #unanswered: { request: SeenRequest; trap: ArmedTrap | undefined; refusal?: number }[] = [];
  readonly #conditions: Conditions;
  #requests = 0;
  #replies = 0;
  #doomed: { request: SeenRequest; trap: ArmedTrap } | undefined;

  constructor(client: Socket, target: Server, conditions: Conditions, observer: Observer) {
    this.#client = client;
    this.#server = connect({ ...target, noDelay: true });
    this.#up = new Lane(conditions);
    this.#down = new Lane(conditions);
    this.#observer = observer;
    this.#conditions = conditions;
    onFrames(client, (frame) => this.#onRequest(frame));
    onFrames(this.#server, (frame) => this.#onReply(frame));
    // A reset is one more way to close, and 'close' follows it.
    for (const socket of [client, this.#server]) socket.on('error', () => undefined);
    client.on('close', () => {
      // What a client sent into the black hole before it gave up is never delivered.
      if (conditions.silent) this.#up.clear();
      this.#up.push(() => this.#server.end());
    });
    this.#server.on('close', () => this.#down.push(() => this.cut()));
  }

  flow(): void {
    this.#up.flow();
    this.#down.flow();
  }

  cut(): void {
    for (const lane of [this.#up, this.#down]) lane.clear();
    for (const socket of [this.#client, this.#server]) {
      while (socket.writableCorked) socket.uncork();
      socket.removeAllListeners('close').destroy();
    }
    this.#doomed?.trap.reach(this.#doomed.request);
    this.#observer.closed();
  }

  #onRequest(frame: Buffer): void {
    if (this.#doomed || this.#client.destroyed) return;
    const request = describeRequest(frame, this.#requests++ === 0);
    const trap = this.#observer.request(request);
    if (trap?.fault === 'cutBefore') {
      this.#doomed = { request, trap };
      return this.#cutIfDoomed();
    }
    const refusal = this.#conditions.refusal(request);
    this.#unanswered.push({ request, trap, refusal });
    const heldBy = trap?.fault === 'holdRequest' ? trap : undefined;
    heldBy?.reach(request);
    this.#up.carry(refusal ? syncInPlaceOf(request) : frame, this.#server, heldBy);
  }

  #onReply(frame: Buffer): void {
    if (this.#server.destroyed) return;
    this.#observer.replied(frame.length);
    const xid = this.#replies++ === 0 ? 0 : frame.readInt32BE(4);
    if (xid === XID.notification) {
      const event = describeEvent(frame);
      if (event) this.#observer.event(event);
      return this.#down.push(() => forward(frame, this.#client));
    }
    const index = this.#unanswered.findIndex(({ request }) => request.xid === xid);
    const [answered] = index < 0 ? [] : this.#unanswered.splice(index, 1);
    if (answered?.trap?.fault === 'dropReply') {
      this.#doomed = { request: answered.request, trap: answered.trap };
      return this.#down.push(() => this.cut());
    }
    const heldBy = answered?.trap?.fault === 'holdReply' ? answered.trap : undefined;
    if (answered) heldBy?.reach(answered.request);
    this.#down.carry(answered?.refusal ? refusedReply(frame, answered.refusal) : frame, this.#client, heldBy);
    this.#cutIfDoomed();
  }

  /** Earlier requests are answered first, so that the cut falls at the same place in every run. */
  #cutIfDoomed(): void {
    if (this.#doomed && this.#unanswered.length === 0) this.#down.push(() => this.cut());
  }
}

export class FaultProxy implements AsyncDisposable {
  /** Every request that a client has sent, in order, whether or not it was forwarded. */
  readonly requests: SeenRequest[] = [];
  /** Every watch event that the server has sent. */
  readonly events: SeenEvent[] = [];
  /** All that the server has sent. */
  replyBytes = 0;
  readonly #listener = createServer({ noDelay: true }, (client) => this.#onClient(client));
  readonly #relays = new Set<Relay>();
  readonly #conditions: Conditions = {
    silent: false,
    oneWayMs: 0,
    bytesPerSecond: Infinity,
    refusal: () => undefined,
  };
  #traps: ArmedTrap[] = [];
  #target!: Server;
  #refusing = false;
  #port = 0;

  static async start(target: string): Promise<FaultProxy> {
    const proxy = new FaultProxy();
    proxy.retarget(target);
    await once(proxy.#listener.listen(0, '127.0.0.1'), 'listening');
    proxy.#port = (proxy.#listener.address() as AddressInfo).port;
    return proxy;
  }

  get connectString(): string {
    return `127.0.0.1:${this.#port}`;
  }

  /** How many links are open. */
  get links(): number {
    return this.#relays.size;
  }

  /** `requests` without heartbeats, handshakes and the like. */
  get operations(): SeenRequest[] {
    return this.requests.filter((request) => !request.upkeep);
  }

  clearLog(): void {
    this.requests.length = 0;
    this.events.length = 0;
  }

  /** Drops the current links, with all that they hold. */
  cut(): void {
    for (const relay of this.#relays) relay.cut();
  }

  /** Resets new links until `accept()`. Current links stay: add `cut()` for an outage. */
  refuse(): void {
    this.#refusing = true;
  }

  accept(): void {
    this.#refusing = false;
  }

  /** Passes nothing on, not even a close, on current and new links alike. */
  silence(): void {
    this.#conditions.silent = true;
  }

  /** Delivers what piled up on the links that their clients have not abandoned. */
  resume(): void {
    this.#conditions.silent = false;
    for (const relay of this.#relays) relay.flow();
  }

  /** Adds this much to every round trip, half in each direction. */
  delay(roundTripMs: number): void {
    this.#conditions.oneWayMs = roundTripMs / 2;
  }

  /** Makes the link slow in each direction. */
  limit(rates: { bytesPerSecond: number }): void {
    Object.assign(this.#conditions, rates);
  }

  /** Answers `THROTTLED` to the requests that pass the test, as an overloaded server does instead of executing them. */
  throttle(test: (request: SeenRequest) => boolean): void {
    this.#conditions.refusal = (request) => (test(request) ? THROTTLED : undefined);
  }

  /** Answers `NO_AUTH` to the requests that pass the test, as if an ACL had changed. */
  forbid(test: (request: SeenRequest) => boolean): void {
    this.#conditions.refusal = (request) => (test(request) ? NO_AUTH : undefined);
  }

  /** Sends new links to another server. */
  retarget(target: string): void {
    this.#target = parseConnectString(target).servers[0]!;
  }

  /** Cuts the link instead of forwarding the `nth` matching request from now. Earlier ones are answered. */
  cutBefore(match: Match, nth = 1): Trap {
    return this.#arm('cutBefore', match, nth);
  }

  /** Lets the server carry out the `nth` matching request, and cuts the link instead of passing its reply. */
  dropReply(match: Match, nth = 1): Trap {
    return this.#arm('dropReply', match, nth);
  }

  /** Keeps the `nth` matching request from the server until `release()`, even if its client leaves. */
  holdRequest(match: Match, nth = 1): Trap {
    return this.#arm('holdRequest', match, nth);
  }

  /** Keeps the reply to the `nth` matching request from the client until `release()`. */
  holdReply(match: Match, nth = 1): Trap {
    return this.#arm('holdReply', match, nth);
  }

  async stop(): Promise<void> {
    if (!this.#listener.listening) return;
    const closed = once(this.#listener.close(), 'close');
    this.cut();
    await closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #arm(fault: Fault, match: Match, nth: number): Trap {
    const trap = new ArmedTrap(fault, match, nth);
    this.#traps = [...this.#traps.filter(({ sprung, released }) => !sprung && !released), trap];
    return trap;
  }

  #onClient(client: Socket): void {
    if (this.#refusing) return void client.resetAndDestroy();
    const relay = new Relay(client, this.#target, this.#conditions, {
      request: (request) => {
        this.requests.push(request);
        // A request springs one trap at most: a later one for the same request waits for the next match.
        return this.#traps.find((trap) => trap.springsOn(request));
      },
      replied: (bytes) => (this.replyBytes += bytes),
      event: (event) => this.events.push(event),
      closed: () => this.#relays.delete(relay),
    });
    this.#relays.add(relay);
  }
}

/** Starts a proxy to the first server of the connect string `target`. */
export const startProxy = (target: string): Promise<FaultProxy> => FaultProxy.start(target);
