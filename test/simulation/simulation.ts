/** Runs one scenario: the production code on `MemoryEnsemble`, in virtual time. */
import { vi } from 'vitest';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { MemoryServer, type Transit } from '../../src/testing/memory/server.js';
import type { Setting } from '../history/actor.js';
import type { Assumptions } from '../history/checker.js';
import { Dice } from '../history/dice.js';
import { operationsOf, type Entry, type Event } from '../history/history.js';
import { audit, declareSizes, endVigils, WORKLOADS, type Workload } from '../history/workloads.js';
import { EPISODES, isEpisode } from './episodes/index.js';
import { Fleet, type Seat } from './fleet.js';
import { LineTap } from './line-tap.js';
import { Milestones } from './milestones.js';
import type { Fault, Scenario } from './scenario.js';
import { Scheduler } from './scheduler.js';
import { ServerView } from './server-view.js';
import { Stage } from './stage.js';
import { VirtualTime } from './virtual-time.js';
import { World } from './world.js';

const SESSION_TIMEOUT_MS = 2000;
/** Longer than any fault, and than the expiry that may follow it. */
const SETTLE_MS = 4 * SESSION_TIMEOUT_MS;
const TIME_LIMIT_MS = 300 * SESSION_TIMEOUT_MS;
const TRANSIENT_NODE = /\/_c_|\/receipt-|\.claim$/;
/** The workloads queue behind anonymous holds on purpose. */
const EXPECTED_WARNING = /anonymous lock/;

/** A fault may outlast its own length by a session, and a hold that it cost may be kept for two more. */
export const ASSUMPTIONS: Assumptions = {
  punctual: true,
  sessionTimeoutMs: SESSION_TIMEOUT_MS,
  seesRemovals: true,
  promptness: { withinMs: 500, settleMs: 6 * SESSION_TIMEOUT_MS },
};

export interface Run {
  readonly history: Entry[];
  readonly milestones: ReadonlySet<string>;
}

export async function simulate(scenario: Scenario): Promise<Run> {
  const dice = new Dice(scenario.seed);
  const time = new VirtualTime(dice);
  using tap = new LineTap();
  return await new Simulation(scenario, time, dice, tap).run();
}

class Simulation {
  readonly #history: Entry[] = [];
  readonly #scheduler: Scheduler;
  readonly #server: MemoryServer;
  readonly #ensemble: MemoryEnsemble;
  readonly #milestones: Milestones;
  readonly #fleet: Fleet;
  readonly #world: World;

  constructor(
    private readonly scenario: Scenario,
    private readonly time: VirtualTime,
    private readonly dice: Dice,
    tap: LineTap,
  ) {
    this.#scheduler = new Scheduler(scenario, time, dice, (fault, transit) => this.#strike(fault, transit));
    this.#server = new MemoryServer(this.#scheduler, time);
    this.#ensemble = new MemoryEnsemble(this.#server);
    const setting: Setting = {
      sessionTimeout: SESSION_TIMEOUT_MS,
      longHoldChance: scenario.longHoldChance,
      now: () => time.nowMs,
      sleep: (ms) => this.#world.sleep(ms),
      write: (entry) => {
        this.#history.push(entry.kind === 'granted' ? { ...entry, node: tap.nodeOf.get(entry.call) } : entry);
        this.#milestones.recorded(entry);
      },
    };
    this.#fleet = new Fleet(this.#ensemble, time, setting);
    const view = new ServerView(
      tap,
      this.#scheduler.sentAtMs,
      (event, who) => this.#record(event, who),
      () => time.nowMs,
    );
    this.#world = new World(view, this.#fleet, time);
    this.#milestones = new Milestones(this.#server, view);
    this.#server.observe((activity) => {
      const who = this.#fleet.nameAt(activity.endpoint) ?? 'a client that is still connecting';
      // In this order, since the view forgets the owner of a node that is deleted.
      this.#milestones.observe(activity, who);
      view.observe(activity, who);
    });
  }

  async run(): Promise<Run> {
    const onError = (error: unknown) => this.#defect('errors', (error as Error)?.stack ?? String(error));
    const warnings = vi.spyOn(process, 'emitWarning').mockImplementation((warning) => {
      if (!EXPECTED_WARNING.test(String(warning))) this.#defect('warnings', String(warning));
    });
    process.on('unhandledRejection', onError);
    let finished = false;
    void this.#play()
      .catch(onError)
      .finally(() => (finished = true));
    await this.time.run(TIME_LIMIT_MS, () => finished, onError);
    if (finished) {
      await this.time.run(SETTLE_MS, () => false, onError);
      const { pendingTimers } = this.time;
      if (pendingTimers > 0) this.#defect('leftovers', `${pendingTimers} timers outlived close()`);
    } else {
      this.#defect('progress', `the run is stuck, with the nodes ${this.#server.paths().join(' ')}`);
    }
    process.off('unhandledRejection', onError);
    warnings.mockRestore();
    return { history: this.#history, milestones: this.#milestones.reached(this.#history) };
  }

  async #play(): Promise<void> {
    const { clients } = this.scenario;
    const workloads = this.scenario.workloads.filter((name): name is Workload => !isEpisode(name));
    const declarer = await this.#fleet.open();
    await declareSizes(declarer, workloads);
    await declarer.client.close();
    for (const { fair } of clients) this.#fleet.addSeat(fair);
    await this.#fleet.seated();
    const { seats } = this.#fleet;

    this.#scheduler.startFaults();
    await Promise.all(clients.flatMap(({ tasks }, i) => tasks.map((steps) => this.#work(seats[i]!, steps))));
    this.#scheduler.stopFaults();
    await this.#world.sleep(SETTLE_MS);
    this.#record({ kind: 'healed' });

    const auditor = await this.#fleet.open();
    await endVigils(auditor, workloads);
    await Promise.all(this.#fleet.everyone.map((actor) => actor.vigilsEnded()));
    await this.#world.sleep(SESSION_TIMEOUT_MS / 4);
    this.#findLeftovers();
    await audit(auditor, workloads);
    await this.#world.audit(auditor, new Set(operationsOf(this.#history).map(({ path }) => path)));
    await Promise.all(this.#fleet.everyone.map(({ client }) => client.close()));
  }

  async #work(seat: Seat, steps: readonly number[]): Promise<void> {
    for (const step of steps) {
      const dice = new Dice(step);
      if (dice.chance(0.3)) await this.#world.sleep(dice.pick([1, 5, 20, 150]));
      const name = dice.pick(this.scenario.workloads);
      if (isEpisode(name)) {
        const path = this.#world.newPath(name);
        if (path) await EPISODES[name](new Stage(this.#world, path, dice), dice);
      } else await WORKLOADS[name](await seat.actor, dice);
    }
  }

  #strike({ kind, length }: Fault, transit: Transit): void {
    const { message, direction } = transit;
    const lengthMs = (length / 100) * SESSION_TIMEOUT_MS;
    const actor = this.#fleet.seatedAt(transit.endpoint);
    const about = 'request' in message ? `${message.kind} ${message.request.op}` : message.kind;
    this.#record({ kind: 'fault', what: `${kind} (${lengthMs} ms) at ${about} ${direction}` }, actor?.name);
    if (kind === 'delay') return void this.time.exactlyAfter(lengthMs, () => transit.deliver());
    // A client that is still connecting, or has been closed, can only lose its link.
    if (kind === 'cut' || !actor) {
      this.#milestones.lost(message);
      return transit.cut();
    }
    if (kind === 'silence' || kind === 'partition') {
      this.#fleet.cutOff(actor, kind, lengthMs);
      return transit.deliver();
    }
    const blows = {
      expire: () => this.#ensemble.expire(actor.client),
      abort: () => actor.abortOne(this.dice),
      close: () => this.#fleet.end(actor, 'close'),
      crash: () => this.#fleet.end(actor, 'crash'),
    };
    // The blow falls somewhere among the continuations that the message sets off.
    afterMicrotasks(this.dice.between(0, 30), blows[kind]);
    transit.deliver();
  }

  #findLeftovers(): void {
    const nodes = this.#server.paths().filter((path) => TRANSIENT_NODE.test(path));
    if (nodes.length > 0) this.#defect('leftovers', `idle clients still have ${nodes.join(' ')}`);
    const watches = this.#server.watchCount();
    if (watches > 0) this.#defect('leftovers', `idle clients still have ${watches} watches`);
  }

  #defect(check: string, message: string): void {
    this.#record({ kind: 'defect', check, message });
  }

  #record(event: Event, who = 'world'): void {
    this.#history.push({ atMs: this.time.nowMs, who, ...event });
  }
}

function afterMicrotasks(count: number, callback: () => void): void {
  if (count === 0) callback();
  else queueMicrotask(() => afterMicrotasks(count - 1, callback));
}
