/**
 * How a worker with room waits for a job. Such workers stand in a line, and only the first two watch the state, so a
 * job wakes no herd. The second acts a moment later than the first, in case that one has died or is busy.
 *
 * The line only decides who looks. The state's compare-and-set alone decides who gets a job.
 */
import type { Session } from '../../client/session.js';
import type { Wait } from '../../client/wait.js';
import { withWatcher, type Watcher } from '../../client/watcher.js';
import { waitingLinePath } from '../../format/cell.js';
import { WAITER } from '../../format/contender-name.js';
import { claimableAt, type Ledger } from '../../format/executor.js';
import { positionOf } from '../../format/line.js';
import type { JustRead } from '../../synchronizer/cell/combiner.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { discard } from '../../synchronizer/hold/grant.js';
import { Line } from '../../synchronizer/line/line.js';
import type { Policy } from '../../synchronizer/line/policy.js';
import { napOf, readClock } from '../ensemble-time.js';

const WATCHERS = 2;
const SECOND_WAITS_MS = 100;

const FIRST_TWO: Policy = {
  family: WAITER.family,
  onlyOrders: true,
  rule: (line) => Math.min(line.length, WATCHERS),
  async sleep(sleeper, { contenders }) {
    const place = positionOf(contenders, sleeper.entry.name);
    const ahead = contenders.slice(place - WATCHERS, place);
    if ((await Promise.all(ahead.map(({ name }) => sleeper.watch(name)))).every(Boolean))
      await sleeper.next();
    return sleeper.look();
  },
};

/** Runs `act` whenever a job is due or a result has expired, until the wait's caller leaves. */
export async function whenDue(
  incarnation: Incarnation<Ledger>,
  session: Session,
  wait: Wait,
  act: (justRead: JustRead<Ledger>) => Promise<unknown>,
): Promise<never> {
  const path = waitingLinePath(incarnation.site.path, 'idle', incarnation.id);
  let first: string | undefined;
  const admitted: Policy['admitted'] = (entry, { contenders: [head] }) =>
    void (first = head!.name === entry.name ? undefined : `${path}/${head!.name}`);
  const line = new Line(incarnation.site, { ...FIRST_TWO, admitted }, { fair: true, path });
  const place = await line.acquire(WAITER, wait);
  // At once, since the jobs that have filled this worker may be about to block its event loop.
  const stopListening = wait.onLeave(() => void discard(place));

  const watch = async (watcher: Watcher): Promise<never> => {
    if (first && !(await wait.read(watcher.readIfPresent('getData', first)))) first = undefined;
    for (;;) {
      const { link } = session;
      const snapshot = await wait.read(incarnation.read(watcher));
      const { state, stat } = snapshot;
      const atMs = Math.min(claimableAt(state), state.sweepAt ?? Infinity) + (first ? SECOND_WAITS_MS : 0);
      const needsClock = atMs > stat.mtime && atMs < Infinity;
      const leftMs = atMs - (needsClock ? await readClock(incarnation, wait) : stat.mtime);
      if (leftMs <= 0) await wait.read(act({ snapshot, link }));
      await wait.park(
        (stop) => (leftMs > 0 || watcher.isStale) && watcher.changesWithin(napOf(leftMs), stop),
      );
      wait.throwIfLeft();
    }
  };
  try {
    return await withWatcher(session, watch, (_, changed) => {
      if (changed === first) first = undefined;
    });
  } finally {
    stopListening();
    await discard(place);
  }
}
