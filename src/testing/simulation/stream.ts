/**
 * One TCP connection between a client and a server. The client has a socket, on which bytes arrive split and joined
 * anywhere. A server acts on whole frames only, so those for it are read as they leave, and travel as messages.
 */
import { detached } from '../../core/context.js';
import { noop } from '../../core/undo.js';
import type { Socket } from '../../wire/dialer.js';
import { FrameSplitter } from '../../wire/frames.js';
import type { FrameReader } from '../../wire/reader.js';
import { MAX_PACKET_BYTES } from '../memory/server.js';
import { decode, decodeHello } from './decode.js';
import { encode } from './encode.js';
import { Lane } from './lane.js';
import { HANG_UP, type Message, type ToClient, type ToServer } from './messages.js';
import type { Clock, Surroundings } from './surroundings.js';

/** Who is at the two ends. */
export interface Ends {
  readonly endpoint: number;
  readonly machine: Clock;
  readonly saslUser: string | undefined;
  readonly server: number;
}

interface Parcel<M> {
  readonly message: M;
  /** Absent once it has been intercepted, or if it is not to be. */
  sentAtMs?: number | undefined;
}

/** A function is news of the socket itself, and a buffer the rest of a split read. */
type ForClient = Parcel<ToClient | typeof HANG_UP> | Buffer | (() => void);

export class Stream implements Socket {
  /** Each write leaves by itself, and may be joined to others on the way. */
  readonly writableCorked = 1;
  readonly cork = noop;
  readonly uncork = noop;
  readonly ends: Ends;
  /** The server's. A hang-up is the last that it gets. */
  onMessage: (message: ToServer) => void = noop;

  readonly #surroundings: Surroundings;
  readonly #toServer: Lane<Parcel<ToServer>>;
  readonly #toClient: Lane<ForClient>;
  readonly #splitter = new FrameSplitter(() => Infinity);
  readonly #listeners: { data: (chunk: Buffer) => void; error: (error: Error) => void; close: () => void } = {
    data: noop,
    error: noop,
    close: noop,
  };
  readonly #lastSentAtMs = { toServer: NaN, toClient: NaN };
  #arrived: Buffer[] = [];
  #hasGreeted = false;
  #isCut = false;
  #isClientOpen = true;
  #isServerOpen = true;

  constructor(surroundings: Surroundings, ends: Ends) {
    const { clock } = surroundings;
    this.#surroundings = surroundings;
    this.ends = ends;
    this.#toServer = new Lane(clock, { clock, receive: (parcel) => this.#reachServer(parcel) });
    this.#toClient = new Lane(clock, {
      clock: ends.machine,
      receive: (item) => this.#reachClient(item),
      rest: () => this.#read(true),
    });
  }

  /** Whether both sides have let go. */
  get isFinished(): boolean {
    return !this.#isClientOpen && !this.#isServerOpen;
  }

  open(onOpen: () => void): void {
    this.#toClient.push(onOpen, this.#surroundings.latencyMs());
  }

  refuse(): void {
    this.#isServerOpen = false;
    this.open(() => this.#listeners.error(new Error('The client is partitioned from this server')));
  }

  on(event: 'data' | 'error' | 'close', listener: (news: never) => void): this {
    this.#listeners[event] = listener as () => void;
    return this;
  }

  write(bytes: Buffer): void {
    if (this.#isClientOpen) this.#splitter.push(bytes, this.#onFrame);
  }

  /** What the client has sent may still arrive. */
  destroy(): void {
    if (!this.#isClientOpen) return;
    this.#isClientOpen = false;
    this.#toClient.clear();
    this.#arrived = [];
    this.#post(HANG_UP);
  }

  /** For the server. */
  send(message: ToClient | typeof HANG_UP): void {
    if (this.#isCut || !this.#isServerOpen || !this.#isClientOpen) return;
    this.#toClient.push({ message, sentAtMs: this.#surroundings.clock.now() }, this.#latencyMs('toClient'));
  }

  /** For the server. */
  hangUp(): void {
    this.send(HANG_UP);
    this.#isServerOpen = false;
    this.#toServer.clear();
  }

  cut(): void {
    if (this.#isCut) return;
    this.#isCut = true;
    this.#toServer.clear();
    this.#toClient.clear();
    if (this.#isServerOpen) this.#toServer.push({ message: HANG_UP }, this.#surroundings.latencyMs());
    if (this.#isClientOpen) this.#toClient.push({ message: HANG_UP }, this.#surroundings.latencyMs());
  }

  /** Nothing arrives during a silence, and nothing is lost to it: TCP sends it again. */
  setSilent(isSilent: boolean): void {
    this.#toServer.setBlocked(isSilent);
    this.#toClient.setBlocked(isSilent);
  }

  readonly #onFrame = (frame: FrameReader): void => {
    const read = this.#hasGreeted ? decode : decodeHello;
    this.#hasGreeted = true;
    // A server closes the link rather than read so much.
    this.#post(frame.remaining > MAX_PACKET_BYTES ? HANG_UP : read(frame));
  };

  #post(message: ToServer): void {
    if (this.#isCut || !this.#isServerOpen) return;
    this.#toServer.push({ message, sentAtMs: this.#surroundings.clock.now() }, this.#latencyMs('toServer'));
  }

  #latencyMs(direction: 'toServer' | 'toClient'): number {
    const { clock, latencyMs, joinChance } = this.#surroundings;
    const isJoined = this.#lastSentAtMs[direction] === clock.now() && clock.random() < joinChance;
    this.#lastSentAtMs[direction] = clock.now();
    return isJoined ? 0 : latencyMs();
  }

  #reachServer(parcel: Parcel<ToServer>): void {
    if (!this.#letsThrough(parcel, 'toServer', this.#toServer)) return;
    if (parcel.message === HANG_UP) this.hangUp();
    this.onMessage(parcel.message);
  }

  #reachClient(item: ForClient): void {
    if (typeof item === 'function') return detached(item);
    if (Buffer.isBuffer(item)) return void this.#arrived.push(item);
    if (!this.#letsThrough(item, 'toClient', this.#toClient) || !this.#isClientOpen) return;
    if (item.message.kind !== 'hangUp') return void this.#arrived.push(encode(item.message));
    this.#read(false);
    // Node reports it in a later callback than the last read, so the continuations of that run first.
    this.ends.machine.exactlyAfter(0, () => detached(this.#listeners.close));
  }

  #letsThrough<M extends Message>(
    parcel: Parcel<M>,
    direction: 'toServer' | 'toClient',
    lane: Pick<Lane<Parcel<M>>, 'putBack'>,
  ): boolean {
    const { message, sentAtMs } = parcel;
    const { intercept } = this.#surroundings;
    if (sentAtMs === undefined || !intercept) return true;
    parcel.sentAtMs = undefined;
    let delayMs = 0;
    const { endpoint, server } = this.ends;
    const delay = (lengthMs: number): void => void (delayMs = lengthMs);
    intercept({ endpoint, server, direction, message, sentAtMs, delay, cut: () => this.cut() });
    if (this.#isCut) return false;
    if (delayMs > 0) lane.putBack(parcel, delayMs);
    return delayMs === 0;
  }

  /** Gives the client what has arrived, or a part of it. */
  #read(maySplit: boolean): void {
    if (this.#arrived.length === 0) return;
    const surroundings = this.#surroundings;
    const { clock } = surroundings;
    const frames = this.#arrived;
    this.#arrived = [];
    if (frames.length > 1) surroundings.note('joined frames');
    let bytes = frames.length > 1 ? Buffer.concat(frames) : frames[0]!;
    if (maySplit && !this.#isCut && bytes.length > 1 && clock.random() < surroundings.splitChance) {
      const length = 1 + Math.floor(clock.random() * (bytes.length - 1));
      surroundings.note('split frame');
      this.#toClient.putBack(bytes.subarray(length), surroundings.latencyMs());
      bytes = bytes.subarray(0, length);
    }
    detached(() => this.#listeners.data(bytes));
  }
}
