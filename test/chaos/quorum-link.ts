import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** The way from one server to another's quorum port, on loopback. While cut it passes nothing, not even a close. */
export class QuorumLink {
  readonly #listener = createServer({ noDelay: true }, (socket) => this.#relay(socket));
  readonly #sockets = new Set<Socket>();
  #heldBack: (() => void)[] | undefined;
  #target = 0;

  /** Listening first keeps its port from being picked for a server. */
  static async open(): Promise<QuorumLink> {
    const link = new QuorumLink();
    await once(link.#listener.listen(0, '127.0.0.1'), 'listening');
    return link;
  }

  /** Gives the port through which `target` is now reached. */
  leadTo(target: number): number {
    this.#target = target;
    return (this.#listener.address() as AddressInfo).port;
  }

  cut(): void {
    this.#heldBack ??= [];
  }

  mend(): void {
    const actions = this.#heldBack ?? [];
    this.#heldBack = undefined;
    for (const action of actions) action();
  }

  async close(): Promise<void> {
    const closed = once(this.#listener.close(), 'close');
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  #relay(near: Socket): void {
    const far = connect({ host: '127.0.0.1', port: this.#target, noDelay: true });
    this.#forward(near, far);
    this.#forward(far, near);
  }

  #forward(from: Socket, to: Socket): void {
    this.#sockets.add(from);
    from.on('data', (bytes) => this.#pass(() => to.write(bytes)));
    // A reset is one more way to close, and 'close' follows it.
    from.on('error', () => undefined);
    from.on('close', () => {
      this.#sockets.delete(from);
      this.#pass(() => to.end());
    });
  }

  #pass(action: () => void): void {
    if (this.#heldBack) this.#heldBack.push(action);
    else action();
  }
}
