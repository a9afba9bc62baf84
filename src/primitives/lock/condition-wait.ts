/** The steps of `Condition.await`: join the condition's line, give up the lock, sleep, and regain the lock. */
import { SessionEnded } from '../../client/replies.js';
import type { Runtime } from '../../client/runtime.js';
import { Wait } from '../../client/wait.js';
import { HoldLostError } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import { noop, type Undo } from '../../core/undo.js';
import type { ConditionLine } from './condition-line.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import { discard } from '../../synchronizer/hold/grant.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import { Context } from '../../synchronizer/hold/context.js';
import type { Ownership } from './ownership.js';
import type { Possession } from './possession.js';

/** Gives whether it was signalled before `wait` was cancelled. Either way the caller has the lock again. */
export async function awaitCondition(
  ownership: Ownership,
  condition: ConditionLine,
  wait: Wait,
): Promise<boolean> {
  const { tenure, grant: possession } = ownership.exclusiveCount();
  if (tenure.possession('shared'))
    throw ownership.misuse('waiting on a condition with a read hold would keep signallers out');
  if (tenure.pending || Context.current().ownerOf(ownership.key)?.turn.taken) {
    throw ownership.misuse('cannot give up the lock while another branch of this owner is using it');
  }
  tenure.pending = true;
  tenure.endConditionWait = () =>
    wait.leave(ownership.misuse('the hold ended during a wait on its condition'));
  tenure.changed.open();
  try {
    const node = wait.park((stop) => stop.cancelled) ? undefined : await join(condition, possession);
    const anonymous = tenure.counts.exclusive.filter((count) => count.home.delete(count));
    try {
      const { signalled, grant } = await sleepAndRegain(ownership, condition, possession, node, wait);
      // A scope that did not await this call may have ended meanwhile.
      if (tenure.isEmpty) void discard(grant);
      else possession.resume(grant);
      return signalled && !tenure.isEmpty;
    } catch (cause) {
      const { path } = ownership.line;
      possession.lost.cancel(
        cause instanceof HoldLostError
          ? cause
          : new HoldLostError('the lock could not be regained', { path, cause }),
      );
      throw cause;
    } finally {
      void node?.discard();
      for (const count of anonymous) if (tenure.counts.exclusive.includes(count)) count.home.add(count);
    }
  } finally {
    tenure.pending = false;
    tenure.endConditionWait = undefined;
    tenure.onSettled?.();
  }
}

async function join(condition: ConditionLine, possession: Possession): Promise<Entry> {
  const joined = condition.join(possession.entry.session);
  try {
    return await possession.lost.race(joined);
  } catch (error) {
    void joined.then((node) => node.discard(), noop);
    if (error instanceof SessionEnded) possession.throwIfLost();
    throw error;
  }
}

async function sleepAndRegain(
  ownership: Ownership,
  condition: ConditionLine,
  possession: Possession,
  node: Entry | undefined,
  wait: Wait,
): Promise<{ signalled: boolean; grant: LineGrant }> {
  const { site } = ownership.line;
  // Regaining the lock takes as long as it takes, unless the caller has given up and the ensemble is gone.
  const regain = new Wait(site, FOREVER);
  let stopWatching = noop;
  const stopListening = wait.onLeave((cause) => {
    // Then `regain` is about to be cancelled too, with the better error.
    if (site.runtime.ended.cancelled) return;
    stopWatching = onLapse(site.runtime, () =>
      regain.leave(
        new HoldLostError('the lock could not be regained: the ensemble is unreachable', {
          path: site.path,
          cause,
        }),
      ),
    );
  });
  try {
    await possession.release();
    const signalled =
      node !== undefined && (await regain.read(wait.park((stop) => condition.untilSignalled(node, stop))));
    const rejoining = signalled ? { entryId: node.id, onQueued: () => void node.discard() } : undefined;
    return { signalled, grant: await ownership.takeGrant('exclusive', regain, rejoining) };
  } finally {
    stopListening();
    stopWatching();
    regain.finish();
  }
}

function onLapse({ session }: Runtime, callback: () => void): Undo {
  session.lease.isValid();
  return session.lease.term.onCancel(callback);
}
