import type { Cancellation } from './cancellation.js';

/** Where callers sleep until some local state may have changed. They check it again on waking. */
export class Gate {
  readonly #sleepers = new Set<() => void>();

  /** Resolves at the next `open()`. A sleeper that is cancelled rejects, and leaves nothing behind. */
  opened(cancellation?: Cancellation): Promise<void> {
    return new Promise((resolve, reject) => {
      const wake = (): void => {
        undo?.();
        resolve();
      };
      this.#sleepers.add(wake);
      const undo = cancellation?.onCancel((reason) => {
        this.#sleepers.delete(wake);
        reject(reason);
      });
    });
  }

  /** Wakes the sleepers, in the order they came. */
  open(): void {
    for (const wake of this.#sleepers) wake();
    this.#sleepers.clear();
  }
}
