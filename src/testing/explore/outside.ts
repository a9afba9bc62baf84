/**
 * Notes the real timers and I/O that a run starts. Starting them is no fault, as `console.log` does it too, so they
 * only help to explain a run that hangs or is woken from outside.
 */
import { AsyncResource, createHook } from 'node:async_hooks';
import { writeSync } from 'node:fs';
import type { Undo } from '../../core/undo.js';

const KEPT = 50;
/** Ticks run within a step, and the first `console.log` opens a terminal or a pipe for good. */
const IGNORED = new Set(['TickObject', 'TTYWRAP', 'SIGNALWRAP', 'PIPEWRAP']);
const PROMISES_OF_A_BUSY_LOOP = 10_000_000;

interface Started {
  readonly type: string;
  readonly resource: { hasRef?(): boolean; readonly _destroyed?: boolean };
  readonly stack?: string;
}

export class Outside {
  /** Whether the code that is running is the run's own. */
  isShutOut = false;
  readonly stop: Undo;
  readonly #started: Started[] = [];
  #promises = 0;

  constructor(seed: number) {
    const init = (_id: number, type: string, _trigger: number, resource: object): void => {
      if (!this.isShutOut) return;
      if (type === 'PROMISE') {
        // Nothing can interrupt such a loop, and the test runner's timeout will never fire.
        if (++this.#promises === PROMISES_OF_A_BUSY_LOOP)
          writeSync(
            2,
            `explore: seed ${seed} seems to loop with no time passing. Await world.sleep() in the loop.\n`,
          );
      } else if (!IGNORED.has(type) && !(resource instanceof AsyncResource)) {
        const started = { type, resource };
        Error.captureStackTrace(started, init);
        if (this.#started.push(started) > KEPT) this.#started.shift();
      }
    };
    const hook = createHook({ init }).enable();
    this.stop = () => void hook.disable();
  }

  get wasUsed(): boolean {
    return this.#started.length > 0;
  }

  shutOut(): Undo {
    this.isShutOut = true;
    this.#promises = 0;
    return () => (this.isShutOut = false);
  }

  /** What the run has started, in words, the latest last. */
  started(): string[] {
    return inWords(this.#started);
  }

  /** Those of them that still keep the process alive. */
  pending(): string[] {
    return inWords(this.#started.filter(({ resource }) => !resource['_destroyed'] && resource.hasRef?.()));
  }
}

function inWords(started: readonly Started[]): string[] {
  const lines = started.map(({ type, stack = '' }) => {
    const frames = stack.split('\n').slice(1);
    const site = frames.find((frame) => /:\d+:\d+/.test(frame) && !/[ (]node:/.test(frame))?.trim();
    const what = type === 'Timeout' || type === 'Immediate' ? 'a timer' : `I/O (${type})`;
    return site ? `${what}, ${site}` : what;
  });
  return [...new Set(lines)];
}
