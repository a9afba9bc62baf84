import { AsyncResource } from 'node:async_hooks';
import { Platform, type Whereabouts } from '../../core/platform.js';
import type { Undo } from '../../core/undo.js';
import type { Dice } from './dice.js';

/** A platform whose randomness is seeded, and whose timers are virtual. */
export abstract class SimulatedPlatform extends Platform {
  readonly dice: Dice;

  constructor(dice: Dice) {
    super();
    this.dice = dice;
  }

  /** Like `after`, but in true time, with no rounding and in no async context. */
  abstract exactlyAfter(delayMs: number, callback: () => void): Undo;

  random(): number {
    return this.dice.next();
  }

  uuid(): string {
    const hex = (digits: number): string =>
      Math.floor((1 + this.dice.next()) * 16 ** digits)
        .toString(16)
        .slice(1);
    return `${hex(4)}${hex(4)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`;
  }

  /** The real ones would differ between a run and its replay, and their lengths decide where a read is split. */
  override whereabouts(): Whereabouts {
    return { host: 'simulated', pid: 1 };
  }

  shortly(delayMs: number, callback: () => void): Undo {
    return this.timer(delayMs, callback);
  }

  override afterTurn(callback: () => void): void {
    this.exactlyAfter(0, inThisContext(callback));
  }

  protected timer(delayMs: number, callback: () => void): Undo {
    return this.exactlyAfter(this.trueLengthOf(Math.max(1, Math.trunc(delayMs))), inThisContext(callback));
  }

  /** How long it takes for this platform's clock to advance by that much. */
  protected trueLengthOf(delayMs: number): number {
    return delayMs;
  }
}

/** A real timer runs in the async context that set it. */
function inThisContext(callback: () => void): () => void {
  const context = new AsyncResource('VirtualTimer');
  return () => context.runInAsyncScope(callback);
}
