import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const ATTEMPTS = 40;
const RETRY_MS = 50;

/** The way from one server to another's quorum port, on loopback. While cut it passes nothing, not even a close. */
export class QuorumLink {
  readonly #listener = createServer({ noDelay: true }, (socket) => void this.#relay(socket));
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

  /**
   * A new leader opens its port a moment after the election. A follower that is refused tries again, but one that is
   * accepted and then dropped starts another election, so the link does the trying for it.
   */
  async #relay(near: Socket): Promise<void> {
    this.#track(near);
    for (let attempt = 0; attempt < ATTEMPTS && !near.destroyed; attempt++) {
      const far = this.#track(connect({ host: '127.0.0.1', port: this.#target, noDelay: true }));
      const isOpen = await new Promise((resolve) =>
        far.on('connect', () => resolve(true)).on('close', () => resolve(false)),
      );
      if (isOpen) {
        this.#forward(near, far);
        return this.#forward(far, near);
      }
      await sleep(RETRY_MS);
    }
    near.destroy();
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    // A reset is one more way to close, and 'close' follows it.
    return socket.on('error', () => undefined).on('close', () => this.#sockets.delete(socket));
  }

  #forward(from: Socket, to: Socket): void {
    from.on('data', (bytes) => this.#pass(() => to.write(bytes)));
    from.on('close', () => this.#pass(() => to.end()));
  }

  #pass(action: () => void): void {
    if (this.#heldBack) this.#heldBack.push(action);
    else action();
  }
}
