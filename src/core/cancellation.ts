import { noop, type Undo } from './undo.js';

/**
 * Something that happens once, with a reason: the library's inner `AbortSignal`.
 * It is far cheaper than one, and any number may listen without a warning.
 */
export class Cancellation {
  #cancelled = false;
  #reason: unknown;
  /** Most have one or two listeners, and a set would be a large part of a waiting call. */
  #first: ((reason: unknown) => void) | undefined;
  #second: ((reason: unknown) => void) | undefined;
  #others: Set<(reason: unknown) => void> | undefined;

  static already(): Cancellation {
    const cancellation = new Cancellation();
    cancellation.cancel();
    return cancellation;
  }

  get cancelled(): boolean {
    return this.#cancelled;
  }

  get reason(): unknown {
    return this.#reason;
  }

  cancel(reason?: unknown): void {
    if (this.#cancelled) return;
    this.#cancelled = true;
    this.#reason = reason;
    this.#first?.(reason);
    this.#second?.(reason);
    for (const listener of this.#others ?? []) listener(reason);
    this.#first = this.#second = this.#others = undefined;
  }

  /** Calls back at once if it has happened already. */
  onCancel(listener: (reason: unknown) => void): Undo {
    if (this.#cancelled) {
      listener(this.#reason);
      return noop;
    }
    if (this.#second || this.#others) (this.#others ??= new Set()).add(listener);
    else if (this.#first) this.#second = listener;
    else this.#first = listener;
    return () => {
      if (this.#first === listener) this.#first = undefined;
      else if (this.#second === listener) this.#second = undefined;
      else this.#others?.delete(listener);
    };
  }

  throwIfCancelled(): void {
    if (this.#cancelled) throw this.#reason;
  }

  /** Settles as `work` does, or rejects with the reason if that comes first. The work carries on. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      whenSettled(work, this.onCancel(reject), resolve, reject);
    });
  }

  /** Like `race`, but cancellation resolves it. */
  bound(work: Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const undo = this.onCancel(() => resolve());
      whenSettled(work, undo, resolve, reject);
    });
  }
}

/** Passes the outcome on, and cleans up. It makes one promise, where `finally` makes three. */
export function whenSettled<T>(
  work: Promise<T>,
  undo: Undo,
  resolve: (value: T) => void,
  reject: (error: unknown) => void,
): void {
  void work.then(
    (value) => (undo(), resolve(value)),
    (error: unknown) => (undo(), reject(error)),
  );
}

const followers = new WeakMap<
  AbortSignal,
  { readonly listeners: Set<() => void>; readonly fire: () => void }
>();

/** Listens to a signal. All share one real listener, since Node warns at the eleventh. */
export function onAbort(signal: AbortSignal, listener: () => void): Undo {
  if (signal.aborted) {
    listener();
    return noop;
  }
  let shared = followers.get(signal);
  if (!shared) {
    const listeners = new Set<() => void>();
    shared = { listeners, fire: () => listeners.forEach((each) => each()) };
    followers.set(signal, shared);
  }
  const { listeners, fire } = shared;
  if (listeners.size === 0) signal.addEventListener('abort', fire);
  listeners.add(listener);
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) signal.removeEventListener('abort', fire);
  };
}
