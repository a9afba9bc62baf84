/** Where and when a call was made, for the error of its timeout: the timer's own stack would name nobody. */

/** Taking a stack costs more than a hand-off, so a client takes this many at once and then one a millisecond. */
const BURST = 1000;

export interface CallSite {
  readonly atMs: number;
  /** The frames of an `Error` are put into words only when they are read. */
  readonly trace: Error | undefined;
}

/** One client's. */
export class CallSites {
  #spentUntilMs = -Infinity;

  note(atMs: number): CallSite {
    if (this.#spentUntilMs > atMs) return { atMs, trace: undefined };
    this.#spentUntilMs = Math.max(this.#spentUntilMs, atMs - BURST) + 1;
    return { atMs, trace: new Error() };
  }
}

/** Gives the error the stack of the call. Where none was taken, it names those who await the running function. */
export function blame(error: Error, site: CallSite | undefined): Error {
  const stack = String((site?.trace ?? new Error()).stack);
  const frames = stack.indexOf('\n');
  if (frames >= 0) error.stack = `${error.name}: ${error.message}${stack.slice(frames)}`;
  return error;
}
