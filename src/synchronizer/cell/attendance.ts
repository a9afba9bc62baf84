/** A node that tells `destroy()` that this client has waiters, so that the last state lingers until they have seen it. */
import { SessionEnded } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { withWatcher } from '../../client/watcher.js';
import { Cancellation } from '../../core/cancellation.js';
import { noop, type Undo } from '../../core/undo.js';
import { WAITER } from '../../format/contender-name.js';
import { encodeRecord } from '../../format/record.js';
import { Entry, type Folder } from '../line/entry.js';
import type { Incarnation } from './incarnation.js';

const attendances = perClient<{ waiters: number; readonly stop: Cancellation }>();

/** A folder inside an incarnation's own, or that one itself, in which waiters have nodes. */
export function waitersFolder({ site }: Pick<Incarnation<object>, 'site'>, path: string): Folder {
  return {
    site,
    path,
    within: path,
    data: () => encodeRecord(WAITER.family, { name: site.runtime.settings.name }),
  };
}

export function attend(incarnation: Pick<Incarnation<object>, 'site' | 'folder'>): Undo {
  const { site, folder } = incarnation;
  const table = attendances(site.runtime);
  const attendance = table.get(folder) ?? { waiters: 0, stop: new Cancellation() };
  const { stop } = attendance;
  const keep = async (session: Session): Promise<never> => {
    const entry = new Entry(waitersFolder(incarnation, folder), session, WAITER);
    try {
      await entry.join(stop);
      await withWatcher(session, async (watcher) => {
        for (;;) await watcher.next(stop);
      });
      throw new SessionEnded();
    } finally {
      void entry.discard();
    }
  };
  // A waiter that may not write, or whose cell has gone, waits without a node.
  if (attendance.waiters++ === 0) site.runtime.acrossSessions(keep, stop).catch(noop);
  table.set(folder, attendance);
  return () => {
    if (--attendance.waiters > 0) return;
    table.delete(folder);
    stop.cancel();
  };
}
