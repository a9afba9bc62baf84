/** Undoes a registration: a timer, a listener. Calling it twice does no harm. */
export type Undo = () => void;

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function noop(): void {}

function delayUntil(atMs: number): number {
  return Math.min(Math.max(Math.ceil(atMs - performance.now()), 1), LONGEST_TIMER_MS);
}

/** Calls back once `performance.now()` has reached `atMs`: never early, and however far off that is. */
export function at(atMs: number, callback: () => void): Undo {
  const check = (): void => {
    if (performance.now() >= atMs) callback();
    else timer = setTimeout(check, delayUntil(atMs));
  };
  let timer = setTimeout(check, delayUntil(atMs));
  return () => clearTimeout(timer);
}

export function after(delayMs: number, callback: () => void): Undo {
  return at(performance.now() + delayMs, callback);
}

/** Resolves when the promise continuations now under way have run, without waiting for I/O. */
export async function afterContinuations(): Promise<void> {
  // A tick queued from a microtask runs once the microtask queue is empty.
  await Promise.resolve();
  await new Promise<void>((resolve) => process.nextTick(resolve));
}
