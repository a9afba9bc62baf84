/** Several locks, taken in one order that every release keeps. */
import { callSiteOf } from '../../client/wait.js';
import { checkFunction, wanted } from '../../core/arguments.js';
import { Cancellation, onAbort } from '../../core/cancellation.js';
import { quote } from '../../core/describe.js';
import { lostWith, type HoldLostError } from '../../core/errors.js';
import type { ExclusiveHold, Hold } from '../../core/hold.js';
import { holdLimits, type HoldOptions, type Limits } from '../../core/limits.js';
import { noop, type Undo } from '../../core/undo.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { aborter, GrantHold, revokeAfter } from '../../synchronizer/hold/hold.js';
import { areCallsHeard, traceCall } from '../../trace/calls.js';
import type { Lock } from './lock.js';
import { lockables, type Lockable, type LockHolding } from './lock-line.js';
import type { Mutex } from './mutex.js';
import type { ReentrantHold } from './reentrant-hold.js';

/** The holds that `withLocks` gives for a list of locks, in the order of that list. */
export type HoldsOf<Locks extends readonly (Lock | Mutex)[]> = {
  -readonly [I in keyof Locks]: Locks[I] extends infer L
    ? L extends Lock<infer H>
      ? H & ReentrantHold
      : ExclusiveHold
    : never;
};

/**
 * Runs `fn` with all of these locks held, and releases them when it settles. They must be of one client.
 *
 * - Order: they are taken in the order of their paths, so callers who list them differently cannot deadlock.
 *   A lock that the caller holds already is re-entered, and that is outside this promise.
 * - `timeout` bounds the whole wait, and `maxHold` counts from the last grant. After a timeout, an abort or an
 *   error nothing stays held.
 * - The `signal` given to `fn` aborts when any of them is lost. If that happens while a later one is awaited,
 *   `fn` does not run, and this rejects with `HoldLostError`.
 */
export function withLocks<const Locks extends readonly (Lock | Mutex)[], T>(
  locks: Locks,
  fn: (holds: HoldsOf<Locks>, signal: AbortSignal) => T | PromiseLike<T>,
  options?: HoldOptions,
): Promise<T> {
  return areCallsHeard() ? traced(locks, fn, options) : withAll(locks, fn, options);
}

function traced<const Locks extends readonly (Lock | Mutex)[], T>(
  locks: Locks,
  fn: (holds: HoldsOf<Locks>, signal: AbortSignal) => T | PromiseLike<T>,
  options: HoldOptions | undefined,
): Promise<T> {
  const run = (): Promise<T> => withAll(locks, fn, options);
  const sites = Array.isArray(locks) ? locks.flatMap((lock) => lockables.get(lock)?.line.site ?? []) : [];
  const subject = { kind: 'Locks', path: sites.map(({ path }) => path).join(', ') };
  return sites[0] ? traceCall(sites[0].runtime, subject, 'withLocks', [fn, options], run) : run();
}

async function withAll<const Locks extends readonly (Lock | Mutex)[], T>(
  locks: Locks,
  fn: (holds: HoldsOf<Locks>, signal: AbortSignal) => T | PromiseLike<T>,
  options: HoldOptions | undefined,
): Promise<T> {
  if (!Array.isArray(locks)) throw new TypeError(wanted('locks', 'an array of locks', locks));
  const listed = Array.from(locks, lockableOf);
  checkFunction('fn', fn);
  const limits = holdLimits(options);
  limits.signal?.throwIfAborted();
  const lost = new AbortController();
  const run = (holds: Hold[]): T | PromiseLike<T> => fn(holds as HoldsOf<Locks>, lost.signal);
  if (listed.length === 0) return await run([]);
  const ordered = inOrder(listed);
  const { runtime } = ordered[0]!.line.site;
  const { maxHoldMs, ...waitLimits } = limits;
  const start = callSiteOf(runtime, limits);
  const taken = new Taken(aborter(lost), { ...waitLimits, start });

  // Each is taken in the scope of the one before, as nested calls of `withLock` would be.
  const takeFrom = async (index: number): Promise<T> => {
    const lock = ordered[index];
    if (lock) return await (await taken.add(lock)).scope.run(takeFrom, index + 1);
    return await runHeld(runtime, run, async () => {
      taken.limitTo(maxHoldMs, ordered[0]!);
      return { hold: listed.map((each) => taken.holdOf(each)), grant: taken, release: () => taken.release() };
    });
  };
  return await takeFrom(0);
}

function lockableOf(lock: unknown, index: number): Lockable {
  const lockable = lockables.get(lock as object);
  if (lockable) return lockable;
  const what = 'a Mutex, a ReentrantLock, or the readLock() or writeLock() of a ReentrantReadWriteLock';
  throw new TypeError(wanted(`locks[${index}]`, what, lock));
}

/** One for each path, by UTF-16 code unit. Releases that ordered them differently would deadlock. */
function inOrder(listed: readonly Lockable[]): Lockable[] {
  const byPath = new Map<string, Lockable>();
  for (const lock of listed) {
    const { runtime, path } = lock.line.site;
    if (runtime !== listed[0]!.line.site.runtime)
      throw new TypeError(`the locks must be of one client, but that of ${quote(path)} is of another`);
    const first = byPath.get(path) ?? lock;
    if (first.kind !== lock.kind)
      throw new TypeError(`${quote(path)} is listed both as a ${first.kind} and as a ${lock.kind}`);
    byPath.set(path, first);
  }
  return [...byPath.keys()].sort().map((path) => byPath.get(path)!);
}

/** The locks that one call has so far, as one grant. */
class Taken {
  readonly lost = new Cancellation();
  readonly revoked = new Cancellation();
  readonly #byPath = new Map<string, LockHolding>();
  readonly #limits: Limits;
  readonly #undos: Undo[] = [];

  /** `onLost` is called with the first loss. */
  constructor(onLost: (error: unknown) => void, limits: Limits) {
    const giveUp = new AbortController();
    const { signal } = limits;
    if (signal) this.#undos.push(onAbort(signal, () => giveUp.abort(signal.reason)));
    this.#limits = { ...limits, signal: giveUp.signal };
    this.lost.onCancel((error) => {
      giveUp.abort(lostWith(error, { body: 'not-started' }));
      onLost(error);
    });
    // They will all be released under a function that hangs, so each must say so first.
    this.revoked.onCancel((error) => this.#byPath.forEach(({ hold }) => GrantHold.abort(hold, error)));
  }

  /** If it fails, all the others are released. */
  async add(lock: Lockable): Promise<LockHolding> {
    try {
      const holding = await lock.take(this.#limits);
      const { lost, revoked } = holding.grant;
      this.#byPath.set(lock.line.path, holding);
      this.#undos.push(
        lost.onCancel((error) => this.lost.cancel(error)),
        revoked.onCancel((error) => this.revoked.cancel(error)),
      );
      return holding;
    } catch (error) {
      await lock.line.site.runtime.whileReachable(this.release().catch(noop));
      throw error;
    }
  }

  holdOf({ line }: Lockable): Hold {
    return this.#byPath.get(line.path)!.hold;
  }

  limitTo(maxHoldMs: number | undefined, { line }: Lockable): void {
    this.#undos.push(revokeAfter(this, line.site, maxHoldMs));
  }

  /** All are invalid by the time that the call's own signal aborts. */
  revoke(error: HoldLostError): void {
    for (const undo of this.#undos) undo();
    for (const { grant } of this.#byPath.values()) grant.revoke(error);
    this.lost.cancel(error);
    this.revoked.cancel(error);
  }

  /** They go together, in one round trip. */
  async release(): Promise<void> {
    const holdings = [...this.#byPath.values()].reverse();
    for (const { scope } of holdings) scope.end();
    const released = holdings.map((holding) => holding.release(true));
    for (const undo of this.#undos) undo();
    const failed = (await Promise.allSettled(released)).find((outcome) => outcome.status === 'rejected');
    if (failed) throw failed.reason;
  }
}
