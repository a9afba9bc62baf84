import type { HangUp, ToClient, ToServer } from './messages.js';
import type { Network } from './network.js';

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
  readonly client: Side<ToServer, ToClient> = new Side(this);
  readonly server: Side<ToClient, ToServer> = new Side(this);
  readonly network: Network;
  readonly #isSilent: () => boolean;
  #state: 'intact' | 'gapped' | 'cut' = 'intact';

  constructor(network: Network, isSilent: () => boolean) {
    this.network = network;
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
  #open = true;

  constructor(link: Link) {
    this.#link = link;
  }

  get isOpen(): boolean {
    return this.#open;
  }

  send(message: Out | HangUp): void {
    const link = this.#link;
    if (!this.#open || !link.letsThrough()) return;
    link.network.carry(() => {
      if (link.letsThrough()) this.peer?.receive(message);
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
}
