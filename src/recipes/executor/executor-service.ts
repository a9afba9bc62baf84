import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { calling, waiting } from '../../client/wait.js';
import { checkFunction, checkInteger, checkName, checkOptions } from '../../core/arguments.js';
import { ValueCodec, type Codec } from '../../core/codec.js';
import { checkDuration } from '../../core/duration.js';
import { holdLimits, optionLimits, type WaitOptions } from '../../core/limits.js';
import { NO_DATA } from '../../core/znode.js';
import { keyOf, MAX_CAPACITY, MAX_RUNNING } from '../../format/executor.js';
import { errorFrom } from '../../format/outcome.js';
import type { Job } from './attempt.js';
import { findJob, JobFuture, type Future } from './future.js';
import { discard, retry } from './moves.js';
import { countJobs, readFailed, type ExecutorState } from './overview.js';
import { Room } from './room.js';
import { Store } from './store.js';
import type { Transaction } from './transaction.js';
import { work } from './worker.js';

/** The options of an executor. An object stores the first two, if it names them, when it first submits or works. */
export interface ExecutorOptions<In, Out> {
  /** How many jobs may be unfinished or failed, up to 1,000,000. Default: what is stored, at first 10,000. */
  readonly capacity?: number | undefined;
  /** How long a result or a cancellation stays readable, in milliseconds. Default: what is stored, at first an hour. */
  readonly keepResults?: number | undefined;
  /** Default: JSON. An encoded input may be up to 512 KiB. */
  readonly inputCodec?: Codec<In> | undefined;
  /** Default: JSON. An encoded result may be up to 512 KiB. `undefined` is stored without it. */
  readonly resultCodec?: Codec<Out> | undefined;
}

/** The last argument of `submit`. `timeout` and `signal` bound the wait for room, and not the job. */
export interface SubmitOptions extends WaitOptions {
  /** Up to 2,048 characters. While a job with this id is known, no other is stored. Default: a new uuid. */
  readonly id?: string | undefined;
  /** How long until the job is due, in milliseconds. Default: 0. */
  readonly delay?: number | undefined;
  /** How often it may be tried. Default: 3. */
  readonly attempts?: number | undefined;
  /** The pause after the first failed attempt, in milliseconds. It doubles with each, up to an hour. Default: 1,000. */
  readonly backoff?: number | undefined;
}

/** The last argument of `work`. */
export interface WorkOptions {
  /** How many jobs this call runs at once, up to 10,000. Default: 1. */
  readonly concurrency?: number | undefined;
  /** How long an attempt may last, in milliseconds. Then its signal aborts, and it has failed. */
  readonly maxHold?: number | undefined;
  /** Hears of each attempt that fails in this worker. */
  readonly onError?: ((error: unknown, job: Job) => unknown) | undefined;
  /** Stops the work: no more jobs start, and the running ones finish undisturbed. */
  readonly signal?: AbortSignal | undefined;
}

/** A job that has failed for good. */
export interface FailedJob<In> {
  /** For `retry` and `discard`. */
  readonly id: string;
  /** `undefined` if it cannot be decoded. */
  readonly input: In | undefined;
  /** It has the `name` and `message` of what ended the last attempt. */
  readonly error: Error;
  /** How many attempts were made. */
  readonly attempts: number;
}

const MAX_ID_LENGTH = 2048;

/**
 * Jobs for a fleet. Code cannot travel, so a job is a value, and workers bring the function.
 *
 * A job runs at least once, never in two valid claims at a time, and records one result. Times are by the
 * ensemble's clock.
 */
export class ExecutorService<In, Out = void> {
  /** How many jobs there are: now, and after changes, which may coalesce. */
  readonly state$: Observable<ExecutorState>;
  readonly #store: Store;
  readonly #room: Room;
  readonly #inputCodec: ValueCodec<In>;
  readonly #resultCodec: ValueCodec<Out>;

  /** Does no I/O. The first `submit` or `work` creates the executor, or attaches to the one that is there. */
  constructor(client: Client, path: string, options?: ExecutorOptions<In, Out>) {
    const site = siteOf(client, path, this);
    const { capacity, keepResults, inputCodec, resultCodec } = checkOptions(
      options,
      'capacity',
      'keepResults',
      'inputCodec',
      'resultCodec',
    );
    this.#store = new Store(site, {
      ...(capacity !== undefined && { capacity: checkInteger('capacity', capacity, 1, MAX_CAPACITY) }),
      ...(keepResults !== undefined && { keepMs: checkDuration('keepResults', keepResults) }),
    });
    this.#room = new Room(this.#store);
    this.#inputCodec = new ValueCodec(inputCodec);
    this.#resultCodec = new ValueCodec(resultCodec);
    this.state$ = this.#store.cell.stream('jobs', countJobs, { waiting: 0, running: 0, failed: 0 });
  }

  /**
   * Stores a job, and gives its future. It waits while the executor is at its capacity. An `id` that is still known,
   * even as failed or cancelled, gives that job's future at once, and the input is ignored.
   */
  async submit(input: In, options?: SubmitOptions): Promise<Future<Out>> {
    const { site } = this.#store;
    const given = checkOptions(options, 'id', 'delay', 'attempts', 'backoff', 'timeout', 'signal');
    const {
      id = site.runtime.platform.uuid(),
      delay = 0,
      attempts = 3,
      backoff = 1000,
      timeout,
      signal,
    } = given;
    const submission = {
      id,
      key: checkedKeyOf(id),
      isUnique: given.id === undefined,
      delayMs: checkDuration('delay', delay),
      attempts: checkInteger('attempts', attempts, 1),
      backoffMs: checkDuration('backoff', backoff),
      input: this.#inputCodec.encode(input),
    };
    const limits = { ...optionLimits({ timeout, signal }), inDrain: 'works unless it must wait' } as const;
    const serial = await waiting(site, limits, (wait) => this.#room.enter(submission, wait));
    return new JobFuture(this.#store, this.#resultCodec, id, serial, submission.key);
  }

  /** The future of the job with that id, or `undefined` if none is known. */
  async getFuture(id: string): Promise<Future<Out> | undefined> {
    const key = checkedKeyOf(id);
    const job = await this.#store.cell.query((incarnation, reader) => findJob(incarnation, reader, key));
    return job && new JobFuture(this.#store, this.#resultCodec, id, job.serial, key);
  }

  /**
   * Runs jobs as they fall due, through outages too. What `fn` gives is the job's result.
   *
   * It resolves once `signal` has aborted or the client is closing, and the running jobs have finished. It rejects
   * if the work cannot go on, as after `destroy()`, and never because of a job.
   */
  async work(fn: (input: In, job: Job) => Out | PromiseLike<Out>, options?: WorkOptions): Promise<void> {
    checkFunction('fn', fn);
    const {
      concurrency = 1,
      maxHold,
      onError,
      signal,
    } = checkOptions(options, 'concurrency', 'maxHold', 'onError', 'signal');
    if (onError !== undefined) checkFunction('onError', onError);
    return work(this.#store, {
      fn,
      inputCodec: this.#inputCodec,
      resultCodec: this.#resultCodec,
      concurrency: checkInteger('concurrency', concurrency, 1, MAX_RUNNING),
      maxHoldMs: holdLimits({ maxHold, signal }).maxHoldMs,
      onError,
      signal,
    });
  }

  /** The jobs that have failed for good, in the order in which they did. They count towards the capacity. */
  async getFailed(): Promise<FailedJob<In>[]> {
    const jobs = (await this.#store.cell.query(readFailed)) ?? [];
    return jobs.map(({ id, body, error, failures }) => ({
      id,
      input: this.#decodeIfAble(body ?? NO_DATA),
      error: errorFrom(error),
      attempts: failures,
    }));
  }

  /** Makes a failed job due again, with all its attempts, and gives whether there was one. Its futures wait again. */
  retry(id: string): Promise<boolean> {
    return this.#moveFailed(id, retry);
  }

  /** Removes a failed job, and gives whether there was one. Its id is free again. */
  discard(id: string): Promise<boolean> {
    return this.#moveFailed(id, discard);
  }

  /**
   * Removes the executor from ZooKeeper, with all its jobs and results. Running jobs lose their claims. Objects that
   * have used it, their futures and their `work` get `DestroyedError`.
   */
  destroy(): Promise<void> {
    return this.#store.cell.destroy();
  }

  async #moveFailed(id: string, move: (tx: Transaction, key: string) => boolean): Promise<boolean> {
    const key = checkedKeyOf(id);
    const store = this.#store;
    return calling(
      store.site,
      async (wait) => !!(await store.cell.find(wait)) && store.update((tx) => move(tx, key), wait),
    );
  }

  #decodeIfAble(data: Buffer): In | undefined {
    try {
      return this.#inputCodec.decode(data, this.#store.site.path);
    } catch {
      // That may be why it has failed, and must not hide it or the others.
      return undefined;
    }
  }
}

function checkedKeyOf(id: string): string {
  return keyOf(checkName('id', id, MAX_ID_LENGTH));
}
