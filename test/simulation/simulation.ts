/** Runs one scenario: the production code on `MemoryEnsemble`, in virtual time. */
import { vi } from 'vitest';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { REAP_DELAY_MS } from '../../src/testing/memory/database.js';
import { MemoryServer, type Transit } from '../../src/testing/memory/server.js';
import { Actor, type Setting } from '../history/actor.js';
import type { Assumptions } from '../history/checker.js';
import { Dice } from '../history/dice.js';
import { operationsOf, type Entry, type Event } from '../history/history.js';
import { audit, declareSizes, endVigils, WORKLOADS, type Workload } from '../history/workloads.js';
import { EPISODES, isEpisode } from './episodes/index.js';
import { LineTap } from './line-tap.js';
import { Milestones } from './milestones.js';
import type { Fault, Scenario } from './scenario.js';
import { Scheduler } from './scheduler.js';
import { OUTSIDER, ServerView } from './server-view.js';
import { Stage, type World } from './stage.js';
import { VirtualTime } from './virtual-time.js';

const SESSION_TIMEOUT_MS = 2000;
/** Longer than any fault, and than the expiry that may follow it. */
const SETTLE_MS = 4 * SESSION_TIMEOUT_MS;
const TIME_LIMIT_MS = 300 * SESSION_TIMEOUT_MS;
/** An episode is as much work as a whole task. The steps that would start more do nothing. */
const MAX_EPISODES = 4;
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

/** One process. When its client is closed, or crashes, it opens another, as a restarted process would. */
interface Seat {
  readonly fair: boolean;
  actor: Promise<Actor>;
}

class Simulation {
  readonly #history: Entry[] = [];
  readonly #scheduler: Scheduler;
  readonly #server: MemoryServer;
  readonly #ensemble: MemoryEnsemble;
  readonly #milestones: Milestones;
  readonly #setting: Setting;
  readonly #actors: Actor[] = [];
  readonly #victims = new Map<number, { actor: Actor; seat: Seat }>();
  readonly #view: ServerView;
  readonly #seats: Seat[] = [];
  readonly #crashed = new Set<string>();
  readonly #episodes: string[] = [];
  readonly #audits: ((auditor: Actor) => Promise<void>)[] = [];
  #outsider: Promise<Actor> | undefined;
  #opened = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly time: VirtualTime,
    private readonly dice: Dice,
    tap: LineTap,
  ) {
    this.#scheduler = new Scheduler(scenario, time, dice, (fault, transit) => this.#strike(fault, transit));
    this.#server = new MemoryServer(this.#scheduler, time);
    this.#ensemble = new MemoryEnsemble(this.#server);
    // It comes first, so that it still finds the owner of a node that is being deleted.
    this.#milestones = new Milestones(
      this.#server,
      (node) => this.#view.ownerOf(node),
      (endpoint) => this.#view.names.get(endpoint),
    );
    this.#view = new ServerView(this.#server, tap, this.#scheduler.sentAtMs, (event, who) =>
      this.#record(event, who),
    );
    this.#setting = {
      sessionTimeout: SESSION_TIMEOUT_MS,
      longHoldChance: scenario.longHoldChance,
      now: () => time.nowMs,
      sleep: (ms) => new Promise((resolve) => time.shortly(ms, resolve)),
      write: (entry) => {
        if (this.#crashed.has(entry.who)) return;
        this.#history.push(entry.kind === 'granted' ? { ...entry, node: tap.nodeOf.get(entry.call) } : entry);
        this.#milestones.recorded(entry);
      },
    };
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
    const declarer = await this.#open(true);
    await declareSizes(declarer, workloads);
    await declarer.client.close();
    const seats = this.#seats;
    for (const { fair } of clients) seats.push(this.#seat({ fair } as Seat));
    await Promise.all(seats.map(({ actor }) => actor));

    this.#scheduler.startFaults();
    await Promise.all(clients.flatMap(({ tasks }, i) => tasks.map((steps) => this.#work(seats[i]!, steps))));
    this.#scheduler.stopFaults();
    await this.#setting.sleep(SETTLE_MS);
    this.#record({ kind: 'healed' });

    const auditor = await this.#open(true);
    await endVigils(auditor, workloads);
    await Promise.all(this.#actors.map((actor) => actor.vigilsEnded()));
    await this.#setting.sleep(SESSION_TIMEOUT_MS / 4);
    this.#findLeftovers();
    await audit(auditor, workloads);
    for (const own of this.#audits) await own(auditor);
    await this.#setting.sleep(2 * REAP_DELAY_MS);
    await this.#auditEpisodes(auditor);
    await Promise.all(this.#actors.map(({ client }) => client.close()));
  }

  async #work(seat: Seat, steps: readonly number[]): Promise<void> {
    for (const step of steps) {
      const dice = new Dice(step);
      if (dice.chance(0.3)) await this.#setting.sleep(dice.pick([1, 5, 20, 150]));
      const name = dice.pick(this.scenario.workloads);
      if (!isEpisode(name)) await WORKLOADS[name](await seat.actor, dice);
      else if (this.#episodes.length < MAX_EPISODES) {
        const path = `/${name}-${this.#episodes.length}`;
        this.#episodes.push(path);
        await EPISODES[name](new Stage(this.#world(), path, dice), dice);
      }
    }
  }

  #world(): World {
    return {
      server: this.#view,
      actors: () => Promise.all(this.#seats.map(({ actor }) => actor)),
      outsider: () => (this.#outsider ??= this.#open(true, OUTSIDER)),
      sleep: (ms) => this.#setting.sleep(ms),
      until: (condition) => this.time.until(condition),
      partition: (actor, lengthMs) => {
        this.#record({ kind: 'fault', what: `partition (${lengthMs} ms)` }, actor.name);
        this.#cutOff(actor, 'partition', lengthMs);
      },
      end: (actor, how) => {
        this.#record({ kind: 'fault', what: how }, actor.name);
        this.#end(actor, how);
      },
      atTheEnd: (audit) => this.#audits.push(audit),
    };
  }

  /** An episode ends by destroying whatever it has stored, so nothing of it may be left. */
  async #auditEpisodes(auditor: Actor): Promise<void> {
    const lives = operationsOf(this.#history).map(({ path }) => path);
    for (const life of new Set(lives)) {
      const path = this.#episodes.find((each) => life.startsWith(each));
      if (!path) continue;
      await auditor.call(life, { op: 'other', what: 'audit' }, async () => {
        const left = () => this.#server.paths().filter((node) => node.startsWith(path));
        auditor.insist(
          !(await auditor.client.exists(path)),
          'leftovers',
          `${left().join(' ')} outlived the episode`,
        );
      });
    }
  }

  async #open(fair: boolean, name = `c${this.#opened++}`): Promise<Actor> {
    const options = { name, sessionTimeout: SESSION_TIMEOUT_MS, connectTimeout: TIME_LIMIT_MS };
    const actor = new Actor(name, await this.#ensemble.connect(options), this.#setting, fair);
    this.#actors.push(actor);
    this.#view.names.set(this.#ensemble.endpointOf(actor.client).id, name);
    return actor;
  }

  #seat(seat: Seat): Seat {
    seat.actor = this.#open(seat.fair).then((actor) => {
      this.#victims.set(this.#ensemble.endpointOf(actor.client).id, { actor, seat });
      return actor;
    });
    return seat;
  }

  #strike({ kind, length }: Fault, transit: Transit): void {
    const { message, direction } = transit;
    const lengthMs = (length / 100) * SESSION_TIMEOUT_MS;
    const victim = this.#victims.get(transit.endpoint);
    const about = 'request' in message ? `${message.kind} ${message.request.op}` : message.kind;
    this.#record(
      { kind: 'fault', what: `${kind} (${lengthMs} ms) at ${about} ${direction}` },
      victim?.actor.name,
    );
    if (kind === 'delay') return void this.time.exactlyAfter(lengthMs, () => transit.deliver());
    // A client that is still connecting, or has been closed, can only lose its link.
    if (kind === 'cut' || !victim) {
      this.#milestones.lost(message);
      return transit.cut();
    }
    const { actor } = victim;
    if (kind === 'silence' || kind === 'partition') {
      this.#cutOff(actor, kind, lengthMs);
      return transit.deliver();
    }
    const blows = {
      expire: () => this.#ensemble.expire(actor.client),
      abort: () => actor.abortOne(this.dice),
      close: () => this.#end(actor, 'close'),
      crash: () => this.#end(actor, 'crash'),
    };
    // The blow falls somewhere among the continuations that the message sets off.
    afterMicrotasks(this.dice.between(0, 30), blows[kind]);
    transit.deliver();
  }

  #end(actor: Actor, how: 'close' | 'crash'): void {
    const { id } = this.#ensemble.endpointOf(actor.client);
    const victim = this.#victims.get(id);
    if (!victim) return;
    this.#victims.delete(id);
    if (how === 'crash') {
      // Nothing more of it reaches the server or the history. Closing it only ends its calls and its timers.
      this.#record({ kind: 'killed' }, actor.name);
      this.#crashed.add(actor.name);
      this.#ensemble.partition(actor.client);
    }
    void actor.client.close();
    this.#seat(victim.seat);
  }

  #cutOff(actor: Actor, how: 'silence' | 'partition', lengthMs: number): void {
    if (this.#crashed.has(actor.name)) return;
    const endpoint = this.#ensemble.endpointOf(actor.client);
    endpoint[how]();
    this.time.exactlyAfter(lengthMs, () => this.#crashed.has(actor.name) || endpoint.heal());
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
