/** One run's ensemble, clients and sleeps: what stands behind a `World`. */
import type { Client } from '../../client/client.js';
import { openClient } from '../../client/connect.js';
import { readSettings, type ConnectOptions } from '../../client/options.js';
import type { Request } from '../../core/connection.js';
import { noop, type Undo } from '../../core/undo.js';
import { TraceRecorder } from '../../trace/recorder.js';
import { SimulatedEnsemble, type Transit } from '../simulation/ensemble.js';
import { serversFor } from './blows.js';
import type { Fault } from './fault.js';
import { Dice } from './dice.js';
import type { Sleep } from './hang-report.js';
import { Saboteur } from './saboteur.js';
import { SimulatedProcess } from './simulated-process.js';
import { VirtualTime } from './virtual-time.js';

/** The most that a message takes, of which each run has one. */
const LATENCIES_MS = [1, 4, 8];

export class Stage {
  readonly time: VirtualTime;
  readonly ensemble: SimulatedEnsemble;
  readonly saboteur: Saboteur;
  readonly recorder: TraceRecorder;
  readonly processes: SimulatedProcess[] = [];
  readonly sleeps = new Set<Sleep & { readonly stop: Undo }>();
  /** How many sleeps and messages there have been, other than heartbeats. */
  events = 0;
  readonly #opened: Promise<Client>[] = [];
  readonly #onSpin: (what: string) => void;

  constructor(seed: number, faults: readonly Fault[], onSpin: (what: string) => void) {
    const dice = new Dice(seed);
    const latencyMs = dice.pick(LATENCIES_MS);
    this.#onSpin = onSpin;
    this.time = new VirtualTime(dice);
    this.ensemble = new SimulatedEnsemble(this.time, {
      servers: serversFor(faults),
      // Cubed, so that most messages are quick and a few are overtaken by whole exchanges on other links.
      latencyMs: () => dice.next() ** 3 * latencyMs,
      intercept: (transit) => this.#intercept(transit),
    });
    this.saboteur = new Saboteur(this, faults);
    this.recorder = new TraceRecorder(
      (platform) => this.processOf(platform) !== undefined,
      () => this.time.nowMs,
    );
    this.ensemble.observe((activity) => {
      if (activity.kind !== 'served') return;
      const { endpoint, request, reply } = activity;
      if (!reply.ok || !looksLikeHeartbeat(request))
        this.recorder.served(this.processes[endpoint - 1]!.name, request, reply);
    });
  }

  processOf(platform: unknown): SimulatedProcess | undefined {
    return platform instanceof SimulatedProcess && platform.dice === this.time.dice ? platform : undefined;
  }

  note(who: string, text: string): void {
    this.recorder.note(who, text);
  }

  /** Whose code is running: the client that runs a function around it, or else the one whose event set it off. */
  running(): SimulatedProcess | undefined {
    const woken = this.processOf(this.time.woken);
    if (woken?.runsThisCode) return woken;
    return this.processes.find((each) => each.runsThisCode) ?? (woken?.isAlive ? woken : undefined);
  }

  async connect(options: ConnectOptions | undefined): Promise<Client> {
    const given = readSettings(options);
    const process = new SimulatedProcess(this.time, this.ensemble, this.#onSpin);
    const number = this.processes.push(process);
    process.name = options?.name ?? `client-${number}`;
    const connectTimeoutMs = options?.connectTimeout ?? Infinity;
    const settings = { ...given, name: process.name, connectTimeoutMs, platform: process };
    const opened = openClient(process.endpoint.connector, settings, this.ensemble.addresses);
    this.#opened.push(opened);
    return (process.client = await opened);
  }

  sleep(ms: number, wake: () => void, fail: (error: unknown) => void): Undo {
    const lengthMs = Math.max(1, ms);
    const process = this.running();
    // Outside a hold it may be other code that the client's event merely set off, and which must not die with it.
    const holder = process?.runsThisCode || process?.holds.size ? process : undefined;
    let stopListening = noop;
    const stop = (): void => {
      this.sleeps.delete(sleep);
      stopTimer();
      stopListening();
    };
    const sleep = { process: holder, untilMs: this.time.nowMs + lengthMs, stop };
    const stopTimer = (process ?? this.time).exactlyAfter(lengthMs, () => (stop(), wake()));
    this.events++;
    this.sleeps.add(sleep);
    if (holder) stopListening = holder.crashed.onCancel((error) => (stop(), fail(error)));
    this.saboteur.onSleep(process, lengthMs);
    return stop;
  }

  /** Closes the clients, also those that are still connecting. Sleepers never wake. */
  async clear(): Promise<void> {
    this.saboteur.stop();
    for (const { stop } of this.sleeps) stop();
    await Promise.all(this.#opened.map((opened) => opened.then((client) => client.close(), noop)));
  }

  #intercept(transit: Transit): void {
    const { message } = transit;
    const isHeartbeat = 'request' in message && looksLikeHeartbeat(message.request);
    if (!isHeartbeat) this.events++;
    this.saboteur.onMessage(transit, isHeartbeat);
  }
}

/** A server is not told which requests are heartbeats. */
function looksLikeHeartbeat(request: Request): boolean {
  return (
    request.op === 'sync' || (request.op === 'multi' && request.writes.every(({ op }) => op === 'check'))
  );
}
