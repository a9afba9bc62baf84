import { nextTurn } from '../../core/platform.js';
import type { Message } from './messages.js';

/** One message on its way. */
export interface Transit {
  /** The `id` of the client's endpoint. */
  readonly endpoint: number;
  /** Counts that endpoint's links from 1. */
  readonly link: number;
  readonly direction: 'toServer' | 'toClient';
  readonly message: Message;
  /**
   * Lets the message arrive. It still waits for those ahead of it on the same link and in the same direction,
   * so any delay is safe. Does nothing once the link is cut. Must not be called from inside `carry`.
   */
  deliver(): void;
  /** Breaks the link, losing all that is on it in both directions. May be called at any time. */
  cut(): void;
}

/** Decides when each message arrives. A simulation supplies its own. */
export interface Network {
  /** Must lead to `transit.deliver()` or `transit.cut()`. */
  carry(transit: Transit): void;
}

/** Delivers on the next turn of the event loop: on microtasks, a busy client would starve every timer. */
export class PromptNetwork implements Network {
  #batch: Transit[] = [];

  carry(transit: Transit): void {
    if (this.#batch.push(transit) === 1) nextTurn(() => this.#flush());
  }

  #flush(): void {
    const batch = this.#batch;
    this.#batch = [];
    for (const transit of batch) transit.deliver();
  }
}
