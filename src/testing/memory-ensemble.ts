import type { Client } from '../client/client.js';
import { openClient } from '../client/connect.js';
import { readSettings, type ConnectOptions } from '../client/options.js';
import { runtimeOf } from '../client/runtime.js';
import { MemoryServer, type Endpoint } from './memory/server.js';

/**
 * A ZooKeeper inside this process, for unit tests and examples. It replaces the server, the network and the
 * connection that speaks ZooKeeper's protocol. Above those, its clients run the same code as those of `connect`.
 */
export class MemoryEnsemble {
  readonly #server: MemoryServer;
  readonly #endpoints = new WeakMap<Client, Endpoint>();

  constructor();
  /** @internal */
  constructor(server: MemoryServer);
  constructor(server: MemoryServer = new MemoryServer()) {
    this.#server = server;
  }

  /**
   * Gives a new client with a session of its own. It keeps the process alive until it is closed.
   * With `sasl` it is that user to the ACLs, whatever the password.
   */
  async connect(options?: ConnectOptions): Promise<Client> {
    const endpoint = this.#server.endpoint();
    const client = await openClient(endpoint.connector, readSettings(options, '', this.#server.platform), [
      'memory',
    ]);
    this.#endpoints.set(client, endpoint);
    return client;
  }

  /** Ends the client's session now, as if it had been silent for too long. Its holds are lost, and it opens a new one. */
  expire(client: Client): void {
    const endpoint = this.endpointOf(client);
    // A real expiry comes after the lease has run out.
    runtimeOf(client).session.lease.lapse('the session expired');
    endpoint.expire();
  }

  /** Cuts the client off until `heal`. If that takes a session timeout, its session expires. */
  partition(client: Client): void {
    this.endpointOf(client).partition();
  }

  /** Lets a partitioned client reconnect. */
  heal(client: Client): void {
    this.endpointOf(client).heal();
  }

  /** @internal */
  endpointOf(client: Client): Endpoint {
    const endpoint = this.#endpoints.get(client);
    if (!endpoint) throw new TypeError("client must have come from this ensemble's connect()");
    return endpoint;
  }
}
