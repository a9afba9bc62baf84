import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Client } from 'zookeeper-concurrent';
import { runtimeOf } from '../../../src/client/runtime.js';

/** Tells, from their requests, when some clients have nothing left to do. */
export class Rest {
  readonly #probes = new Map<Client, () => Promise<unknown>>();
  readonly #unanswered = new Set<Promise<unknown>>();
  #sent = 0;

  constructor(clients: Iterable<Client>) {
    for (const client of clients) {
      const { session } = runtimeOf(client);
      const send = session.send.bind(session);
      this.#probes.set(client, () => send({ op: 'sync', path: '/' }));
      session.send = (request) => {
        const reply = send(request);
        this.#sent++;
        this.#unanswered.add(reply);
        void reply.then(() => this.#unanswered.delete(reply));
        return reply;
      };
    }
  }

  /**
   * Resolves when every request has its reply, and a round trip by each waiting client has led to no new one.
   * A server sends a client its notifications ahead of any later reply, so none can still be on its way.
   */
  async reached(waiting: Iterable<Client>): Promise<void> {
    const probes = [...new Set(waiting)].map((client) => this.#probes.get(client)!);
    for (let sent = -1; sent !== this.#sent;) {
      sent = this.#sent;
      await Promise.all(this.#unanswered);
      await Promise.all(probes.map((probe) => probe()));
      await nextTurn();
    }
  }
}
