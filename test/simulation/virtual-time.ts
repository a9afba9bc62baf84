/** The platform of a simulated run, which makes it fast and repeatable. */
import { AsyncResource } from 'node:async_hooks';
import { Platform } from '../../src/core/platform.js';
import type { Dice } from '../history/dice.js';

interface Timer {
  readonly dueMs: number;
  readonly callback: () => void;
  /** A real timer runs in the async context that set it. */
  readonly context: AsyncResource;
}

const EPOCH_MS = Date.UTC(2030, 0, 1);

export class VirtualTime extends Platform {
  nowMs = 0;
  /** Latest first. Of those due together, the one set first fires first. */
  readonly #timers: Timer[] = [];
  readonly #conditions = new Map<() => void, () => boolean>();

  constructor(private readonly dice: Dice) {
    super();
  }

  get pendingTimers(): number {
    return this.#timers.length;
  }

  now(): number {
    return this.nowMs;
  }

  wallClock(): number {
    return EPOCH_MS + Math.floor(this.nowMs);
  }

  random(): number {
    return this.dice.next();
  }

  uuid(): string {
    return 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replaceAll('x', () =>
      this.dice.between(0, 15).toString(16),
    );
  }

  shortly(delayMs: number, callback: () => void) {
    return this.timer(delayMs, callback);
  }

  override afterTurn(callback: () => void): void {
    this.exactlyAfter(0, callback);
  }

  /** Like `after`, but with no rounding. */
  exactlyAfter(delayMs: number, callback: () => void): () => void {
    const timer = { dueMs: this.nowMs + delayMs, callback, context: new AsyncResource('VirtualTimer') };
    this.#timers.splice(this.#timers.findLastIndex(({ dueMs }) => dueMs > timer.dueMs) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  protected timer(delayMs: number, callback: () => void) {
    return this.exactlyAfter(Math.max(1, Math.trunc(delayMs)), callback);
  }

  /** Resolves at the first moment between two timers at which the condition holds. */
  until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => this.#conditions.set(resolve, condition));
  }

  /** Fires timers, letting all promise continuations run after each, until `isDone` or for `limitMs`. */
  run(limitMs: number, isDone: () => boolean, onError: (error: unknown) => void): Promise<void> {
    const endMs = this.nowMs + limitMs;
    return new Promise((resolve) => {
      const step = (): void => {
        for (const [wake, condition] of this.#conditions) {
          if (!condition()) continue;
          this.#conditions.delete(wake);
          wake();
          return void setImmediate(step);
        }
        const timer = this.#timers.at(-1);
        if (isDone() || !timer || timer.dueMs > endMs) return resolve();
        this.#timers.pop();
        this.nowMs = timer.dueMs;
        setImmediate(step);
        try {
          timer.context.runInAsyncScope(timer.callback);
        } catch (error) {
          onError(error);
        }
      };
      setImmediate(step);
    });
  }
}
