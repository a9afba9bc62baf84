/**
 * Decides when a run's faults strike, and whom. It cannot know how long the run will be, since a seed must replay by
 * itself. So it draws each gap on a scale of its own, from a few messages to thousands, and hurries where a client holds
 * something, as that is where faults do harm.
 */
import type { SimulatedEnsemble, Transit } from '../simulation/ensemble.js';
import { BLOWS } from './blows.js';
import type { Fault } from './fault.js';
import type { SimulatedProcess } from './simulated-process.js';
import type { VirtualTime } from './virtual-time.js';

const MOST_FAULTS = 4;
/** How much of a gap each of these uses up. */
const WEIGHTS = { heartbeat: 0.25, message: 1, sleep: 8 };
/** By how much a run favours holders as victims. */
const FAVOURS = [1, 8, 32];

export interface Scene {
  readonly time: VirtualTime;
  readonly ensemble: SimulatedEnsemble;
  /** In the order of their endpoints. */
  readonly processes: readonly SimulatedProcess[];
  note(who: string, text: string): void;
}

export class Saboteur {
  /** The faults so far, in words. */
  readonly deeds: string[] = [];
  readonly #scene: Scene;
  readonly #faults: readonly Fault[];
  readonly #servers = new Map<SimulatedProcess, number>();
  readonly #favour: number;
  #left: number;
  #gap: number;
  #truces = 0;
  #calmAtMs = 0;

  constructor(scene: Scene, faults: readonly Fault[]) {
    this.#scene = scene;
    this.#faults = faults;
    this.#left = faults.length > 0 ? scene.time.dice.between(1, MOST_FAULTS) : 0;
    this.#favour = scene.time.dice.pick(FAVOURS);
    this.#gap = this.#drawGap();
  }

  /** A message is about to arrive. */
  onMessage(transit: Transit, isHeartbeat: boolean): void {
    const victim = this.#scene.processes[transit.endpoint - 1]!;
    this.#servers.set(victim, transit.server);
    if (!this.#isDue(victim, isHeartbeat ? WEIGHTS.heartbeat : WEIGHTS.message)) return;
    this.#strike(victim);
    if (victim.isPaused && transit.direction === 'toClient')
      transit.delay(victim.pausedUntilMs - this.#scene.time.nowMs);
  }

  /** The scenario begins to sleep, which stands for work of its own. */
  onSleep(sleeper: SimulatedProcess | undefined, lengthMs: number): void {
    if (this.#left === 0) return;
    const { time, processes } = this.#scene;
    const holders = processes.filter(({ holds }) => holds.size > 0);
    const victim = sleeper?.holds.size ? sleeper : time.dice.pick(holders.length > 0 ? holders : processes);
    if (victim && this.#isDue(victim, WEIGHTS.sleep))
      time.exactlyAfter(time.random() ** 2 * lengthMs, () => this.#strike(victim));
  }

  async truce<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    const { time, processes } = this.#scene;
    this.#truces++;
    try {
      if (this.#calmAtMs > time.nowMs)
        await new Promise<void>((resolve) => time.exactlyAt(this.#calmAtMs, resolve));
      await time.until(() =>
        processes.every(({ isAlive, client }) => !isAlive || client!.state === 'connected'),
      );
      return await fn();
    } finally {
      this.#truces--;
    }
  }

  stop(): void {
    this.#truces = Infinity;
  }

  #drawGap(): number {
    const { dice } = this.#scene.time;
    return dice.next() * 2 ** dice.between(4, dice.pick([8, 9, 15]));
  }

  /** What befalls a paused process must wait until it runs again. */
  #mayStrike(victim: SimulatedProcess): boolean {
    return this.#left > 0 && this.#truces === 0 && victim.isAlive && !victim.isPaused;
  }

  #isDue(victim: SimulatedProcess, weight: number): boolean {
    if (!this.#mayStrike(victim)) return false;
    this.#gap -= victim.holds.size > 0 ? this.#favour * weight : weight;
    if (this.#gap > 0) return false;
    this.#gap = this.#drawGap();
    return true;
  }

  #strike(victim: SimulatedProcess): void {
    if (!this.#mayStrike(victim)) return;
    const { time, ensemble, processes } = this.#scene;
    const announce = (who: string, what: string, lengthMs: number = 0): void => {
      this.#scene.note(who, `FAULT: ${what}`);
      this.deeds.push(`at ${time.nowMs.toFixed(1)} ms, ${who}: ${what}`);
      // By then each client has sent a heartbeat, and so knows what has become of its session.
      const noticeMs = Math.max(...processes.map(({ client }) => client?.sessionTimeout ?? 0)) / 2;
      this.#calmAtMs = Math.max(this.#calmAtMs, time.nowMs + lengthMs + noticeMs);
    };
    this.#left--;
    BLOWS[time.dice.pick(this.#faults)]({
      time,
      ensemble,
      victim,
      server: this.#servers.get(victim)!,
      announce,
    });
  }
}
