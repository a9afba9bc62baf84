/**
 * The way from a session to its connection. Requests pass in order, and no faster than the server answers.
 *
 * A heartbeat waits behind all that is in flight, so an unbounded backlog would cost the lease. The window of
 * requests in flight grows while replies are timely, and shrinks when they are not.
 *
 * An overloaded server may answer `THROTTLED`, which means "not executed". That request goes again after a pause.
 * So do the reads that were behind it, since their callers rely on the order: a listing must follow its create.
 * A write that was behind it may have been executed, so of two that are marked `inOrder` the earlier then fails.
 */
import type { Connection, Failure, Reply, ReplyTo, Request } from '../core/connection.js';
import { packetBytes } from '../core/packet-size.js';
import { afterContinuations, type Platform } from '../core/platform.js';
import { ephemeralBytes, Ephemerals } from './ephemerals.js';
import { PacketLimit } from './packet-limit.js';

const WINDOW = { least: 8, first: 32, most: 512 };
const BUSY = 16;
const MAX_BYTES_IN_FLIGHT = 256 * 1024;
/** A sync follows a heartbeat's answer, and waits behind all that has been sent meanwhile. */
const MAX_BYTES_IN_A_BEAT = 32 * 1024;
const THROTTLED_PAUSE_MS = { first: 5, longest: 250 };

const NOT_SENT: Failure = { ok: false, code: 'NOT_SENT' };

interface Pending {
  readonly request: Request;
  readonly bytes: number;
  readonly ephemeralBytes: number;
  readonly resolve: (reply: Reply<unknown>) => void;
  sentAtMs: number;
  next: Pending | undefined;
}

/** A read, or a change of watches: harmless to repeat, and wrong if it has overtaken another request. */
function followsOrder(request: Request): boolean {
  if (request.op === 'multiRead') return true;
  return 'watch' in request || request.op === 'addWatch' || request.op === 'removeWatches';
}

export class Pipeline {
  readonly ephemerals = new Ephemerals();
  bytesInFlight = 0;

  readonly #connection: Connection;
  readonly #platform: Platform;
  readonly #packetLimit = new PacketLimit();
  readonly #inFlight = new Set<Pending>();
  #first: Pending | undefined;
  #last: Pending | undefined;
  /** What goes again once all that was in flight has been answered. */
  #throttled: Pending[] = [];
  #pauseMs = THROTTLED_PAUSE_MS.first;
  /** `held` is during a pause, or while the ephemeral nodes are being counted. */
  #state: 'closed' | 'open' | 'held' = 'closed';
  #window = WINDOW.first;
  #timelyMs = 0;
  #heardAtMs = 0;
  #canCount = true;
  /** How many of the requests in flight were sent ahead. */
  #ahead = 0;

  constructor(connection: Connection, platform: Platform) {
    this.#connection = connection;
    this.#platform = platform;
  }

  get isBusy(): boolean {
    return this.#first !== undefined || this.#inFlight.size >= BUSY;
  }

  /** For how long the server has owed an answer and sent nothing. */
  get silenceMs(): number {
    return this.#isIdle() ? 0 : this.#platform.now() - this.#heardAtMs;
  }

  /** A reply is timely if it takes no longer than `timelyMs`. */
  open(timelyMs: number): void {
    this.#timelyMs = timelyMs;
    this.#state = 'open';
  }

  /** What has not been sent fails, after what has. */
  close(byServer: boolean): void {
    if (byServer) {
      const largest = Math.max(0, ...Array.from(this.#inFlight, ({ bytes }) => bytes));
      this.#packetLimit.hungUp(largest, this.#platform.now());
    }
    this.#state = 'closed';
    this.#flow();
  }

  heard(): void {
    this.#heardAtMs = this.#platform.now();
  }

  send<R extends Request>(request: R): Promise<ReplyTo<R>> {
    return this.#track(request, (pending) => {
      if (this.#last) this.#last.next = pending;
      else this.#first = pending;
      this.#last = pending;
      this.#flow();
    });
  }

  /** For a request that may overtake the others, also before `open`. `THROTTLED` is its sender's to handle. */
  sendAhead<R extends Request>(request: R): Promise<ReplyTo<R>> {
    return this.#track(request, (pending) => this.#transmit(pending, true));
  }

  /** Asks the server which ephemeral nodes the session has. Nothing else may be sent meanwhile. */
  async countEphemerals(): Promise<void> {
    const reply = this.#canCount ? await this.sendAhead({ op: 'getEphemerals', path: '/' }) : undefined;
    // ZooKeeper 3.5.
    if (reply?.ok === false && reply.code === 'UNIMPLEMENTED') this.#canCount = false;
    for (const path of this.ephemerals.counted(reply?.ok ? reply.value : undefined, this.#platform.now()))
      void this.sendAhead({ op: 'delete', path, version: -1 });
  }

  #track<R extends Request>(request: R, start: (pending: Pending) => void): Promise<ReplyTo<R>> {
    if (this.#isIdle()) {
      this.heard();
      this.#window = Math.min(this.#window, WINDOW.first);
    }
    return new Promise<Reply<unknown>>((resolve) =>
      start({
        request,
        bytes: packetBytes(request),
        ephemeralBytes: ephemeralBytes(request),
        resolve,
        sentAtMs: 0,
        next: undefined,
      }),
    ) as Promise<ReplyTo<R>>;
  }

  #isIdle(): boolean {
    return this.#inFlight.size === 0 && !this.#first;
  }

  #flow(): void {
    if (this.#state === 'closed' || this.#throttled.length > 0) {
      if (this.#inFlight.size > 0) return;
      this.#requeueThrottled();
      while (this.#state === 'closed' && this.#first) this.#fail(this.#shift());
    }
    while (this.#first && this.#state === 'open' && this.#hasRoomFor(this.#first)) {
      const { request, bytes, ephemeralBytes } = this.#first;
      const nowMs = this.#platform.now();
      const verdict = this.ephemerals.judge(request, ephemeralBytes, nowMs);
      if (verdict === 'wait') return;
      if (verdict === 'count') return this.#holdUntil(this.countEphemerals());
      const pending = this.#shift();
      if (verdict === 'refuse') pending.resolve({ ok: false, code: 'TOO_MANY_EPHEMERALS' });
      else if (this.#packetLimit.refuses(bytes, nowMs)) pending.resolve({ ok: false, code: 'TOO_LARGE' });
      else this.#transmit(pending, false, nowMs);
    }
  }

  #hasRoomFor({ bytes }: Pending): boolean {
    const { size } = this.#inFlight;
    const maxBytes = this.#ahead > 0 ? MAX_BYTES_IN_A_BEAT : MAX_BYTES_IN_FLIGHT;
    return size === 0 || (size < this.#window && this.bytesInFlight + bytes <= maxBytes);
  }

  #shift(): Pending {
    const pending = this.#first!;
    this.#first = pending.next;
    if (!this.#first) this.#last = undefined;
    pending.next = undefined;
    return pending;
  }

  #transmit(pending: Pending, isAhead: boolean, nowMs: number = this.#platform.now()): void {
    pending.sentAtMs = nowMs;
    this.#inFlight.add(pending);
    if (isAhead) this.#ahead++;
    this.bytesInFlight += pending.bytes;
    this.ephemerals.sent(pending.ephemeralBytes);
    void this.#connection.send(pending.request).then((reply) => this.#settle(pending, reply, isAhead));
  }

  #settle(pending: Pending, reply: Reply<unknown>, isAhead: boolean): void {
    const { request, bytes } = pending;
    this.#inFlight.delete(pending);
    if (isAhead) this.#ahead--;
    this.bytesInFlight -= bytes;
    this.ephemerals.settled(request, pending.ephemeralBytes, reply);
    const isThrottled = !reply.ok && reply.code === 'THROTTLED';
    if (!isAhead && (isThrottled || (this.#throttled.length > 0 && followsOrder(request)))) {
      this.#throttled.push(pending);
    } else if (isThrottled) {
      // It does not end a silence, or no timeout would fire while the server turns everything away.
      pending.resolve(reply);
    } else {
      this.heard();
      if (reply.ok) this.#packetLimit.answered(bytes);
      if (reply.ok && this.#throttled.length > 0 && 'inOrder' in request) this.#failOvertaken();
      if (this.#heardAtMs - pending.sentAtMs > this.#timelyMs)
        this.#window = Math.max(WINDOW.least, this.#window - 1);
      else if (this.#first) this.#window = Math.min(WINDOW.most, this.#window + 1);
      if (!this.#first && this.#throttled.length === 0) this.#pauseMs = THROTTLED_PAUSE_MS.first;
      pending.resolve(reply);
    }
    // The sync that follows a heartbeat goes first.
    if (isAhead && reply.ok && this.#first) void afterContinuations().then(() => this.#flow());
    else this.#flow();
  }

  /** Sent again now, a user's write would undo a later one. */
  #failOvertaken(): void {
    for (const { request, resolve } of this.#throttled)
      if ('inOrder' in request) resolve({ ok: false, code: 'THROTTLED' });
    this.#throttled = this.#throttled.filter(({ request }) => !('inOrder' in request));
  }

  #requeueThrottled(): void {
    if (this.#throttled.length === 0) return;
    for (const pending of this.#throttled.reverse()) {
      pending.next = this.#first;
      this.#first = pending;
      this.#last ??= pending;
    }
    this.#throttled = [];
    this.#window = WINDOW.least;
    if (this.#state !== 'open') return;
    this.#holdUntil(new Promise((resolve) => this.#platform.shortly(this.#pauseMs, resolve)));
    this.#pauseMs = Math.min(2 * this.#pauseMs, THROTTLED_PAUSE_MS.longest);
  }

  #holdUntil(done: Promise<void>): void {
    this.#state = 'held';
    void done.then(() => {
      if (this.#state === 'held') this.#state = 'open';
      this.#flow();
    });
  }

  #fail({ request, resolve }: Pending): void {
    // The connection must hear of it, or it would restore the watch.
    if (request.op === 'removeWatches') void this.#connection.send(request);
    resolve(NOT_SENT);
  }
}
