/** One server in virtual time, for exact checks of timing. Each machine has clocks of its own, which a test may set. */
import type { Client } from 'zookeeper-concurrent';
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { Machine } from '../../src/testing/explore/machine.js';
import { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import { SimulatedEnsemble, type Transit } from '../../src/testing/simulation/ensemble.js';

const TIME_LIMIT_MS = 3_600_000;

export class Laboratory {
  readonly #time = new VirtualTime(new Dice(1));
  readonly leader = new Machine(this.#time);
  readonly #clients: Client[] = [];
  readonly ensemble = new SimulatedEnsemble(this.leader, {
    servers: 1,
    splitChance: 0,
    joinChance: 0,
    latencyMs: () => this.#time.random() * this.latencyMs,
    intercept: (transit) => this.#intercept(transit),
  });
  /** The most that a message takes. */
  latencyMs = 1;
  /** How fast the data of a `setData` reaches the server. */
  bytesPerMs = Infinity;
  requests = 0;
  /** Those that failed too. */
  writes = 0;
  /** Befalls the next write to a cell's state, or its reply. */
  #trap: { readonly direction: Transit['direction']; readonly fault: number | 'cut' } | undefined;

  /** Runs `body` to its end, in virtual time. */
  static async run(body: (laboratory: Laboratory) => Promise<void>): Promise<void> {
    const laboratory = new Laboratory();
    let isDone = false;
    const done = body(laboratory).finally(() =>
      Promise.all(laboratory.#clients.map((client) => client.close())),
    );
    const finish = () => (isDone = true);
    done.then(finish, finish);
    const errors: unknown[] = [];
    await laboratory.#time.run(
      TIME_LIMIT_MS,
      () => isDone,
      (error) => errors.push(error),
    );
    if (errors.length > 0 || !isDone) throw errors[0] ?? new Error('it is stuck');
    return done;
  }

  get nowMs(): number {
    return this.#time.nowMs;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#time.exactlyAfter(ms, resolve));
  }

  async connect(): Promise<{ zk: Client; machine: Machine }> {
    const machine = new Machine(this.#time);
    const { connector } = this.ensemble.endpoint(machine);
    const settings = readSettings({ sessionTimeout: 60_000 }, '', machine);
    const zk = await openClient(connector, settings, this.ensemble.addresses);
    this.#clients.push(zk);
    return { zk, machine };
  }

  /** Delays the next write to a state, or its reply, by this long, or else cuts its link. */
  strike(what: 'request' | 'reply', fault: number | 'cut'): void {
    this.#trap = { direction: what === 'request' ? 'toServer' : 'toClient', fault };
  }

  #intercept(transit: Transit): void {
    const { message, direction } = transit;
    const request = 'request' in message ? message.request : undefined;
    const steps = request?.op === 'multi' ? request.writes : request ? [request] : [];
    if (request && direction === 'toServer' && request.op !== 'sync') {
      this.requests++;
      if (steps.some(({ op }) => ['create', 'delete', 'setData'].includes(op))) this.writes++;
    }
    if (request?.op === 'setData' && direction === 'toServer' && this.bytesPerMs < Infinity)
      transit.delay(request.data.length / this.bytesPerMs);
    const trap = this.#trap;
    if (trap?.direction !== direction) return;
    if (!steps.some((step) => step.op === 'setData' && step.path.endsWith('/~state'))) return;
    this.#trap = undefined;
    if (trap.fault === 'cut') transit.cut();
    else transit.delay(trap.fault);
  }
}
