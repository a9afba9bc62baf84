import { distinctUntilKeyChanged, map, type Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { waiting } from '../../client/wait.js';
import { checkOptions, wanted } from '../../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../../core/codec.js';
import { CancellationError } from '../../core/errors.js';
import { FOREVER, javaLimits, type AbortOptions } from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { FUTURE, type StoredFuture } from '../../format/future.js';
import {
  CANCELLED,
  completedWith,
  errorFrom,
  failedWith,
  resultOf,
  type Outcome,
} from '../../format/outcome.js';
import { Cell } from '../../synchronizer/cell/cell.js';

/** A future at one moment. */
export type FutureState<T> =
  | {
      /** It is not done yet, or it was cancelled. */
      readonly status: 'pending' | 'cancelled';
    }
  | {
      /** It has a value. */
      readonly status: 'completed';
      /** What `get()` gives. */
      readonly value: T;
    }
  | {
      /** It was completed exceptionally. */
      readonly status: 'failed';
      /** It has the `name` and `message` of the error that was given. */
      readonly error: Error;
    };

/** A result that one process sets, once, and any number await. It is not a thenable: chain on `get()`. */
export class CompletableFuture<T> {
  /** The state: now, and when it is done. */
  readonly state$: Observable<FutureState<T>>;
  readonly #cell: Cell<StoredFuture>;
  readonly #codec: ValueCodec<T>;

  /** Does no I/O. The first use creates the future, or attaches to the one that is there. */
  constructor(client: Client, path: string, options?: CodecOptions<T>) {
    const site = siteOf(client, path, this);
    this.#codec = new ValueCodec(checkOptions(options, 'codec').codec);
    this.#cell = new Cell<StoredFuture>(site, FUTURE, { initial: { status: 'pending', lingers: true } });
    this.state$ = this.#cell.states().pipe(
      distinctUntilKeyChanged('status'),
      map((state): FutureState<T> => {
        if (state.status === 'completed') return { status: 'completed', value: this.#resultOf(state) };
        return state.status === 'failed'
          ? { status: 'failed', error: errorFrom(state.error) }
          : { status: state.status };
      }),
    );
  }

  /** Sets the value, which may be `undefined`, unless the future is done. Gives whether this call did, even if a reply is lost. */
  async complete(value: T): Promise<boolean> {
    return this.#settle(completedWith(value, this.#codec, this.#cell.site.path));
  }

  /** Like `complete`, but `get` will reject. Only the error's `name` and `message` travel. A `CancellationError` cancels. */
  async completeExceptionally(error: unknown): Promise<boolean> {
    if (error === undefined || error === null) throw new TypeError(wanted('error', 'an Error', error));
    return this.#settle(error instanceof CancellationError ? CANCELLED : failedWith(error));
  }

  /** Like `complete`, but `get` will reject with `CancellationError`. It stops no work. */
  cancel(): Promise<boolean> {
    return this.#settle(CANCELLED);
  }

  /** Waits until the future is done, and gives its value, or rejects with `ExecutionError` or `CancellationError`. */
  get(options?: AbortOptions): Promise<T>;
  /** The same, but rejects with `TimeoutError` when the time runs out. */
  get(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<T>;
  async get(...args: unknown[]): Promise<T> {
    const done = await waiting(this.#cell.site, javaLimits(args, FOREVER), (wait) =>
      this.#cell.until(({ status }) => status !== 'pending', wait),
    );
    return this.#resultOf(done as Outcome);
  }

  /** Like `get` if the future is done, and otherwise gives `fallback`. */
  async getNow<F = T>(fallback: F): Promise<T | F> {
    const state = await this.#cell.get();
    return state.status === 'pending' ? fallback : this.#resultOf(state);
  }

  /** Whether it has a value, has failed or was cancelled. */
  async isDone(): Promise<boolean> {
    return (await this.#cell.get()).status !== 'pending';
  }

  /** Whether it was cancelled. */
  async isCancelled(): Promise<boolean> {
    return (await this.#cell.get()).status === 'cancelled';
  }

  /** Whether it has failed or was cancelled. */
  async isCompletedExceptionally(): Promise<boolean> {
    const { status } = await this.#cell.get();
    return status === 'failed' || status === 'cancelled';
  }

  /**
   * Removes the future from ZooKeeper. Objects that have used it get `DestroyedError`, and so do its waiters,
   * unless it was done.
   */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  #settle(outcome: Outcome): Promise<boolean> {
    return this.#cell.update((state) =>
      state.status === 'pending' ? { result: true, state: { ...state, ...outcome } } : { result: false },
    );
  }

  #resultOf(outcome: Outcome): T {
    return resultOf(outcome, this.#codec, this.#cell.site.path);
  }
}
