import { onTestFinished } from 'vitest';
import { SYSTEM } from '../../src/core/platform.js';

/**
 * Stops the monotonic clock of every client in this process, as if the machine were infinitely fast: no timeout fires,
 * no hold lasts long enough to be published, and no heartbeat is sent. Brief pauses still pass, as before a new link.
 * On `resume()`, or at the end of `using`, it shows the real time again.
 */
export function stopClock() {
  let nowMs = SYSTEM.now();
  /** When each is due. One that fires early only sets itself again. */
  const timers = new Map<() => void, number>();
  const setTimer = SYSTEM['timer'].bind(SYSTEM);
  const fireUpTo = (ms: number) => {
    const due: (() => void)[] = [];
    timers.forEach((dueMs, fire) => dueMs <= ms && due.push(fire));
    for (const fire of due) if (timers.has(fire)) fire();
  };
  SYSTEM.now = () => nowMs;
  SYSTEM['timer'] = (delayMs, callback, background) => {
    const stop = () => (timers.delete(fire), clear());
    const fire = () => (stop(), callback());
    const clear = setTimer(delayMs, fire, background);
    timers.set(fire, nowMs + delayMs);
    return stop;
  };
  const resume = () => {
    for (const name of ['now', 'timer']) Reflect.deleteProperty(SYSTEM, name);
    fireUpTo(Infinity);
  };
  onTestFinished(resume);
  return {
    /** Fires at once the timers that were set since the stop and have fallen due. */
    advance: (ms: number) => fireUpTo((nowMs += ms)),
    resume,
    [Symbol.dispose]: resume,
  };
}
