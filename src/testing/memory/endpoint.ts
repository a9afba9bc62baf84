import type { Connector } from '../../core/connection.js';
import type { Platform } from '../../core/platform.js';
import { MemoryConnection, type Route } from './connection.js';
import { Link, type ClientSocket, type ServerSocket } from './link.js';
import type { Network } from './network.js';

/** The server, as one endpoint sees it. */
export interface Host {
  readonly platform: Platform;
  accept(socket: ServerSocket): void;
  expire(): void;
}

/** One client's place on the network, and the faults that can befall it. It outlives the client's sessions. */
export class Endpoint {
  readonly id: number;
  readonly connector: Connector = (options, listener) => new MemoryConnection(this.#route, options, listener);
  readonly #network: Network;
  readonly #host: Host;
  readonly #links = new Set<Link>();
  readonly #awaitingHeal = new Set<() => void>();
  readonly #route: Route;
  #condition: 'healthy' | 'partitioned' | 'silent' = 'healthy';

  constructor(id: number, network: Network, host: Host) {
    this.id = id;
    this.#network = network;
    this.#host = host;
    this.#route = { platform: host.platform, dial: () => this.#dial(), awaitingHeal: this.#awaitingHeal };
  }

  /** Ends the current session now. The client finds out when it next gets through. */
  expire(): void {
    this.#host.expire();
  }

  /** Breaks the link, losing what is in flight. The client reconnects. */
  cut(): void {
    for (const link of this.#links) link.cut();
  }

  /** Breaks the link, and refuses new ones until `heal()`. */
  partition(): void {
    this.#condition = 'partitioned';
    this.cut();
  }

  /** Makes every message vanish, on new links too, with no sign to either side until `heal()`. */
  silence(): void {
    this.#condition = 'silent';
  }

  /** Ends a partition or a silence. A link that lost a message to the silence is cut, and so replaced. */
  heal(): void {
    this.#condition = 'healthy';
    for (const link of this.#links) if (link.hasGap) link.cut();
    const retries = [...this.#awaitingHeal];
    this.#awaitingHeal.clear();
    for (const retry of retries) retry();
  }

  #dial(): ClientSocket | undefined {
    if (this.#condition === 'partitioned') return undefined;
    for (const link of this.#links) if (link.isFinished) this.#links.delete(link);
    const link = new Link(this.#network, () => this.#condition === 'silent');
    this.#links.add(link);
    this.#host.accept(link.server);
    return link.client;
  }
}
