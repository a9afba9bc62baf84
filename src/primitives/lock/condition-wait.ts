/**
 * `Condition.await`: wait to be awaited, join the condition's line, give up the lock, sleep, and regain the lock.
 *
 * - Nothing runs on without the lock. It is given up only when the outermost hold awaits this call, with no fork
 *   between them and no other scope running. From that step on, the owner's other calls queue as strangers.
 * - No signal is missed. The node is in the condition's line before the lock is released, and only a holder signals.
 * - The caller goes on only with the lock: either it is regained, or the owner's holds are lost for good.
 */
import { SessionEnded } from '../../client/replies.js';
import type { Runtime } from '../../client/runtime.js';
import { Wait } from '../../client/wait.js';
import { HoldLostError } from '../../core/errors.js';
import { noop, type Undo } from '../../core/undo.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { discard, throwIfLost } from '../../synchronizer/hold/grant.js';
import { Task } from '../../synchronizer/hold/task.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import { Caller, type Behind } from './caller.js';
import type { ConditionLine } from './condition-line.js';
import { NestedWait } from './nested-wait.js';
import { ENDED_IN_WAIT, type Owner } from './owner.js';
import { NOT_HELD, type Owners } from './owners.js';

const IN_USE = 'cannot give up the lock while another branch of this owner is using it';
const FORKED =
  'cannot give up the lock under a Promise.all, whose other branches would run on without it; await the condition by itself';

/** Gives whether it was signalled before the caller left `wait`. Either way the caller has the lock again. */
export async function awaitCondition(owners: Owners, condition: ConditionLine, wait: Wait): Promise<boolean> {
  const owner = owners.writer();
  if (!(await beginOnceAwaited(owners, owner, wait))) return false;
  let node: Entry | undefined;
  let unname = noop;
  try {
    node = await join(condition, owner, wait);
    if (node) unname = condition.name(node, Task.of(Scope.current()));
    // A scope that has stopped awaiting this call may end at any time.
    if (!owner.isWaiting) return false;
    const anonymous = owner.holds.filter((hold) => hold.home.anonymous.delete(hold));
    try {
      const { signalled, grant } = await sleepAndRegain(owners, condition, owner, node, wait);
      if (owner.resume(grant)) return signalled;
      // Not `wait.acquire`: a caller who has left needs the grant all the same. Only the end of its holds undoes it.
      void discard(grant);
      owner.revoked.throwIfCancelled();
      return false;
    } catch (cause) {
      const { path } = owners.line;
      owner.lost.cancel(
        cause instanceof HoldLostError
          ? cause
          : new HoldLostError('the lock could not be regained', { path, cause }),
      );
      throw cause;
    } finally {
      for (const hold of anonymous) if (owner.holds.includes(hold)) hold.home.anonymous.add(hold);
    }
  } finally {
    unname();
    void node?.discard();
    owner.endWait();
  }
}

/** Gives false if the caller left first. */
async function beginOnceAwaited(owners: Owners, owner: Owner, wait: Wait): Promise<boolean> {
  const caller = new Caller(owners.key);
  const nested = new NestedWait(owners.line.site, wait, caller);
  try {
    for (let behind; (behind = obstacle(owners, owner, caller)); caller.look()) {
      if (wait.hasLeft && nested.hasLookedEarly) return false;
      await nested.pause(behind);
    }
  } finally {
    nested.finish();
  }
  owner.beginWait(wait);
  return true;
}

/** The hold that has yet to await the call, if there is one. Throws if the lock must not be given up at all. */
function obstacle(owners: Owners, owner: Owner, caller: Caller): Behind | undefined {
  const [outermost] = owner.holds;
  if (!outermost || !owner.grantOf('exclusive')) throw owners.misuse(ENDED_IN_WAIT);
  throwIfLost(owner);
  if (owner.grantOf('shared'))
    throw owners.misuse('waiting on a condition with a read hold would keep signallers out');
  if (owner.is !== 'writing') throw owners.misuse(IN_USE);
  if (outermost.origin.is === 'anonymous' && !caller.isInScopeOf(owner)) {
    if (owner.holds.some(({ isScoped }) => isScoped)) throw owners.misuse(IN_USE);
    return undefined;
  }
  const verdict = caller.judgeIn(owner);
  if ('hold' in verdict) {
    if (verdict.is === 'out of sight') return verdict;
    throw owners.misuse(verdict.isEnclosed ? IN_USE : NOT_HELD);
  }
  const seen = owner.holds.find((hold) => caller.forksSince(hold))!;
  if (caller.forksSince(seen)!.length > 0) throw owners.misuse(FORKED);
  // `hold.run` is the user's word that the holder waits.
  if (seen === outermost || seen.origin.is === 'run') return undefined;
  return { is: 'out of sight', owner, hold: outermost, isEnclosed: true };
}

/** Gives no node if the caller leaves first. The lock is still given up once, as in Java. */
async function join(condition: ConditionLine, owner: Owner, wait: Wait): Promise<Entry | undefined> {
  if (wait.park((stop) => stop.cancelled)) return undefined;
  try {
    return await wait.acquire(condition.join(owner.entry.session), (node) => node.discard(), owner.lost);
  } catch (error) {
    if (wait.hasLeft && error === wait.reason) return undefined;
    if (error instanceof SessionEnded) throwIfLost(owner);
    throw error;
  }
}

async function sleepAndRegain(
  owners: Owners,
  condition: ConditionLine,
  owner: Owner,
  node: Entry | undefined,
  wait: Wait,
): Promise<{ signalled: boolean; grant: LineGrant }> {
  const { site } = owners.line;
  // Regaining the lock takes as long as it takes, unless the caller has given up and the ensemble is gone.
  const regain = new Wait(site, { timeoutMs: Infinity, label: owner.label });
  const stopHeeding = owner.revoked.onCancel((error) => regain.leave(error));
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
    await owner.suspend(wait);
    const signalled =
      node !== undefined && (await regain.read(wait.park((stop) => condition.untilSignalled(node, stop))));
    const rejoining = signalled ? { entryId: node.id, onQueued: () => void node.discard() } : undefined;
    return { signalled, grant: await owners.takeGrant('exclusive', regain, false, rejoining) };
  } finally {
    stopListening();
    stopWatching();
    stopHeeding();
    regain.finish();
  }
}

function onLapse({ session }: Runtime, callback: () => void): Undo {
  session.lease.isValid();
  return session.lease.term.onCancel(callback);
}
