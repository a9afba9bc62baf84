/** Replaces the clocks, timers and randomness that the library uses, so that a run is fast and repeatable. */
import { AsyncResource } from 'node:async_hooks';
import type { Dice } from '../history/dice.js';

interface Timer {
  readonly dueMs: number;
  readonly callback: () => void;
  /** A real timer runs in the async context that set it. */
  readonly context: AsyncResource;
}

const EPOCH_MS = Date.UTC(2030, 0, 1);

/** Gives the function that puts the original back. */
export function replace<T extends object>(target: T, key: keyof T, value: unknown): () => void {
  const original = Object.getOwnPropertyDescriptor(target, key);
  Object.defineProperty(target, key, { value, configurable: true, writable: true });
  return () => (original ? Object.defineProperty(target, key, original) : delete target[key]);
}

export class VirtualTime implements Disposable {
  nowMs = 0;
  /** Latest first. Of those due together, the one set first fires first. */
  readonly #timers: Timer[] = [];
  readonly #restores: (() => void)[];

  constructor(dice: Dice) {
    const hex = (digits: number) =>
      Array.from({ length: digits }, () => dice.between(0, 15).toString(16)).join('');
    this.#restores = [
      replace(globalThis, 'setTimeout', (callback: () => void, delayMs = 1) =>
        this.after(Math.max(1, Math.trunc(delayMs)), callback),
      ),
      replace(globalThis, 'clearTimeout', (timer: Timer) => {
        const index = this.#timers.indexOf(timer);
        if (index >= 0) this.#timers.splice(index, 1);
      }),
      replace(performance, 'now', () => this.nowMs),
      replace(Date, 'now', () => EPOCH_MS + Math.floor(this.nowMs)),
      replace(Math, 'random', dice.next),
      replace(crypto, 'randomUUID', () => [8, 4, 4, 4, 12].map(hex).join('-')),
    ];
  }

  get pendingTimers(): number {
    return this.#timers.length;
  }

  after(delayMs: number, callback: () => void): Timer {
    const timer = { dueMs: this.nowMs + delayMs, callback, context: new AsyncResource('VirtualTimer') };
    this.#timers.splice(this.#timers.findLastIndex(({ dueMs }) => dueMs > timer.dueMs) + 1, 0, timer);
    return timer;
  }

  /** Fires timers, letting all promise continuations run after each, until `isDone` or for `limitMs`. */
  run(limitMs: number, isDone: () => boolean, onError: (error: unknown) => void): Promise<void> {
    const endMs = this.nowMs + limitMs;
    return new Promise((resolve) => {
      const step = (): void => {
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

  [Symbol.dispose](): void {
    for (const restore of this.#restores) restore();
  }
}
