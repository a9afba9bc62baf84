/** The clients of one run, and what can be done to them. */
import type { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { Actor, type Setting } from '../history/actor.js';
import type { VirtualTime } from './virtual-time.js';

/** No fault lasts that long. */
const CONNECT_TIMEOUT_MS = 600_000;

/** One process. When its client is closed, or crashes, it opens another, as a restarted process would. */
export interface Seat {
  readonly fair: boolean;
  actor: Promise<Actor>;
}

export class Fleet {
  readonly seats: Seat[] = [];
  readonly #everyone = new Map<number, Actor>();
  /** The clients that faults may strike. */
  readonly #seated = new Map<Actor, Seat>();
  readonly #crashed = new Set<string>();
  readonly #setting: Setting;
  #opened = 0;

  constructor(
    private readonly ensemble: MemoryEnsemble,
    private readonly time: VirtualTime,
    setting: Setting,
  ) {
    this.#setting = { ...setting, write: (entry) => this.#crashed.has(entry.who) || setting.write(entry) };
  }

  /** Those that have been closed too. */
  get everyone(): Actor[] {
    return [...this.#everyone.values()];
  }

  nameAt(endpoint: number): string | undefined {
    return this.#everyone.get(endpoint)?.name;
  }

  seatedAt(endpoint: number): Actor | undefined {
    const actor = this.#everyone.get(endpoint);
    return actor && this.#seated.has(actor) ? actor : undefined;
  }

  seated(): Promise<Actor[]> {
    return Promise.all(this.seats.map(({ actor }) => actor));
  }

  addSeat(fair: boolean): void {
    this.seats.push(this.#fill({ fair } as Seat));
  }

  /** Opens a client that has no seat. */
  async open(fair = true, name = `c${this.#opened++}`): Promise<Actor> {
    const { sessionTimeout } = this.#setting;
    const client = await this.ensemble.connect({ name, sessionTimeout, connectTimeout: CONNECT_TIMEOUT_MS });
    const actor = new Actor(name, client, this.#setting, fair);
    this.#everyone.set(this.ensemble.endpointOf(client).id, actor);
    return actor;
  }

  end(actor: Actor, how: 'close' | 'crash'): void {
    const seat = this.#seated.get(actor);
    if (!seat) return;
    this.#seated.delete(actor);
    if (how === 'crash') {
      // Nothing more of it reaches the server or the history. Closing it only ends its calls and its timers.
      actor.record({ kind: 'killed' });
      this.#crashed.add(actor.name);
      this.ensemble.partition(actor.client);
    }
    void actor.client.close();
    this.#fill(seat);
  }

  cutOff({ name, client }: Actor, how: 'silence' | 'partition', lengthMs: number): void {
    if (this.#crashed.has(name)) return;
    const endpoint = this.ensemble.endpointOf(client);
    endpoint[how]();
    this.time.exactlyAfter(lengthMs, () => this.#crashed.has(name) || endpoint.heal());
  }

  #fill(seat: Seat): Seat {
    seat.actor = this.open(seat.fair).then((actor) => {
      this.#seated.set(actor, seat);
      return actor;
    });
    return seat;
  }
}
