import type { HangUp, ToClient, ToServer } from './messages.js';
import type { Network, Transit } from './network.js';

/** One side's hold on a link. Messages arrive in order, and a `hangUp` is always the last. */
export interface Socket<Out, In> {
  onMessage: (message: In | HangUp) => void;
  send(message: Out): void;
  /** Stops listening. What was already sent may still arrive, as it may after closing a TCP socket. */
  hangUp(): void;
}

export type ClientSocket = Socket<ToServer, ToClient>;
export type ServerSocket = Socket<ToClient, ToServer>;

const HANG_UP: HangUp = { kind: 'hangUp' };

/** A TCP connection between one client and the server, and the ways in which it fails. */
export class Link {
  readonly client: Side<ToServer, ToClient> = new Side(this, 'toServer');
  readonly server: Side<ToClient, ToServer> = new Side(this, 'toClient');
  readonly network: Network;
  readonly endpoint: number;
  readonly id: number;
  readonly #isSilent: () => boolean;
  #state: 'intact' | 'gapped' | 'cut' = 'intact';

  constructor(network: Network, endpoint: number, id: number, isSilent: () => boolean) {
    this.network = network;
    this.endpoint = endpoint;
    this.id = id;
    this.#isSilent = isSilent;
    this.client.peer = this.server;
    this.server.peer = this.client;
  }

  /** Whether silence has swallowed a message. A stream cannot resume after a gap, so it needs cutting. */
  get hasGap(): boolean {
    return this.#state === 'gapped';
  }

  /** Whether both sides have let go. */
  get isFinished(): boolean {
    return !this.client.isOpen && !this.server.isOpen;
  }

  /** Puts one message to the test, on leaving and again on arriving. */
  letsThrough(): boolean {
    if (this.#state === 'intact' && this.#isSilent()) this.#state = 'gapped';
    return this.#state === 'intact';
  }

  cut(): void {
    if (this.#state === 'cut') return;
    this.#state = 'cut';
    // Either side may be in the middle of sending.
    void Promise.resolve().then(() => {
      this.server.receive(HANG_UP);
      this.client.receive(HANG_UP);
    });
  }
}

class Side<Out extends ToServer | ToClient, In> implements Socket<Out, In> {
  onMessage: (message: In | HangUp) => void = () => {};
  peer: { receive(message: Out | HangUp): void } | undefined;
  readonly #link: Link;
  readonly #direction: Transit['direction'];
  /** Messages that the network let go of ahead of their turn. */
  readonly #early = new Map<number, Out | HangUp>();
  #sent = 0;
  #arrived = 0;
  #open = true;

  constructor(link: Link, direction: Transit['direction']) {
    this.#link = link;
    this.#direction = direction;
  }

  get isOpen(): boolean {
    return this.#open;
  }

  send(message: Out | HangUp): void {
    const link = this.#link;
    if (!this.#open || !link.letsThrough()) return;
    const turn = this.#sent++;
    link.network.carry({
      endpoint: link.endpoint,
      link: link.id,
      direction: this.#direction,
      message,
      deliver: () => this.#deliver(turn, message),
      cut: () => link.cut(),
    });
  }

  hangUp(): void {
    this.send(HANG_UP);
    this.#open = false;
  }

  receive(message: In | HangUp): void {
    if (!this.#open) return;
    if (message === HANG_UP) this.#open = false;
    this.onMessage(message);
  }

  #deliver(turn: number, message: Out | HangUp): void {
    if (turn > this.#arrived) this.#early.set(turn, message);
    if (turn !== this.#arrived) return;
    let next: Out | HangUp | undefined = message;
    while (next !== undefined && this.#link.letsThrough()) {
      this.#early.delete(this.#arrived++);
      this.peer?.receive(next);
      next = this.#early.get(this.#arrived);
    }
  }
}
