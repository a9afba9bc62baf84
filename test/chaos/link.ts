import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const RETRY_MS = 50;

/** The end of a link that dials, or the one that is dialled. */
export type End = 'near' | 'far';

export interface LinkOptions {
  /** How often it dials a target that refuses, before it drops the caller. Default: once. */
  readonly attempts?: number;
  /** Makes, for each connection, what turns the caller's bytes into those that the target gets. */
  readonly rewriter?: () => (bytes: Buffer) => Buffer;
}

/** The way to one port of a server, on loopback. While cut it passes nothing, not even a close. */
export class Link {
  readonly #listener = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  readonly #sockets = { near: new Set<Socket>(), far: new Set<Socket>() };
  #heldBack: (() => void)[] | undefined;
  #resetEnd: End | undefined;
  #target = 0;

  private constructor(private readonly options: LinkOptions) {}

  /** Listening first keeps its port from being picked for a server. */
  static async open(options: LinkOptions = {}): Promise<Link> {
    const link = new Link(options);
    await once(link.#listener.listen(0, '127.0.0.1'), 'listening');
    return link;
  }

  get isInUse(): boolean {
    return this.#sockets.near.size > 0;
  }

  /** Gives the port through which `target` is now reached. */
  leadTo(target: number): number {
    this.#target = target;
    return (this.#listener.address() as AddressInfo).port;
  }

  /** Both ends meet silence, except that `resetEnd` has its connections reset. */
  cut(resetEnd?: End): void {
    this.#heldBack ??= [];
    this.#resetEnd = resetEnd;
    for (const socket of resetEnd ? this.#sockets[resetEnd] : []) {
      // One that has begun to close cannot be reset.
      if (socket.writable) socket.resetAndDestroy();
      else socket.destroy();
    }
  }

  mend(): void {
    const actions = this.#heldBack ?? [];
    this.#heldBack = this.#resetEnd = undefined;
    for (const action of actions) action();
  }

  async close(): Promise<void> {
    const closed = once(this.#listener.close(), 'close');
    for (const socket of [...this.#sockets.near, ...this.#sockets.far]) socket.destroy();
    await closed;
  }

  #accept(near: Socket): void {
    this.#track(near, 'near');
    if (this.#resetEnd === 'near') near.resetAndDestroy();
    else this.#pass(() => void this.#relay(near));
  }

  async #relay(near: Socket): Promise<void> {
    const { attempts = 1, rewriter } = this.options;
    for (let attempt = 0; attempt < attempts && !near.destroyed; attempt++) {
      if (attempt > 0) await sleep(RETRY_MS);
      const far = this.#track(connect({ host: '127.0.0.1', port: this.#target, noDelay: true }), 'far');
      const isOpen = await new Promise((resolve) =>
        far.on('connect', () => resolve(true)).on('close', () => resolve(false)),
      );
      if (!isOpen) continue;
      if (near.destroyed) return void far.destroy();
      this.#forward(near, far, rewriter?.());
      return this.#forward(far, near);
    }
    near.destroy();
  }

  #track(socket: Socket, end: End): Socket {
    const sockets = this.#sockets[end].add(socket);
    // A reset is one more way to close, and 'close' follows it.
    return socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
  }

  #forward(from: Socket, to: Socket, rewrite = (bytes: Buffer) => bytes): void {
    from.on('data', (bytes) => this.#pass(() => to.write(rewrite(bytes))));
    from.on('close', () => this.#pass(() => to.destroySoon()));
  }

  #pass(action: () => void): void {
    if (this.#heldBack) this.#heldBack.push(action);
    else action();
  }
}
