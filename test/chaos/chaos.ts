/** Worker processes use every primitive while they and the servers are killed, paused and cut off. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'zookeeper-concurrent';
import { Actor } from '../history/actor.js';
import { check } from '../history/checker.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { formatEntry, type Entry, type Event, type Violation } from '../history/history.js';
import { ALL_WORKLOADS, audit, declareSizes, endVigils } from '../history/workloads.js';
import type { Ensemble } from './ensemble.js';
import { eventually } from './eventually.js';
import { auditJobs } from './executors.js';
import { leftoversOf } from './leftovers.js';
import { Sentries } from './sentries.js';
import { outage, SERVER_FAULTS } from './server-faults.js';
import { chaosSetting, now, SESSION_TIMEOUT_MS } from './setting.js';
import { Worker } from './worker.js';

const WORKERS = 3;
const CALM_MS = 600;

export interface ChaosOptions {
  /** Faults go on for this long, and until each kind has struck once. */
  readonly durationMs: number;
  /** It decides the choices, but not the timing. */
  readonly seed: number;
  readonly onFault?: (what: string) => void;
}

export interface ChaosReport {
  readonly history: Entry[];
  readonly violations: Violation[];
  /** Where the history has been kept, if there are violations. */
  readonly historyFile?: string;
}

export function runChaos(ensemble: Ensemble, options: ChaosOptions): Promise<ChaosReport> {
  return new Chaos(ensemble, options).run();
}

class Chaos {
  readonly #folder = mkdtempSync(join(tmpdir(), 'chaos-'));
  readonly #entries: Entry[] = [];
  readonly #setting = chaosSetting((entry) => this.#entries.push(entry));
  readonly #everyWorker: Worker[] = [];
  readonly #workers: Worker[] = [];
  /** The connect string of each seat's worker. */
  readonly #entrances: string[] = [];
  readonly #dice: Dice;
  #faultsAreOver = false;

  constructor(
    private readonly ensemble: Ensemble,
    private readonly options: ChaosOptions,
  ) {
    this.#dice = new Dice(options.seed);
  }

  async run(): Promise<ChaosReport> {
    try {
      await this.#play();
    } catch (error) {
      this.#record({ kind: 'defect', check: 'progress', message: String(error) });
    } finally {
      await Promise.all(this.#everyWorker.map((worker) => worker.kill()));
    }
    for (const { crash } of this.#everyWorker)
      if (crash) this.#record({ kind: 'defect', check: 'errors', message: crash });
    const history = [this.#entries, ...this.#everyWorker.map((worker) => worker.history())]
      .flat()
      .sort((a, b) => a.atMs - b.atMs);
    const violations = check(history, { punctual: false, sessionTimeoutMs: SESSION_TIMEOUT_MS });
    if (violations.length === 0) {
      rmSync(this.#folder, { recursive: true });
      return { history, violations };
    }
    const historyFile = join(this.#folder, 'history.txt');
    writeFileSync(historyFile, history.map(formatEntry).join('\n'));
    return { history, violations, historyFile };
  }

  async #play(): Promise<void> {
    await this.#asAuditor('declarer', (auditor) => declareSizes(auditor, ALL_WORKLOADS));
    for (let seat = 0; seat < WORKERS; seat++) {
      this.#entrances.push(await this.ensemble.openEntrance());
      this.#workers.push(this.#hire(seat));
    }
    await using sentries = await Sentries.post(this.ensemble, this.#setting);
    await this.#untilAll('working');
    const harassments = [this.#harassServers(sentries), this.#harassWorkers()].map((harassment) =>
      harassment.finally(() => (this.#faultsAreOver = true)),
    );
    await Promise.allSettled(harassments);
    await Promise.all(harassments);
    await this.#untilAll('working');
    this.#record({ kind: 'healed' });
    await inTime('the sentries to stand down', sentries.standDown());

    await this.#asAuditor('auditor', async (auditor) => {
      this.#proceed();
      await this.#untilAll('stopped');
      const histories = this.#everyWorker.flatMap((worker) => worker.history());
      await inTime('the jobs to be done', auditJobs(auditor, this.#dice, histories));
      await inTime('the vigils to be ended', endVigils(auditor, ALL_WORKLOADS));
      this.#proceed();
      await this.#untilAll('idle');
      await this.#untilNothingIsLeft();
      await inTime('the audit', audit(auditor, ALL_WORKLOADS));
    });
    this.#proceed();
    await this.#untilAll('gone');
  }

  async #untilNothingIsLeft(): Promise<void> {
    let leftovers: string[] = [];
    const isClean = async () => (leftovers = await leftoversOf(this.ensemble.servers)).length === 0;
    await eventually('the last node and watch to go', isClean).catch((error: unknown) => {
      throw new Error([(error as Error).message, ...leftovers].join('\n  '), { cause: error });
    });
  }

  async #harassServers(sentries: Sentries): Promise<void> {
    const endMs = now() + this.options.durationMs;
    const faults = Object.entries(SERVER_FAULTS);
    for (let i = 0; !this.#faultsAreOver && (i < faults.length || now() < endMs); i++) {
      const [what, strike] = faults[i] ?? this.#dice.pick(faults);
      await Promise.all([sleep(CALM_MS), sentries.untilAtPosts()]);
      this.#fault(what);
      await strike(this.ensemble, this.#dice);
      await this.ensemble.roles();
    }
  }

  async #harassWorkers(): Promise<void> {
    for (let i = 0; i < 2 || !this.#faultsAreOver; i++) {
      await sleep(CALM_MS + this.#dice.between(0, 2000));
      const seat = this.#dice.between(0, WORKERS - 1);
      const worker = this.#workers[seat]!;
      await worker.until('working');
      if (i % 2 === 0) {
        this.#fault('pause a worker', worker.name);
        worker.signal('SIGSTOP');
        await outage(this.#dice);
        await outage(this.#dice);
        worker.signal('SIGCONT');
      } else {
        this.#fault('kill a worker', worker.name);
        await worker.kill();
        this.#record({ kind: 'killed' }, worker.name);
        this.#workers[seat] = this.#hire(seat);
      }
    }
  }

  #hire(seat: number): Worker {
    const number = this.#everyWorker.length;
    const worker = new Worker(`w${number}`, this.#entrances[seat]!, this.#folder, this.options.seed + number);
    this.#everyWorker.push(worker);
    return worker;
  }

  async #asAuditor(name: string, work: (auditor: Actor) => Promise<void>): Promise<void> {
    await using client = await connect(this.ensemble.connectString, { name, sessionTimeout: 60_000 });
    await work(new Actor(name, client, this.#setting, true));
  }

  #proceed(): void {
    for (const worker of this.#workers) worker.proceed();
  }

  async #untilAll(phase: Parameters<Worker['until']>[0]): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.until(phase)));
  }

  #fault(what: string, who?: string): void {
    this.#record({ kind: 'fault', what }, who);
    this.options.onFault?.(what);
  }

  #record(event: Event, who = 'world'): void {
    this.#entries.push({ atMs: now(), who, ...event });
  }
}

async function inTime(what: string, work: Promise<void>): Promise<void> {
  let isSettled = false;
  await Promise.all([work.finally(() => (isSettled = true)), eventually(what, () => isSettled)]);
}
