/** The true time of a simulated run. It jumps from one timer to the next, which makes a run fast and repeatable. */
import { noop, type Undo } from '../../core/undo.js';
import { SimulatedPlatform } from './simulated-platform.js';
import { divertRejections, takeSteps } from './steps.js';
import { TimerQueue } from './timer-queue.js';

const EPOCH_MS = Date.UTC(2030, 0, 1);
const MOST_STEPS_AT_ONE_MOMENT = 100_000;

/** Why `run` stopped: it was done, no timer was left, the time was up, or time would not pass. */
export type Ending = 'done' | 'idle' | 'late' | 'spinning';

export class VirtualTime extends SimulatedPlatform {
  nowMs = 0;
  /** The machine whose timer began the present step, and so set off the code that is running. */
  woken: object | undefined;
  /** Is called before each burst of steps, and what it gives after. Only the run's own code runs in between. */
  onBurst: () => Undo = () => noop;
  readonly #timers = new TimerQueue();
  readonly #conditions = new Map<() => void, () => boolean>();

  get pendingTimers(): number {
    return this.#timers.size;
  }

  hasTimerBetween(fromMs: number, toMs: number): boolean {
    return this.#timers.some(({ dueMs }) => dueMs >= fromMs && dueMs <= toMs);
  }

  now(): number {
    return this.nowMs;
  }

  wallClock(): number {
    return EPOCH_MS + Math.floor(this.nowMs);
  }

  exactlyAfter(delayMs: number, callback: () => void): Undo {
    return this.exactlyAt(this.nowMs + delayMs, callback);
  }

  exactlyAt(dueMs: number, callback: () => void): Undo {
    const timer = this.#timers.add(dueMs, callback);
    return () => this.#timers.remove(timer);
  }

  /** Resolves at the first moment between two timers at which the condition holds. */
  until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => this.#conditions.set(resolve, condition));
  }

  /**
   * Fires timers, letting all promise continuations run after each, until `isDone` or for `limitMs`.
   * `onError` hears of what a timer throws, and of rejections that nobody handles.
   */
  async run(limitMs: number, isDone: () => boolean, onError: (error: unknown) => void): Promise<Ending> {
    const endMs = this.nowMs + limitMs;
    let stepsNow = 0;
    let ending: Ending | undefined;
    const step = (): Ending | undefined => {
      this.woken = undefined;
      if (++stepsNow > MOST_STEPS_AT_ONE_MOMENT) return 'spinning';
      if (this.#conditions.size > 0 && this.#wakeOne()) return undefined;
      if (isDone()) return 'done';
      const timer = this.#timers.first;
      if (!timer) return 'idle';
      if (timer.dueMs > endMs) return 'late';
      this.#timers.remove(timer);
      if (timer.dueMs > this.nowMs) stepsNow = 0;
      this.nowMs = timer.dueMs;
      timer.callback();
      return undefined;
    };
    const guardedStep = (): boolean => {
      try {
        ending = step();
      } catch (error) {
        onError(error);
      }
      return ending === undefined;
    };
    await takeSteps(guardedStep, () => {
      const undos = [divertRejections(onError), this.onBurst()];
      return () => undos.forEach((undo) => undo());
    });
    return ending!;
  }

  #wakeOne(): boolean {
    for (const [wake, condition] of this.#conditions) {
      if (!condition()) continue;
      this.#conditions.delete(wake);
      wake();
      return true;
    }
    return false;
  }
}
