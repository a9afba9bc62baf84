import { nextTurn } from '../../core/platform.js';

/** Delivers in order, on the next turn of the event loop: on microtasks, a busy client would starve every timer. */
export class Network {
  #batch: (() => void)[] = [];

  carry(deliver: () => void): void {
    if (this.#batch.push(deliver) === 1) nextTurn(() => this.#flush());
  }

  #flush(): void {
    const batch = this.#batch;
    this.#batch = [];
    for (const deliver of batch) deliver();
  }
}
