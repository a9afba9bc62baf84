/** The one seam through which clocks, timers and randomness reach a client. A simulation supplies its own. */
import { hostname } from 'node:os';
import timers from 'node:timers';
import type { Cancellation } from './cancellation.js';
import { noop, type Undo } from './undo.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Takes a function at import, before most tests fake it. If one has been quicker, as Jest is with
 * `fakeTimers.enableGlobally`, the fake clock of Jest, vitest and sinon still has the original.
 */
function real<Owner, Name extends keyof Owner & string>(owner: Owner, name: Name): Owner[Name] {
  const found = owner[name] as Owner[Name] & { clock?: Record<string, Owner[Name]> };
  return found.clock?.[`_${name}`] ?? found;
}

const setRealTimeout = real(timers, 'setTimeout');
const clearRealTimeout = real(timers, 'clearTimeout');

let thisProcess: Whereabouts | undefined;

export interface Whereabouts {
  readonly host: string;
  readonly pid: number;
}

export abstract class Platform {
  /** The monotonic clock, in milliseconds. */
  abstract now(): number;
  /** Milliseconds since the epoch. It may step, and it runs on while the machine is suspended. */
  abstract wallClock(): number;
  /** In [0, 1). */
  abstract random(): number;
  abstract uuid(): string;
  /** A brief pause that progress depends on. It passes although a test has stopped the clock. */
  abstract shortly(delayMs: number, callback: () => void): Undo;
  /** A `background` timer is no reason for the process to stay alive. */
  protected abstract timer(delayMs: number, callback: () => void, background: boolean): Undo;

  /** Calls back once `now()` has reached `atMs`: never early, never at once, and however far off that is. */
  at(atMs: number, callback: () => void, background: boolean = false): Undo {
    const arm = (): Undo =>
      this.timer(Math.min(Math.max(Math.ceil(atMs - this.now()), 1), LONGEST_TIMER_MS), check, background);
    const check = (): void => {
      if (this.now() >= atMs) callback();
      else stop = arm();
    };
    let stop = arm();
    return () => stop();
  }

  after(delayMs: number, callback: () => void, background?: boolean): Undo {
    return this.at(this.now() + delayMs, callback, background);
  }

  /** Calls back once the event loop has run the callbacks that are ready. No time need pass. */
  afterTurn(callback: () => void): void {
    nextTurn(callback);
  }

  /** Where this process runs, as others are told. */
  whereabouts(): Whereabouts {
    return (thisProcess ??= { host: hostname(), pid: process.pid });
  }

  /** Whether a traced call may begin. A simulation leaves one unanswered to get out of a caller's busy loop. */
  admitsCall(): boolean {
    return true;
  }

  /** Resolves after the delay, or on `stop`. */
  async sleep(delayMs: number, stop: Cancellation): Promise<void> {
    let undo = noop;
    await stop.bound(new Promise((resolve) => (undo = this.after(delayMs, resolve))));
    undo();
  }
}

/** Follows the globals, so that a user's test may move a fake clock past a timeout. */
class SystemPlatform extends Platform {
  now(): number {
    return performance.now();
  }

  wallClock(): number {
    return Date.now();
  }

  random(): number {
    return Math.random();
  }

  uuid(): string {
    return crypto.randomUUID();
  }

  shortly(delayMs: number, callback: () => void): Undo {
    const timer = setRealTimeout(callback, delayMs);
    return () => clearRealTimeout(timer);
  }

  protected timer(delayMs: number, callback: () => void, background: boolean): Undo {
    const timer = setTimeout(callback, delayMs);
    if (background) timer.unref();
    // A test may swap the globals before this timer is stopped.
    const clear = clearTimeout;
    return () => clear(timer);
  }
}

export const SYSTEM: Platform = new SystemPlatform();

/** For the one sleep that has no client. It is set while a simulated scenario's code is running. */
export const simulation: {
  sleep?: ((delayMs: number, wake: () => void, fail: (error: unknown) => void) => Undo) | undefined;
} = {};

/** These order work and take no time, so they run although a test has faked the timers. */
export const nextTick: (callback: () => void) => void = real(process, 'nextTick');
export const nextTurn: (callback: () => void) => void = real(timers, 'setImmediate');

/** Resolves when the promise continuations now under way have run, without waiting for I/O. */
export async function afterContinuations(): Promise<void> {
  // A tick queued from a microtask runs once the microtask queue is empty.
  await Promise.resolve();
  await new Promise<void>((resolve) => nextTick(resolve));
}
