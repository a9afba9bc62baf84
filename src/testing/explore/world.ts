import type { Client } from '../../client/client.js';
import type { ConnectOptions } from '../../client/options.js';

/** What a scenario is given: one run's ensemble, time and chance. */
export interface World {
  /**
   * Gives a client in a simulated process of its own, which is closed when the run ends. It is named `client-1`,
   * `client-2` and so on, and keeps trying to connect, unless the options say otherwise.
   */
  connect(this: void, options?: ConnectOptions): Promise<Client>;
  /**
   * Resolves after that much virtual time, and at least 1 ms. It lasts until its process is no longer paused, and
   * under a hold of a client that crashes it rejects with `ClosedError`.
   */
  sleep(this: void, ms: number): Promise<void>;
  /** The virtual milliseconds since the run began. */
  now(this: void): number;
  /** Like `Math.random`, but it follows the seed. */
  random(this: void): number;
  /** Adds a line to the trace. */
  log(this: void, text: string): void;
  /** Waits until the faults so far have passed, and runs `fn` with no new ones. For setting up, and for checking. */
  withoutFaults<T>(this: void, fn: () => T | PromiseLike<T>): Promise<T>;
}
