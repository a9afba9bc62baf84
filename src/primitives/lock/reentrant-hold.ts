import type { Hold } from '../../core/hold.js';
import type { WaitOptions } from '../../core/limits.js';

/** A hold of a lock that can be re-entered: a `ReentrantLock`, or a side of a `ReentrantReadWriteLock`. */
export interface ReentrantHold extends Hold {
  /**
   * Runs `fn` as a `withLock` nested in this hold, from anywhere. It is for work that the holder waits for out
   * of the library's sight, such as a job in a queue: the holder itself is not kept from running beside `fn`.
   *
   * - Calls take turns with each other and with other nested scopes, except inside a read hold.
   * - While the holder waits on a condition, it queues for the lock like anyone else.
   * - Rejects with `IllegalMonitorStateError` if this hold ends before `fn` starts. Once started, `fn` keeps the
   *   lock until it settles.
   */
  run<T>(fn: (hold: this) => T | PromiseLike<T>, options?: WaitOptions): Promise<T>;
}
