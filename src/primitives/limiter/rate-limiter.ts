import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, map, type Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { checkInteger, checkNumber, checkOptions, wanted } from '../../core/arguments.js';
import { MismatchError } from '../../core/errors.js';
import { javaLimits, ONCE, signalLimits, type AbortOptions, type Limits } from '../../core/limits.js';
import { TimeUnit } from '../../core/time-unit.js';
import { delayOf, LIMITER, RATES, type Bucket } from '../../format/limiter.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import { Reservation } from './reservation.js';

/** The options of a rate limiter. */
export interface RateLimiterOptions {
  /** How many permits may fall due at once after a quiet spell. Default: 1. */
  readonly burst?: number | undefined;
}

/** A rate limiter at one moment. */
export interface RateLimiterState {
  /** What `getRate()` gives. */
  readonly permitsPerSecond: number;
  /** How many permits may fall due at once. */
  readonly burst: number;
  /** When the first permit that nobody has reserved falls due, in milliseconds since the epoch on the ensemble's clock. */
  readonly nextTurnAt: number;
}

function checkRate(rate: unknown): number {
  const checked = checkNumber('permitsPerSecond', rate);
  if (checked >= RATES.least && checked <= RATES.most) return checked;
  throw new RangeError(wanted('permitsPerSecond', `from ${RATES.least} to ${RATES.most}`, rate));
}

/** Splits off the leading number of permits, which is 1 if left out. */
function splitPermits(args: readonly unknown[]): [permits: number, rest: readonly unknown[]] {
  const [first, second] = args;
  if (second instanceof TimeUnit || (typeof first === 'object' && first !== null)) return [1, args];
  return [first === undefined ? 1 : checkInteger('permits', first, 1), args.slice(1)];
}

function show(bucket: Bucket): RateLimiterState {
  const { rate: permitsPerSecond, burst, since } = bucket;
  return { permitsPerSecond, burst, nextTurnAt: since + Math.ceil(delayOf({ ...bucket, taken: 1 }, since)) };
}

/**
 * A limit, across processes, on how often something is done. In any `w` seconds at most
 * `permitsPerSecond * w + burst` permits fall due, by the ensemble's clock.
 */
export class RateLimiter {
  /** The state: now, and after each reservation or change of rate. It may skip states between. */
  readonly state$: Observable<RateLimiterState>;
  readonly #cell: Cell<Bucket>;
  /** Whether its own rate has been found to be the stored one or the first, or it has set the rate itself. */
  #agrees = false;

  /** Does no I/O. Acquiring is a `MismatchError` unless `burst` is the stored one, and the rate is the stored one or the first. */
  constructor(client: Client, path: string, permitsPerSecond: number, options?: RateLimiterOptions) {
    const site = siteOf(client, path, this);
    const rate = checkRate(permitsPerSecond);
    const { burst = 1 } = checkOptions(options, 'burst');
    this.#cell = new Cell<Bucket>(site, LIMITER, {
      initial: { rate, first: rate, burst: checkInteger('burst', burst, 1), owed: 0, since: 0, taken: 0 },
      check: ({ state }) => void (this.#agrees = state.rate === rate),
    });
    this.state$ = this.#cell
      .states()
      .pipe(map(show), distinctUntilChanged<RateLimiterState>(isDeepStrictEqual));
  }

  /** Waits for one permit. */
  acquire(options?: AbortOptions): Promise<number>;
  /**
   * Reserves the next permits, and sleeps until the last of them falls due. Gives the seconds that this took, or 0 if
   * the rate did not hold it up. A turn that is given up is not refunded.
   */
  acquire(permits?: number, options?: AbortOptions): Promise<number>;
  async acquire(...args: unknown[]): Promise<number> {
    const [permits, [options]] = splitPermits(args);
    return (await this.#take(permits, signalLimits(options as AbortOptions | undefined)))! / 1000;
  }

  /** Takes one permit if it is due now. */
  tryAcquire(options?: AbortOptions): Promise<boolean>;
  /** Takes this many permits if they are all due now, which more than `burst` never are. */
  tryAcquire(permits?: number, options?: AbortOptions): Promise<boolean>;
  /** Waits for one permit if it falls due in time. */
  tryAcquire(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  /** Waits for this many permits if they fall due in time. Otherwise it gives false at once, and reserves nothing. */
  tryAcquire(permits: number, timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async tryAcquire(...args: unknown[]): Promise<boolean> {
    const [permits, rest] = splitPermits(args);
    return (await this.#take(permits, javaLimits(rest, ONCE))) !== undefined;
  }

  /** The permits a second. */
  async getRate(): Promise<number> {
    return (await this.#cell.get()).rate;
  }

  /** Changes the rate for everyone. The turns that are reserved stay where they are, and the new rate follows them. */
  async setRate(permitsPerSecond: number): Promise<void> {
    const nextRate = checkRate(permitsPerSecond);
    await this.#cell.update((state) => ({
      result: undefined,
      state: (state.nextRate ?? state.rate) === nextRate ? state : { ...state, nextRate },
    }));
    this.#agrees = true;
  }

  /** Removes the limiter from ZooKeeper. Objects that have used it get `DestroyedError`, and so do callers with over a second to sleep. */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  #take(permits: number, limits: Limits): Promise<number | undefined> {
    return new Reservation(this.#cell, permits, limits, (stored) => this.#check(stored)).take();
  }

  /** With other settings, an object would silently get more or fewer permits than it asks for. */
  #check(stored: Bucket): void {
    const { site, initial } = this.#cell;
    const { rate, burst } = initial;
    if (stored.burst !== burst) {
      const message = `the limiter has a burst of ${stored.burst}, not ${burst}; destroy it to change that`;
      throw new MismatchError(message, site);
    }
    this.#agrees ||= rate === stored.rate || rate === stored.first;
    if (this.#agrees) return;
    const message = `the limiter has a rate of ${stored.rate}, not ${rate}; call setRate(${rate}) to change that for everyone`;
    throw new MismatchError(message, site);
  }
}
