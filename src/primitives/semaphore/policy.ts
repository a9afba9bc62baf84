/**
 * How the waiters for leased permits sleep. Any release may admit the first of them, so that one watches the whole
 * line. Each of the others watches a node a little ahead, which is marked when it is admitted.
 */
import type { Site } from '../../client/site.js';
import { nameOf } from '../../core/paths.js';
import type { Reader } from '../../core/reader.js';
import { ANY_VERSION, type Stat } from '../../core/znode.js';
import { STATE_NODE, statePath } from '../../format/cell.js';
import { positionOf } from '../../format/line.js';
import { parseRecord } from '../../format/record.js';
import {
  permitsOf,
  permitsRule,
  SEMAPHORE,
  type LeasedSize,
  type StoredSize,
} from '../../format/semaphore.js';
import { readCell } from '../../synchronizer/cell/creation.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import type { Policy, Sleeper, View } from '../../synchronizer/line/policy.js';

/** In a hurry, this many waiters watch the whole line, rather than one. */
const HURRIED_FRONT = 4;

/** What the policy needs of its semaphore. */
export interface Listener {
  /** Whether it has seen a cell. */
  hasCell(): boolean;
  inspect(view: View<StoredSize>, entry: Entry): void;
  /** The cell has changed, and has yet to be read. */
  resized(): void;
  /** `destroy()` has dismissed one of its waiters. It must throw. */
  dismissed(): never;
}

export function permitsPolicy(site: Site, size: number, listener: Listener): Policy<StoredSize> {
  const atFront = new WeakSet<Sleeper<StoredSize>>();

  // Watching for an absent node takes a second request, unless `exists` is the first.
  const readState = async (reader: Reader): Promise<StoredSize> =>
    listener.hasCell() || (await reader.read('exists', statePath(site.path)))
      ? readCell<LeasedSize>(site, SEMAPHORE, reader)
      : undefined;

  const checkDismissed = async ({ entry }: Sleeper<StoredSize>): Promise<void> => {
    const own = await entry.session.read('getData', entry.path);
    if (own && parseRecord(own.data)?.destroyed === true) listener.dismissed();
  };

  /** Gives false if the view is out of date, or the node ahead cannot be relied on to be marked. */
  const watchAhead = async (sleeper: Sleeper<StoredSize>, view: View<StoredSize>): Promise<boolean> => {
    const index = positionOf(view.contenders, sleeper.entry.name) - (sleeper.hurry ? HURRIED_FRONT : 1);
    if (index >= view.admitted) {
      const [now, ahead] = await Promise.all([
        readState(sleeper.watcher),
        sleeper.watch(view.contenders[index]!.name),
      ]);
      if (!ahead || now?.stat.mzxid !== view.state?.stat.mzxid) return false;
      if (ahead.version === 0 && !mayHold(ahead, index, view)) return true;
    }
    atFront.add(sleeper);
    return false;
  };

  return {
    family: 'Semaphore',
    rule: permitsRule,
    notes: { size },
    readState,
    inspect: (view, entry) => listener.inspect(view, entry),

    async sleep(sleeper, view) {
      if (atFront.has(sleeper) || (await watchAhead(sleeper, view))) {
        const events = await sleeper.next();
        if (events.some(({ path }) => nameOf(path) === STATE_NODE)) {
          listener.resized();
          // A cell that has come and gone is the trace of a `destroy()`.
          if (!view.state && !(await readState(sleeper.entry.session))) listener.dismissed();
        }
      }
      return sleeper.look(atFront.has(sleeper) ? sleeper.watcher : undefined);
    },

    async standBy(sleeper, watcher) {
      const { contenders, admitted, state } = await sleeper.look(watcher);
      // The event of a `destroy()` is missed if it comes before the watch, or while the link is down.
      if (!state) await checkDismissed(sleeper);
      if (positionOf(contenders, sleeper.entry.name) < admitted) sleeper.watcher.wake();
    },

    admitted(entry, { contenders }) {
      const { session, path, name } = entry;
      if (contenders.at(-1)!.name === name) return;
      // Tells the waiters behind that this node holds. If it has been released meanwhile, that tells them too.
      void session.request({ op: 'setData', path, data: entry.data(), version: ANY_VERSION });
    },
  };
}

/** A node that was last in line when admitted has no mark, and looks like a waiter under a smaller size. */
function mayHold({ czxid }: Stat, index: number, { contenders, state: stored }: View<StoredSize>): boolean {
  if (!stored || czxid > stored.stat.mzxid) return false;
  // The peak says nothing of the time before this cell.
  return czxid < stored.stat.czxid || permitsOf(contenders.slice(0, index + 1)) <= stored.state.peak;
}
