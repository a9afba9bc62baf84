/** Running a user's function: under a hold, with all that may become of that, or just so that a drain waits for it. */
import { GRACE_MS } from '../../client/drain.js';
import type { Runtime } from '../../client/runtime.js';
import { checkFunction } from '../../core/arguments.js';
import type { Cancellation } from '../../core/cancellation.js';
import { HoldLostError, lostWith } from '../../core/errors.js';
import { noop } from '../../core/undo.js';
import { Scope } from './context.js';

/** What a function runs under. */
export interface Holding<A> {
  /** What the function is given. */
  readonly hold: A;
  /** Ownerless permits have no grant, since nothing can take them away. */
  readonly grant?: { readonly lost: Cancellation; readonly revoked?: Cancellation } | undefined;
  /** The scope to run in, if the hold has one. */
  readonly scope?: Scope;
  /** Whether that scope shows in the traces of calls that the function awaits, as it must if they are to re-enter. */
  readonly reenters?: true;
  /** Rejects with `HoldLostError` if the hold was lost. */
  release(hasSucceeded: boolean): Promise<void>;
}

const NO_LOCK = 'body';

/**
 * Takes a hold, runs `fn` under it, and releases it when `fn` settles. If the hold is revoked, `fn` has a moment to
 * settle, and is then left behind.
 *
 * An error of `fn`'s own wins over a loss, but not over a revocation. A `HoldLostError` says how far `fn` got.
 */
export async function runHeld<A, T>(
  runtime: Runtime,
  fn: (hold: A) => T | PromiseLike<T>,
  take: () => Promise<Holding<A>>,
): Promise<T> {
  checkFunction('fn', fn);
  const { drain, platform } = runtime;
  drain.enter();
  try {
    const holding = await take();
    const { hold, grant, scope = new Scope(holding, NO_LOCK) } = holding;
    // Another function may have stalled the process since the grant. Asking notices a lapse whose timer has yet to fire.
    runtime.session.lease.isRunning();
    if (grant?.lost.cancelled) {
      scope.end();
      await holding.release(false).catch(noop);
      throw lostWith(grant.lost.reason, { body: 'not-started' });
    }
    const body = (scope.body = drain.beginBody(scope.body, grant !== undefined));
    let stopListening = noop;
    let stopTimer = noop;
    let result: T | undefined;
    let failure: { readonly error: unknown } | undefined;
    try {
      // A trace leads through this, since `resolve` itself is the handler.
      result = await new Promise<T>((resolve, reject) => {
        (holding.reenters ? scope.run(fn, hold) : scope.runUnmarked(fn, hold)).then(resolve, reject);
        stopListening =
          grant?.revoked?.onCancel(
            () => (stopTimer = platform.after(GRACE_MS, () => reject(grant.lost.reason))),
          ) ?? noop;
      });
    } catch (error) {
      failure = { error };
    }
    stopListening();
    stopTimer();
    scope.end();
    drain.endBody(body, grant !== undefined);
    try {
      await holding.release(!failure);
    } catch (error) {
      if (!failure) throw lostWith(error, { body: 'finished', result });
    }
    if (failure) throw errorFor(failure.error, grant);
    return result as T;
  } finally {
    drain.leave();
  }
}

function errorFor(thrown: unknown, grant: Holding<unknown>['grant']): unknown {
  if (!grant?.lost.cancelled || thrown === grant.lost.reason) return thrown;
  // What a nested call says of its own function is not true of this one.
  const misleads = thrown instanceof HoldLostError && thrown.body !== 'running';
  return misleads || grant.revoked?.cancelled ? lostWith(grant.lost.reason, { cause: thrown }) : thrown;
}

/** Runs a function that holds nothing. A drain waits for it, and lets the calls that it makes wait too. */
export function runBody<T>(runtime: Runtime, fn: () => T | PromiseLike<T>): Promise<T> {
  const holding = { hold: undefined, release: () => Promise.resolve() };
  return runHeld(
    runtime,
    () => fn(),
    () => Promise.resolve(holding),
  );
}
