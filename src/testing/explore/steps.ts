/**
 * Runs the steps of a simulation, each followed by every promise continuation and tick that it sets off.
 *
 * Node runs those between two immediates, and it runs immediates that were queued together with nothing else in
 * between. So all the code that runs during such a burst belongs to the simulation, whatever else the process is
 * doing, and all that a real timer or I/O sets off runs outside one.
 */
import { runInThisContext } from 'node:vm';
import { detached } from '../../core/context.js';
import { nextTurn } from '../../core/platform.js';
import type { Undo } from '../../core/undo.js';

/** Bursts grow, since each costs a turn of the event loop and the rest of the last one is wasted. */
const STEPS_IN_A_BURST = { least: 16, most: 128 };

/** Takes steps until one gives false. `enter` is called before each burst, and what it gives after. */
export function takeSteps(step: () => boolean, enter: () => Undo): Promise<void> {
  return new Promise((resolve) => {
    let goesOn = true;
    let leave: Undo;
    let size = STEPS_IN_A_BURST.least;
    const begin = (): void => void (leave = enter());
    const next = (): void => void (goesOn &&= step());
    const end = (): void => {
      leave();
      if (goesOn) burst();
      else resolve();
    };
    const burst = (): void => {
      nextTurn(begin);
      for (let i = 0; i < size; i++) nextTurn(next);
      nextTurn(end);
      size = Math.min(2 * size, STEPS_IN_A_BURST.most);
    };
    detached(burst);
  });
}

let realProcess: NodeJS.Process | undefined;

/** Hears unhandled rejections in place of the test runner, which would fail a test for them and give no seed. */
export function divertRejections(listener: (reason: unknown) => void): Undo {
  // Jest's `process` is a copy, which hears nothing.
  const emitter: NodeJS.EventEmitter = (realProcess ??= runInThisContext('process') as NodeJS.Process);
  const others = emitter.rawListeners('unhandledRejection') as (typeof listener)[];
  emitter.removeAllListeners('unhandledRejection').on('unhandledRejection', listener);
  return () => {
    emitter.off('unhandledRejection', listener);
    for (const other of others.toReversed()) emitter.prependListener('unhandledRejection', other);
  };
}
