/** The clients of one run, and what can be done to them. */
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import { runtimeOf } from '../../src/client/runtime.js';
import { Machine } from '../../src/testing/explore/machine.js';
import type { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import type { Endpoint, SimulatedEnsemble } from '../../src/testing/simulation/ensemble.js';
import { Actor, type Setting } from '../history/actor.js';

/** No fault lasts that long. */
const CONNECT_TIMEOUT_MS = 600_000;

/** One process. When its client is closed, or crashes, it opens another, as a restarted process would. */
export interface Seat {
  readonly fair: boolean;
  readonly clockRate: number;
  actor: Promise<Actor>;
}

export class Fleet {
  readonly seats: Seat[] = [];
  /** The codes with which the servers have been made to refuse writes. */
  readonly refusals = new Set<string>();
  readonly #everyone = new Map<number, Actor>();
  readonly #places = new Map<Actor, { readonly endpoint: Endpoint; readonly machine: Machine }>();
  /** The clients that faults may strike. */
  readonly #seated = new Map<Actor, Seat>();
  readonly #crashed = new Set<string>();
  #opened = 0;

  constructor(
    private readonly ensemble: SimulatedEnsemble,
    private readonly time: VirtualTime,
    private readonly setting: Pick<Setting, 'sessionTimeout' | 'longHoldChance' | 'write'>,
  ) {}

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

  addSeat(fair: boolean, clockRate: number): void {
    this.seats.push(this.#fill({ fair, clockRate } as Seat));
  }

  /** Opens a client that has no seat. */
  async open(fair = true, name = `c${this.#opened++}`, clockRate = 1): Promise<Actor> {
    const { ensemble, time, setting } = this;
    const machine = new Machine(time);
    machine.setRate(clockRate);
    const endpoint = ensemble.endpoint(machine);
    const options = { name, sessionTimeout: setting.sessionTimeout, connectTimeout: CONNECT_TIMEOUT_MS };
    const client = await openClient(
      endpoint.connector,
      readSettings(options, '', machine),
      ensemble.addresses,
    );
    const own: Setting = {
      ...setting,
      clockRate,
      refusals: this.refusals,
      now: () => time.nowMs,
      sleep: (ms) => new Promise((resolve) => machine.exactlyAfter(Math.max(1, ms), resolve)),
      isPaused: () => machine.isPaused,
      write: (entry) => this.#crashed.has(name) || setting.write(entry),
    };
    const actor = new Actor(name, client, own, fair);
    this.#everyone.set(endpoint.id, actor);
    this.#places.set(actor, { endpoint, machine });
    return actor;
  }

  end(actor: Actor, how: 'close' | 'crash'): void {
    const seat = this.#seated.get(actor);
    if (!seat) return;
    this.#seated.delete(actor);
    if (how === 'crash') {
      // Nothing more of it reaches a server or the history. Closing it only ends its calls and its timers.
      actor.record({ kind: 'killed' });
      this.#crashed.add(actor.name);
      const { endpoint } = this.#places.get(actor)!;
      // The system closes the sockets of a process that has died, unless the machine has died too.
      if (this.time.dice.chance(0.5)) endpoint.partition();
      else endpoint.silence();
    }
    void actor.client.close();
    this.#fill(seat);
  }

  expire(actor: Actor): void {
    if (this.#crashed.has(actor.name)) return;
    // A real expiry comes after the lease has run out.
    runtimeOf(actor.client).session.lease.lapse('the session expired');
    this.#places.get(actor)!.endpoint.expire();
  }

  pause(actor: Actor, lengthMs: number): void {
    actor.record({ kind: 'paused', untilMs: this.time.nowMs + lengthMs });
    this.#places.get(actor)!.machine.pause(lengthMs);
  }

  /** A number is the one server that it still reaches. */
  cutOff(actor: Actor, how: 'silence' | 'partition' | number, lengthMs: number): void {
    if (this.#crashed.has(actor.name)) return;
    const { endpoint } = this.#places.get(actor)!;
    if (typeof how === 'number') endpoint.confineTo(how);
    else endpoint[how]();
    this.time.exactlyAfter(lengthMs, () => this.#crashed.has(actor.name) || endpoint.heal());
  }

  #fill(seat: Seat): Seat {
    seat.actor = this.open(seat.fair, undefined, seat.clockRate).then((actor) => {
      this.#seated.set(actor, seat);
      return actor;
    });
    return seat;
  }
}
