import { showAs } from '../../client/site.js';
import { waiting, type Wait } from '../../client/wait.js';
import { withWatcher, type Watcher } from '../../client/watcher.js';
import { checkBoolean } from '../../core/arguments.js';
import type { ValueCodec } from '../../core/codec.js';
import { quote } from '../../core/describe.js';
import { DestroyedError } from '../../core/errors.js';
import { FOREVER, javaLimits, type AbortOptions } from '../../core/limits.js';
import type { Reader } from '../../core/reader.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { jobPath, type Ledger } from '../../format/executor.js';
import { decodeJob, type StoredJob } from '../../format/job.js';
import { resultOf } from '../../format/outcome.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { cancel } from './moves.js';
import type { Store } from './store.js';

/** A job's result, which any process may await. It is not a thenable: chain on `get()`. */
export interface Future<T> {
  /** The job's id, for `getFuture`. */
  readonly id: string;
  /**
   * Waits until the job is done, and gives its result. Rejects with `ExecutionError` if it has failed for good,
   * `CancellationError` if it was cancelled, and `DestroyedError` once it has been removed.
   */
  get(options?: AbortOptions): Promise<T>;
  /** The same, but rejects with `TimeoutError` when the time runs out. */
  get(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<T>;
  /** Whether it has a result, has failed for good, was cancelled, or has been removed. */
  isDone(): Promise<boolean>;
  /** Whether it was cancelled. Rejects with `DestroyedError` once it has been removed. */
  isCancelled(): Promise<boolean>;
  /**
   * Cancels the job unless it is done, and gives whether this call did. If it is running, its signal aborts and its
   * hold is lost. With `false` it runs on undisturbed. Either way its result is dropped, and it is not tried again.
   */
  cancel(mayInterruptIfRunning?: boolean): Promise<boolean>;
}

/** Gives `undefined` if there is no such job, and throws if the executor has been destroyed. */
export async function findJob(
  incarnation: Incarnation<Ledger>,
  reader: Reader,
  key: string,
  watcher?: Watcher,
): Promise<StoredJob | undefined> {
  const path = jobPath(incarnation.folder, key);
  const node = await (watcher ? watcher.readIfPresent('getData', path) : reader.read('getData', path));
  if (!node) await incarnation.read(reader);
  return node ? decodeJob(path, node.data) : undefined;
}

export class JobFuture<T> implements Future<T> {
  readonly id: string;
  readonly #store: Store;
  readonly #codec: ValueCodec<T>;
  readonly #serial: number;
  readonly #key: string;

  constructor(store: Store, codec: ValueCodec<T>, id: string, serial: number, key: string) {
    this.id = id;
    this.#store = store;
    this.#codec = codec;
    this.#serial = serial;
    this.#key = key;
    showAs(this, store.site, 'Future');
  }

  async get(...args: unknown[]): Promise<T> {
    const { site } = this.#store;
    const job = await waiting(site, javaLimits(args, FOREVER), (wait) => this.#untilDone(wait));
    if (job.status === 'failed') return resultOf(job, this.#codec, site.path);
    if (job.status === 'cancelled') return resultOf({ status: 'cancelled' }, this.#codec, site.path);
    return (job.body && this.#codec.decode(job.body, site.path)) as T;
  }

  async isDone(): Promise<boolean> {
    return (await this.#query())?.status !== 'pending';
  }

  async isCancelled(): Promise<boolean> {
    return this.#present(await this.#query()).status === 'cancelled';
  }

  async cancel(mayInterruptIfRunning: boolean = true): Promise<boolean> {
    checkBoolean('mayInterruptIfRunning', mayInterruptIfRunning);
    return this.#store.update((tx) => cancel(tx, this.#key, this.#serial, mayInterruptIfRunning));
  }

  async #untilDone(wait: Wait): Promise<StoredJob> {
    const incarnation = await this.#store.cell.attach(wait);
    return wait.read(
      wait.inSession((session) =>
        withWatcher(session, async (watcher) => {
          session.fence();
          // The first change is mostly the last, so the read after it leaves no watch to remove.
          for (let watches = true; ; watches = !watches) {
            const job = this.#present(await this.#read(incarnation, session, watches ? watcher : undefined));
            if (job.status !== 'pending') return job;
            if (watches) await wait.park((stop) => watcher.next(stop));
          }
        }),
      ),
    );
  }

  #query(): Promise<StoredJob | undefined> {
    return this.#store.cell.query((incarnation, reader) => this.#read(incarnation, reader));
  }

  async #read(
    incarnation: Incarnation<Ledger>,
    reader: Reader,
    watcher?: Watcher,
  ): Promise<StoredJob | undefined> {
    const job = await findJob(incarnation, reader, this.#key, watcher);
    return job?.serial === this.#serial ? job : undefined;
  }

  #present(job: StoredJob | undefined): StoredJob {
    if (job) return job;
    const message = `the job ${quote(this.id)} has been removed: its result expired, or it was discarded`;
    throw new DestroyedError(message, this.#store.site);
  }
}
