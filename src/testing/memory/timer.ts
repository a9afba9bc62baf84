export type Timer = ReturnType<typeof setTimeout>;

/** A longer delay would fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** A timer for the server's own housekeeping, which is no reason for the process to stay alive. */
export function backgroundTimer(callback: () => void, delayMs: number): Timer {
  const timer = setTimeout(callback, Math.min(delayMs, MAX_DELAY_MS));
  // A virtual clock may hand out plain numbers.
  timer.unref?.();
  return timer;
}
