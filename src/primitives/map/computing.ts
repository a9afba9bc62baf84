/**
 * `computeIfAbsent`: a lock for each absent key, whose holder runs the function.
 *
 * Safety: the holder looks again once it holds, and stores its value only if the key is still absent and its node in
 * the line still stands. So a value is stored before the next holder looks, or never.
 *
 * Waiters also watch the entry, and all leave the line as soon as it is there, whoever has put it.
 */
import { guarding, type Guard } from '../../client/guard.js';
import { deletion } from '../../client/tree.js';
import { waiting, type Wait } from '../../client/wait.js';
import { onAbort } from '../../core/cancellation.js';
import { HoldLostError, isRefusal } from '../../core/errors.js';
import type { Limits } from '../../core/limits.js';
import { noop } from '../../core/undo.js';
import { WAITER } from '../../format/contender-name.js';
import { computingPath, type StoredEntry } from '../../format/map.js';
import { toNodeName } from '../../format/node-name.js';
import { lockRule } from '../../format/rules.js';
import { follow } from '../../observables/follow.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { discard } from '../../synchronizer/hold/grant.js';
import { FencedHold } from '../../synchronizer/hold/hold.js';
import { LineGrant } from '../../synchronizer/line/line-grant.js';
import { Line } from '../../synchronizer/line/line.js';
import { behindPredecessor } from '../../synchronizer/line/sleeps.js';
import { timeoutsIn } from '../../synchronizer/line/timeouts.js';
import { paced } from './backlog.js';
import { EntryNode, type MapLife } from './entry-node.js';
import { mapIsFull, type Keys } from './keys.js';
import { unlessAwaitedBy } from './nesting.js';

/** Why a waiter leaves the line with a value. */
class Present {
  readonly entry: StoredEntry;

  constructor(entry: StoredEntry) {
    this.entry = entry;
  }
}

export interface Computation<V> {
  readonly key: string;
  run(signal: AbortSignal): V | PromiseLike<V>;
  /** Throws for a value that cannot be stored. */
  store(value: V): StoredEntry;
  /** Those of the caller's `ifHeld`. */
  readonly guards: readonly Guard[];
  /** The caller's own reasons for `run` to stop. */
  readonly signals: readonly AbortSignal[];
}

export async function computeOnce<V>(
  keys: Keys,
  computation: Computation<V>,
  limits: Limits,
): Promise<StoredEntry> {
  const { site } = keys;
  const { key } = computation;
  let line: Line | undefined;
  const entryOrTurn = async (wait: Wait): Promise<StoredEntry | LineGrant> => {
    const present = await keys.glance(key, wait, computation.guards[0]);
    if (present) return present;
    const map = await keys.cell.attach(wait);
    const own = (line = lineOf(map, key));
    const turn = (): Promise<StoredEntry | LineGrant> =>
      paced(site.runtime, own.path, wait, () =>
        awaitTurn(map, new EntryNode(map, toNodeName(key)), own, wait),
      );
    const outer = Scope.current()?.around(own.path)[0];
    return outer ? unlessAwaitedBy(outer, site, wait, turn) : turn();
  };
  const found = await waiting(site, limits, entryOrTurn, async (wait, isThrown) =>
    line ? timeoutsIn(line, 'exclusive')(wait, isThrown) : wait.reason,
  );
  return found instanceof LineGrant ? compute(keys, computation, line!, found) : found;
}

async function compute<V>(
  keys: Keys,
  computation: Computation<V>,
  line: Line,
  grant: LineGrant,
): Promise<StoredEntry> {
  const { site } = keys;
  const { key, guards, signals } = computation;
  const hold = new FencedHold(grant);
  const listening = signals.map((signal) => onAbort(signal, () => FencedHold.abort(hold, signal.reason)));
  let value: V;
  let stored: StoredEntry | undefined;
  const run = async (): Promise<V> => {
    // The caller's own hold may have ended during the wait.
    for (const guard of guards) guard.checks();
    return (value = await computation.run(hold.signal));
  };
  // Storing is a part of releasing, so a `HoldLostError` from it says that the function has finished, and with what.
  const release = async (hasSucceeded: boolean): Promise<void> => {
    for (const stopListening of listening) stopListening();
    try {
      if (!hasSucceeded) return;
      const own = computation.store(value);
      const { after } = await guarding(site, hold, (guard) =>
        keys.update(key, (before) => before ?? own, [guard, ...guards]),
      );
      stored = after;
    } catch (error) {
      // The guard's error would speak of an `ifHeld` that the caller never gave.
      throw error instanceof HoldLostError && grant.lost.cancelled ? grant.lost.reason : error;
    } finally {
      // Once the value is stored, a loss no longer matters.
      await hold.release().catch(noop);
      tidy(line);
    }
  };
  await runHeld(site.runtime, run, () =>
    Promise.resolve({ hold, grant, scope: new Scope(grant, line.path), reenters: true, release }),
  );
  return stored!;
}

function lineOf({ site, folder }: MapLife, key: string): Line {
  const policy = { family: WAITER.family, rule: lockRule, sleep: behindPredecessor };
  return new Line<unknown>(site, policy, {
    fair: false,
    path: computingPath(folder, toNodeName(key)),
    within: folder,
  });
}

/** Gives the entry as soon as there is one, or else the lock, with the key seen to be absent under it. */
async function awaitTurn(
  map: MapLife,
  node: EntryNode,
  line: Line,
  wait: Wait,
): Promise<StoredEntry | LineGrant> {
  const { runtime } = map.site;
  const watching = follow(
    runtime,
    `entry ${node.key}`,
    (reader) => node.get(reader),
    (entry) => entry,
  ).subscribe({
    next: (entry) => entry && wait.leave(new Present(entry)),
    error: (error: unknown) => wait.leave(error),
  });
  let grant: LineGrant | undefined;
  try {
    for (;;) {
      grant = await line.acquire(WAITER, wait);
      const { entry, isFull } = (await wait.read(wait.inSession((session) => node.confirm(session)))).state;
      if (entry) throw new Present(entry);
      // Or each caller in turn would do the work, and none could record it.
      if (isFull) throw mapIsFull(map.site);
      if (grant.isValid()) return grant;
      await discard(grant);
    }
  } catch (error) {
    if (grant) await runtime.whileReachable(discard(grant));
    tidy(line);
    if (error instanceof Present) return error.entry;
    throw isRefusal(error, 'NO_NODE') ? map.destroyed() : error;
  } finally {
    watching.unsubscribe();
  }
}

/** Removes the line if it is empty. The server would too, but only so many a minute. */
function tidy({ site, path }: Line): void {
  const { session } = site.runtime;
  void session.share(`tidy ${path}`, () => session.send(deletion(path)));
}
