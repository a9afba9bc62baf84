/**
 * Takes back the jobs of workers that have gone. Every worker does this, on a watch that fires only when one comes or
 * goes. A worker's name is never used again, so one whose node is missing after it has claimed is gone for good.
 */
import { valueOrNull } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { deletion } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import { withWatcher } from '../../client/watcher.js';
import {
  closedMarkOf,
  runningFolder,
  workerIn,
  workerMarkedBy,
  workerPath,
  workersFolder,
  type Ledger,
} from '../../format/executor.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { revoke, settle, type Verdict } from './moves.js';
import type { Store } from './store.js';

const DIED: Verdict = {
  is: 'failed',
  error: { name: 'HoldLostError', message: 'the claim was lost: its worker died, stalled or was cut off' },
  how: 'death',
};

/** Runs until the wait's caller leaves, and calls back each time that it has caught up. */
export function reap(
  store: Store,
  incarnation: Incarnation<Ledger>,
  session: Session,
  wait: Wait,
  caughtUp: () => void,
): Promise<never> {
  const { folder } = incarnation;

  const takeBack = async (worker: string): Promise<void> => {
    const mark = workerPath(folder, closedMarkOf(worker));
    // In this order: a worker that is found gone has made its mark, and all its claims, before.
    const [isAlive, wasClosed, running] = await Promise.all([
      session.read('exists', workerPath(folder, worker)),
      session.read('exists', mark),
      session.read('getChildren', runningFolder(folder)),
    ]);
    if (isAlive) return;
    const claims = running?.children.filter((name) => workerIn(name) === worker).sort() ?? [];
    const end = (name: string): Promise<void> =>
      store.submit((tx) => {
        settle(tx, name, wasClosed ? { is: 'unused' } : DIED);
        if (tx.writes.length > 0) revoke(tx);
      }, wait);
    await Promise.all(claims.map(end));
    if (wasClosed) valueOrNull(await session.request(deletion(mark)), mark);
  };

  return withWatcher(session, async (watcher) => {
    for (;;) {
      const [listing, { state }] = await wait.read(
        Promise.all([watcher.read('getChildren', workersFolder(folder)), incarnation.read(session)]),
      );
      const names = new Set(listing?.children);
      const suspects = [
        ...Object.keys(state.running),
        ...[...names].flatMap((name) => workerMarkedBy(name) ?? []),
      ];
      await wait.read(
        Promise.all([...new Set(suspects)].filter((worker) => !names.has(worker)).map(takeBack)),
      );
      caughtUp();
      await wait.park((stop) => watcher.next(stop));
    }
  });
}
