import type { Connector } from '../../core/connection.js';
import type { Server as Address } from '../../wire/connect-string.js';
import { connectorOver } from '../../wire/connection.js';
import type { Dialer } from '../../wire/dialer.js';
import { Stream } from './stream.js';
import type { Clock, Surroundings } from './surroundings.js';

/** The ensemble, as one endpoint sees it. */
export interface Host {
  readonly addresses: readonly Address[];
  accept(stream: Stream): void;
  expire(): void;
}

/** One client's place on the network, and the faults that can befall it. It outlives the client's sessions. */
export class Endpoint {
  readonly id: number;
  /** That of src/wire. The servers have no list of users, so a SASL login is skipped, and taken for good. */
  readonly connector: Connector;
  readonly #surroundings: Surroundings;
  readonly #machine: Clock;
  readonly #host: Host;
  readonly #streams = new Set<Stream>();
  /** A number is the one server that it can reach. */
  #condition: 'healthy' | 'partitioned' | 'silent' | number = 'healthy';
  #saslUser: string | undefined;

  constructor(id: number, surroundings: Surroundings, machine: Clock, host: Host) {
    this.id = id;
    this.#surroundings = surroundings;
    this.#machine = machine;
    this.#host = host;
    const dialer: Dialer = {
      minAttemptMs: 1000,
      isLookingUp: () => false,
      dial: (address, onOpen) => this.#dial(host.addresses.indexOf(address), onOpen),
    };
    const connector = connectorOver(dialer, host.addresses, machine);
    this.connector = ({ timeoutMs, auth, sasl }, listener) => {
      this.#saslUser = sasl?.username;
      return connector({ timeoutMs, auth }, listener);
    };
  }

  /** Has the leader end the current session now. As before a real expiry, the client loses its link first. */
  expire(): void {
    this.cut();
    this.#host.expire();
  }

  /** Breaks the link, losing what is in flight. The client reconnects. */
  cut(): void {
    for (const stream of this.#streams) stream.cut();
  }

  /** Breaks the link, and refuses new ones until `heal()`. */
  partition(): void {
    this.#become('partitioned');
  }

  /** Like `partition`, but for one server, which is on the client's side of it. */
  confineTo(server: number): void {
    this.#become(server);
  }

  /** Lets nothing through, on new links too, with no sign to either side until `heal()`. */
  silence(): void {
    this.#become('silent');
  }

  heal(): void {
    this.#become('healthy');
  }

  #become(condition: 'healthy' | 'partitioned' | 'silent' | number): void {
    this.#condition = condition;
    for (const stream of this.#streams) {
      stream.setSilent(condition === 'silent');
      if (this.#refuses(stream.ends.server)) stream.cut();
    }
  }

  #refuses(server: number): boolean {
    const condition = this.#condition;
    return typeof condition === 'number' ? condition !== server : condition === 'partitioned';
  }

  #dial(server: number, onOpen: () => void): Stream {
    for (const stream of this.#streams) if (stream.isFinished) this.#streams.delete(stream);
    const ends = { endpoint: this.id, machine: this.#machine, saslUser: this.#saslUser, server };
    const stream = new Stream(this.#surroundings, ends);
    this.#streams.add(stream);
    if (this.#refuses(server)) {
      stream.refuse();
    } else {
      stream.setSilent(this.#condition === 'silent');
      stream.open(onOpen);
      this.#host.accept(stream);
    }
    return stream;
  }
}
