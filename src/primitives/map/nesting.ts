/**
 * A `computeIfAbsent` that is made inside the function for the same key. If that function awaits it, neither can end.
 * But timers and listeners inherit the async context too, so only a trace can tell, and it may not tell at once.
 */
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import { warn } from '../../core/diagnostics.js';
import { IllegalStateError } from '../../core/errors.js';
import type { Scope } from '../../synchronizer/hold/context.js';
import { LONG_WAIT_MS } from '../../synchronizer/hold/object-holds.js';
import { linked, Trace } from '../../synchronizer/hold/trace.js';

const LONGEST_PAUSE_MS = 1000;

const AWAITED =
  'computeIfAbsent was called inside the function that computes the same key, and would wait for itself';
const OUT_OF_SIGHT =
  'computeIfAbsent has waited 5 s inside the function that computes the same key. If that function waits for this call, neither will end; if not, wrap the call in Task.run';

/** Runs `work`, whose caller leaves with an `IllegalStateError` as soon as `outer` is seen to await it. */
export async function unlessAwaitedBy<T>(
  outer: Scope,
  site: Site,
  wait: Wait,
  work: () => Promise<T>,
): Promise<T> {
  const { platform } = site.runtime;
  const settled = new Cancellation();
  const nag = (): unknown => outer.isRunning && warn('NESTED_COMPUTE', `${site.path}: ${OUT_OF_SIGHT}`);
  const stopTimer = platform.after(LONG_WAIT_MS, nag);
  const end = (): void => (stopTimer(), settled.cancel());
  const done = work();
  done.then(end, end);
  await linked();
  for (
    let pauseMs = 1;
    outer.isRunning && !settled.cancelled;
    pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)
  ) {
    if (new Trace(wait).has(outer)) wait.leave(new IllegalStateError(AWAITED, site));
    await platform.sleep(pauseMs, settled);
  }
  return done;
}
