/** An ensemble in virtual time, for exact checks of timing. Each machine has clocks of its own, which a test may set. */
import type { Client } from 'zookeeper-concurrent';
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import { Platform } from '../../src/core/platform.js';
import { MemoryServer, type Transit } from '../../src/testing/memory/server.js';
import { Dice } from '../history/dice.js';
import { VirtualTime } from './virtual-time.js';

const TIME_LIMIT_MS = 3_600_000;

export class Machine extends Platform {
  /** How far its wall clock is off. */
  errorMs = 0;
  /** It runs no timer and reads no socket before then. */
  pausedUntilMs = 0;
  /** The time that its monotonic clock has not counted, as on a machine that was suspended. */
  missedMs = 0;

  constructor(private readonly time: VirtualTime) {
    super();
  }

  now = () => this.time.now() - this.missedMs;
  wallClock = () => this.time.wallClock() + this.errorMs;
  random = () => this.time.random();
  uuid = () => this.time.uuid();
  shortly = (delayMs: number, callback: () => void) => this.timer(delayMs, callback);

  protected timer(delayMs: number, callback: () => void) {
    return this.afterExactly(Math.max(1, delayMs), callback);
  }

  afterExactly(delayMs: number, callback: () => void): () => void {
    let stop = this.time.exactlyAfter(delayMs, () => {
      const leftMs = this.pausedUntilMs - this.time.nowMs;
      if (leftMs > 0) stop = this.time.exactlyAfter(leftMs, callback);
      else callback();
    });
    return () => stop();
  }
}

export class Laboratory {
  readonly #dice = new Dice(1);
  readonly #time = new VirtualTime(this.#dice);
  readonly leader = new Machine(this.#time);
  readonly #machines = new Map<number, Machine>();
  readonly #clients: Client[] = [];
  readonly #server = new MemoryServer({ carry: (transit) => this.#carry(transit) }, this.leader);
  /** The most that a message takes. */
  latencyMs = 1;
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
    const endpoint = this.#server.endpoint();
    this.#machines.set(endpoint.id, machine);
    const zk = await openClient(endpoint.connector, readSettings({ sessionTimeout: 60_000 }, '', machine), [
      'memory',
    ]);
    this.#clients.push(zk);
    return { zk, machine };
  }

  /** Delays the next write to a state, or its reply, by this long, or else cuts its link. */
  strike(what: 'request' | 'reply', fault: number | 'cut'): void {
    this.#trap = { direction: what === 'request' ? 'toServer' : 'toClient', fault };
  }

  #carry(transit: Transit): void {
    const { message, direction } = transit;
    const request = 'request' in message ? message.request : undefined;
    const steps = request?.op === 'multi' ? request.writes : request ? [request] : [];
    if (request && direction === 'toServer' && request.op !== 'sync') {
      this.requests++;
      if (steps.some(({ op }) => ['create', 'delete', 'setData'].includes(op))) this.writes++;
    }
    const isStruck =
      this.#trap?.direction === direction &&
      steps.some((step) => step.op === 'setData' && step.path.endsWith('/~state'));
    const fault = isStruck ? this.#trap!.fault : 0;
    if (isStruck) this.#trap = undefined;
    if (fault === 'cut') return transit.cut();
    const receiver = direction === 'toServer' ? this.leader : this.#machines.get(transit.endpoint)!;
    receiver.afterExactly(fault + this.#dice.next() * this.latencyMs, () => transit.deliver());
  }
}
