/** One run of a scenario, from its seed to a verdict. */
import { inspect } from 'node:util';
import { checkFunction, checkNumber, wanted } from '../../core/arguments.js';
import { callersContext } from '../../core/context.js';
import { fieldOf } from '../../core/describe.js';
import { listen } from '../../core/diagnostics.js';
import { CoordinationError } from '../../core/errors.js';
import { simulation, SYSTEM } from '../../core/platform.js';
import { noop, type Undo } from '../../core/undo.js';
import { oneLine } from '../../trace/words.js';
import type { Fault } from './fault.js';
import { HangReport } from './hang-report.js';
import { Outside } from './outside.js';
import { Stage } from './stage.js';
import { Stillness } from './stillness.js';
import type { Ending } from './virtual-time.js';
import type { World } from './world.js';

const HOUR_MS = 3_600_000;
/** A scenario that polls would take minutes of real time to reach the hour. */
const MOST_EVENTS = 200_000;
const MOST_READINGS_AT_ONE_MOMENT = 1_000_000;
/** How long, in real time, a run that is stuck is given to be woken by what it has started outside. */
const REAL_PATIENCE_MS = 250;
const TRACE_LINES = 60;
const ONLY_SIMULATED = "Only the library's calls and world.sleep are simulated";
const EXPECT_FAULTS =
  'Await work that may fail with Promise.allSettled, and set up and check inside world.withoutFaults';

export interface Failure {
  /** Completes the sentence "The run …". */
  readonly summary: string;
  readonly cause: unknown;
  /** The trace, and for a hang who waits for what. */
  readonly details: string;
}

export class Run {
  readonly #stage: Stage;
  readonly #outside: Outside;
  readonly #stopListening: Undo;
  #failure: Failure | undefined;
  #isOver = false;
  /** When a call or a hold last began, waited or ended. What a deadlock's clients send after that is noise. */
  #lastMoveMs = 0;
  #readings = { atMs: 0, count: 0 };

  constructor(seed: number, faults: readonly Fault[]) {
    const stage = new Stage(seed, faults, (what) => this.#fail(`is in a busy loop: ${what}`));
    this.#stage = stage;
    this.#outside = new Outside(seed);
    this.#stopListening = listen((message, { platform }) => {
      const process = stage.processOf(platform);
      if (!process || !this.#mayGoOn()) return;
      process.hear(message);
      if ('holdId' in message || 'callId' in message) this.#lastMoveMs = stage.time.nowMs;
    });
    stage.time.onBurst = () => {
      const letIn = this.#outside.shutOut();
      simulation.sleep = (ms, wake, fail) => (this.#isOver ? noop : stage.sleep(ms, wake, fail));
      return () => {
        simulation.sleep = undefined;
        letIn();
      };
    };
  }

  async play(scenario: (world: World) => unknown): Promise<Failure | undefined> {
    const stage = this.#stage;
    const inCallersContext = callersContext();
    const begin = async (): Promise<unknown> => await scenario(this.#world());
    const stillness = new Stillness(stage, HOUR_MS);
    let hasEnded = false;
    stage.time.exactlyAfter(0, () => {
      inCallersContext(begin).then(
        () => (hasEnded = this.#mayGoOn()),
        (error: unknown) => {
          if (!this.#mayGoOn()) return;
          // Virtual time does not wait for them, so another call may have timed out meanwhile.
          const pending = this.#outside.pending();
          const aside = pending.length > 0 ? `\n\nIt may also await ${aboutReal(pending)}` : '';
          this.#fail(`threw ${inWords(error)}${this.#adviceOn(error)}${aside}`, { cause: error });
        },
      );
    });
    const ending = await stage.time.run(
      HOUR_MS,
      () => hasEnded || this.#isOver || stage.events > MOST_EVENTS || stillness.isFinal(),
      (error) => {
        if (!this.#isOfCrash(error))
          this.#fail(`left an error unhandled: ${inWords(error)}`, { cause: error });
      },
    );
    if (!hasEnded && !this.#isOver) await this.#explainHang(ending);
    await this.#end();
    return this.#failure;
  }

  #world(): World {
    const stage = this.#stage;
    const { time } = stage;
    const simulated = async <T>(work: () => Promise<T>): Promise<T> => {
      if (this.#mayGoOn()) return work();
      // What is left of a run is dropped where it stands, but a world that was kept for later is a mistake.
      if (this.#failure || this.#outside.isShutOut) return new Promise(noop);
      throw new Error('the run that this world belongs to has ended');
    };
    return {
      connect: (options) => simulated(() => stage.connect(options)),
      sleep: (ms) =>
        simulated(() => {
          if (checkNumber('ms', ms) < 0) throw new RangeError(wanted('ms', '0 or more', ms));
          return new Promise((resolve, reject) => stage.sleep(ms, resolve, reject));
        }),
      withoutFaults: (fn) =>
        simulated(() => {
          checkFunction('fn', fn);
          return stage.saboteur.truce(fn);
        }),
      now: () => this.#readClock(),
      random: () => time.random(),
      log: (text) => {
        if (typeof text !== 'string') throw new TypeError(wanted('text', 'a string', text));
        stage.note('scenario', text);
      },
    };
  }

  #readClock(): number {
    const { nowMs } = this.#stage.time;
    if (this.#readings.atMs !== nowMs) this.#readings = { atMs: nowMs, count: 0 };
    if (++this.#readings.count <= MOST_READINGS_AT_ONE_MOMENT) return nowMs;
    throw new Error(
      'world.now() is being read in a busy loop, but time passes only while the scenario awaits',
    );
  }

  /** Code of the run's that runs outside its steps was woken by something real, at a moment that no seed decides. */
  #mayGoOn(): boolean {
    if (!this.#isOver && !this.#outside.isShutOut)
      this.#fail(`awaited ${aboutReal(this.#outside.started())}`);
    return !this.#isOver;
  }

  #isOfCrash(error: unknown): boolean {
    return this.#stage.processes.some(({ crashed }) => crashed.cancelled && crashed.reason === error);
  }

  /** A call that a fault made fail may be the scenario's own scaffolding, and no part of what it tests. */
  #adviceOn(error: unknown): string {
    if (this.#isOfCrash(error)) return `\n\nThat client had crashed. ${EXPECT_FAULTS}, through a new client.`;
    const isOfFault = error instanceof CoordinationError && this.#stage.saboteur.deeds.length > 0;
    return isOfFault ? `\n\nA fault can make a call fail. ${EXPECT_FAULTS}.` : '';
  }

  async #explainHang(ending: Ending): Promise<void> {
    const { processes, sleeps, recorder, events } = this.#stage;
    const report = new HangReport(processes, sleeps, recorder);
    const deadlock = report.deadlock();
    if (deadlock)
      return this.#fail(`hangs in a deadlock: ${deadlock}`, { report, untilMs: this.#lastMoveMs });
    if (this.#outside.wasUsed)
      await new Promise<void>((resolve) => SYSTEM.shortly(REAL_PATIENCE_MS, resolve));
    const pending = this.#outside.pending();
    if (pending.length > 0) return this.#fail(`hangs, and seems to await ${aboutReal(pending)}`, { report });
    if (ending === 'spinning') return this.#fail('is in a busy loop, with no time passing', { report });
    const isBusy = events > MOST_EVENTS;
    const limit = isBusy ? `${MOST_EVENTS} messages and sleeps` : 'an hour of virtual time';
    const hint =
      !isBusy && report.waitsForUnknown()
        ? `. It awaits a promise that nothing settles, or else real timers or I/O. ${ONLY_SIMULATED}`
        : '';
    this.#fail(`hangs: it does not end within ${limit}${hint}`, { report });
  }

  /** Only the first failure counts. */
  #fail(summary: string, more: { cause?: unknown; report?: HangReport; untilMs?: number } = {}): void {
    if (this.#isOver) return;
    this.#isOver = true;
    const { recorder, saboteur } = this.#stage;
    const trace = recorder.format(TRACE_LINES, more.untilMs) || '(no client did anything)';
    // A long trace may have lost them.
    const faults = saboteur.deeds.map((deed) => `\n  ${oneLine(deed)}`).join('');
    const parts = [faults && `Faults:${faults}`, `Trace:\n${trace}`, more.report?.toString()];
    this.#failure = {
      summary,
      cause: 'cause' in more ? more.cause : new Error(`the run ${summary}`),
      details: parts.filter(Boolean).join('\n\n'),
    };
  }

  async #end(): Promise<void> {
    const stage = this.#stage;
    let isClear = false;
    this.#isOver = true;
    stage.recorder.stop();
    this.#stopListening();
    stage.time.exactlyAfter(0, () => void stage.clear().then(() => (isClear = true)));
    // The calls that the scenario left behind reject now, which is none of its fault.
    await stage.time.run(HOUR_MS, () => isClear, noop);
    this.#outside.stop();
  }
}

function aboutReal(started: readonly string[]): string {
  const list = started.slice(-3).map((each) => `\n  It started ${each}`);
  return `real timers or I/O. ${ONLY_SIMULATED}.${list.join('')}`;
}

function inWords(thrown: unknown): string {
  const [name, message] = [fieldOf(thrown, 'name'), fieldOf(thrown, 'message')];
  return typeof name === 'string' && typeof message === 'string'
    ? `${name}: ${message.trimEnd()}`
    : inspect(thrown);
}
