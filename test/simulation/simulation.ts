/** Runs one scenario: the production code, wire and all, on a simulated ensemble in virtual time. */
import { Dice } from '../../src/testing/explore/dice.js';
import { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import { SimulatedEnsemble, type Transit } from '../../src/testing/simulation/ensemble.js';
import type { Assumptions } from '../history/checker.js';
import { operationsOf, type Entry, type Event } from '../history/history.js';
import { audit, declareSizes, endVigils, WORKLOADS, type Workload } from '../history/workloads.js';
import { EPISODES, isEpisode } from './episodes/index.js';
import { EFFECTS } from './faults.js';
import { Fleet, type Seat } from './fleet.js';
import { LineTap } from './line-tap.js';
import { Milestones } from './milestones.js';
import { SESSION_TIMEOUT_MS, type Fault, type Scenario } from './scenario.js';
import { Scheduler } from './scheduler.js';
import { ServerView } from './server-view.js';
import { Stage } from './stage.js';
import { World } from './world.js';

/** After a fault has ended, its dead sessions expire within this time, although an election has renewed them. */
const AFTERMATH_MS = 2 * SESSION_TIMEOUT_MS;
const TIME_LIMIT_MS = 300 * SESSION_TIMEOUT_MS;
const TRANSIENT_NODE = /\/_c_|\/receipt-|\.claim$/;
/** The workloads queue behind anonymous holds on purpose, and an `onAdvance` may throw just as its caller leaves. */
const EXPECTED_WARNING = /anonymous lock|onAdvance threw Error: onAdvance$/;
const REFUSED_REJOIN = /could not join again.*\((NO_AUTH|QUOTA_EXCEEDED)\)/;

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
  const time = new VirtualTime(new Dice(scenario.seed));
  using tap = new LineTap();
  return await new Simulation(scenario, time, tap).run();
}

class Simulation {
  readonly #history: Entry[] = [];
  readonly #scheduler: Scheduler;
  readonly #ensemble: SimulatedEnsemble;
  readonly #milestones: Milestones;
  readonly #fleet: Fleet;
  readonly #world: World;
  /** When the last fault ends. */
  #troubledUntilMs = -Infinity;

  constructor(
    private readonly scenario: Scenario,
    private readonly time: VirtualTime,
    tap: LineTap,
  ) {
    this.#scheduler = new Scheduler(
      scenario,
      (endpoint) => (this.#fleet.seatedAt(endpoint)?.holds ?? 0) > 0,
      (fault, transit) => this.#strike(fault, transit),
    );
    this.#ensemble = new SimulatedEnsemble(time, {
      tickMs: SESSION_TIMEOUT_MS / scenario.ticksPerTimeout,
      syncLimit: scenario.syncLimit,
      // Cubed, so that most messages are quick and a few are overtaken by whole exchanges on other links.
      latencyMs: () => time.random() ** 3 * scenario.maxLatencyMs,
      intercept: this.#scheduler.intercept,
    });
    this.#fleet = new Fleet(this.#ensemble, time, {
      sessionTimeout: SESSION_TIMEOUT_MS,
      longHoldChance: scenario.longHoldChance,
      write: (entry) => {
        this.#history.push(entry.kind === 'granted' ? { ...entry, node: tap.nodeOf.get(entry.call) } : entry);
        this.#milestones.recorded(entry);
        // An episode's own faults are short.
        if (entry.kind === 'fault') this.#troubleFor(SESSION_TIMEOUT_MS);
      },
    });
    const view = new ServerView(
      tap,
      this.#scheduler.sentAtMs,
      (event, who) => this.#record(event, who),
      () => time.nowMs,
    );
    this.#world = new World(view, this.#fleet, time, scenario.maxEpisodes);
    this.#milestones = new Milestones(this.#ensemble, view);
    this.#ensemble.onIncident((incident) => this.#milestones.met(incident));
    this.#ensemble.observe((activity) => {
      const who = this.#fleet.nameAt(activity.endpoint) ?? 'a client that is still connecting';
      // In this order, since the view forgets the owner of a node that is deleted.
      this.#milestones.observe(activity, who);
      view.observe(activity, who);
    });
  }

  async run(): Promise<Run> {
    const { time } = this;
    const onError = (error: unknown) => this.#defect('errors', (error as Error)?.stack ?? String(error));
    using _warnings = divertWarnings((warning) => {
      const isRefusal = REFUSED_REJOIN.test(warning) && this.#fleet.refusals.size > 0;
      if (!isRefusal && !EXPECTED_WARNING.test(warning)) this.#defect('warnings', warning);
    });
    let finished = false;
    time.exactlyAfter(
      0,
      () =>
        void this.#play()
          .catch(onError)
          .finally(() => (finished = true)),
    );
    await time.run(TIME_LIMIT_MS, () => finished, onError);
    if (finished) {
      await time.run(2 * AFTERMATH_MS, () => false, onError);
      const { pendingTimers } = time;
      if (pendingTimers > 0) this.#defect('leftovers', `${pendingTimers} timers outlived close()`);
    } else {
      this.#defect('progress', `the run is stuck, with the nodes ${this.#ensemble.paths().join(' ')}`);
    }
    const drifting = this.#fleet.everyone.flatMap(({ name, setting }) =>
      setting.clockRate === 1 ? [] : [name],
    );
    return { history: this.#history, milestones: this.#milestones.reached(this.#history, drifting) };
  }

  async #play(): Promise<void> {
    const { clients } = this.scenario;
    const workloads = this.scenario.workloads.filter((name): name is Workload => !isEpisode(name));
    const declarer = await this.#fleet.open();
    await declareSizes(declarer, workloads);
    await declarer.client.close();
    for (const { fair, clockRate } of clients) this.#fleet.addSeat(fair, clockRate);
    await this.#fleet.seated();
    const { seats } = this.#fleet;

    this.#scheduler.startFaults();
    await Promise.all(clients.flatMap(({ tasks }, i) => tasks.map((steps) => this.#work(seats[i]!, steps))));
    this.#scheduler.stopFaults();
    await this.#world.sleep(this.#troubledUntilMs + AFTERMATH_MS - this.time.nowMs);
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
    const { message, direction, server } = transit;
    const [time, ensemble, fleet] = [this.time, this.#ensemble, this.#fleet];
    const lengthMs = (length / 100) * SESSION_TIMEOUT_MS;
    const actor = fleet.seatedAt(transit.endpoint);
    const about = 'request' in message ? `${message.kind} ${message.request.op}` : message.kind;
    const where = `${direction}, on server ${server} with ${ensemble.leader} leading`;
    this.#record({ kind: 'fault', what: `${kind} (${lengthMs} ms) at ${about} ${where}` }, actor?.name);
    this.#troubleFor(lengthMs);
    if (kind === 'cut') this.#milestones.lost(message);
    EFFECTS[kind]({ time, ensemble, fleet, transit, actor, lengthMs });
  }

  #troubleFor(lengthMs: number): void {
    this.#troubledUntilMs = Math.max(this.#troubledUntilMs, this.time.nowMs + lengthMs);
  }

  #findLeftovers(): void {
    const nodes = this.#ensemble.paths().filter((path) => TRANSIENT_NODE.test(path));
    if (nodes.length > 0) this.#defect('leftovers', `idle clients still have ${nodes.join(' ')}`);
    const watches = this.#ensemble.watchCount();
    if (watches > 0) this.#defect('leftovers', `idle clients still have ${watches} watches`);
  }

  #defect(check: string, message: string): void {
    this.#record({ kind: 'defect', check, message });
  }

  #record(event: Event, who = 'world'): void {
    this.#history.push({ atMs: this.time.nowMs, who, ...event });
  }
}

function divertWarnings(listener: (warning: string) => void): Disposable {
  const original: typeof process.emitWarning = Reflect.get(process, 'emitWarning');
  process.emitWarning = (warning) => listener(String(warning));
  return { [Symbol.dispose]: () => void (process.emitWarning = original) };
}
