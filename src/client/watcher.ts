import { Cancellation } from '../core/cancellation.js';
import type { Reply, Results } from '../core/connection.js';
import { Gate } from '../core/gate.js';
import type { Platform } from '../core/platform.js';
import type { Reader, ReadOp } from '../core/reader.js';
import type { NodeEventType } from '../core/znode.js';
import { SessionEnded, valueOrNull } from './replies.js';
import type { SharedReads } from './shared-reads.js';
import type { Follower, Watch, WatchListener, WatchRegistry } from './watch-registry.js';

export interface NodeEvent {
  readonly type: NodeEventType | 'None';
  readonly path: string;
}

/** Stands where events may be missing, so that nobody concludes anything from the order of the rest. */
const GAP: NodeEvent = { type: 'None', path: '' };

/** What a watcher needs of its session, which wakes all its `watchers` on a new link and at its end. */
export interface Watched extends Reader {
  readonly platform: Platform;
  readonly ended: Cancellation;
  readonly watches: WatchRegistry;
  readonly watchers: Set<Watcher>;
  readonly shared: SharedReads<Watcher | undefined>;
}

/** The heart of every wait: read some nodes, sleep until one of them changes, read again. Close it when done. */
export class Watcher implements Reader {
  readonly #session: Watched;
  readonly #watches = new Set<Watch>();
  readonly #changed = new Gate();
  readonly #follower: Follower;
  /** `undefined` while nothing has happened. A wake-up with no event leaves it empty. */
  #events: NodeEvent[] | undefined;

  constructor(session: Watched, onEvent?: WatchListener) {
    this.#session = session;
    this.#follower = {
      notified: (type, path) => {
        this.wake();
        this.#events!.push({ type, path });
        onEvent?.(type, path);
      },
      displaced: () => {
        this.wake();
        this.#events!.push(GAP);
      },
    };
    session.watchers.add(this);
  }

  /** Whether something that was read may have changed since `next` last returned. */
  get isStale(): boolean {
    return this.#events !== undefined || this.#session.ended.cancelled;
  }

  read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    return readWatched(this.#session, [this], op, path);
  }

  /** For a node that never comes back: unless `op` is `exists`, an absent one leaves no watch behind. */
  readIfPresent<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    return readIfPresent(this.#session, [this], op, path);
  }

  /** Hears of every creation, change and deletion at or below `path`, for as long as the current link lasts. */
  watchTree(path: string): Promise<Reply<unknown>> {
    const watch = this.#session.watches.treeAt(path);
    this.listenTo(watch);
    return this.#session.watches.armTree(watch);
  }

  peek<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    return this.#session.read(op, path);
  }

  share<T>(key: string, read: (reader: Reader) => Promise<T>): Promise<T> {
    return this.#session.shared.run(key, this, (askers) => read(readingFor(this.#session, askers)));
  }

  /** Gives the events since it last returned, waiting if nothing has happened. With none, look again anyway. */
  async next(stop?: Cancellation): Promise<NodeEvent[]> {
    if (!this.isStale) await this.#changed.opened(stop);
    stop?.throwIfCancelled();
    if (this.#session.ended.cancelled) throw new SessionEnded();
    const events = this.#events ?? [];
    this.#events = undefined;
    return events;
  }

  /** Like `next`, but gives whether something happened. The time limit, and `stop`, give false. */
  async changesWithin(limitMs: number, stop?: Cancellation): Promise<boolean> {
    const quiet = new Cancellation();
    const stopTimer =
      limitMs === Infinity ? undefined : this.#session.platform.after(limitMs, () => quiet.cancel());
    const stopListening = stop?.onCancel(() => quiet.cancel());
    try {
      await this.next(quiet);
      return true;
    } catch (error) {
      if (quiet.cancelled) return false;
      throw error;
    } finally {
      stopTimer?.();
      stopListening?.();
    }
  }

  /** Makes `next` return. */
  wake(): void {
    this.#events ??= [];
    this.#changed.open();
  }

  /** Does nothing once it is closed. */
  listenTo(watch: Watch): void {
    if (!this.#session.watchers.has(this)) return;
    watch.followers.add(this.#follower);
    this.#watches.add(watch);
  }

  /** A watch on `doomed`, a node of our own that we will delete, is left for that to end. */
  close(doomed?: string): void {
    this.#session.watchers.delete(this);
    for (const watch of this.#watches) {
      if (watch.path === doomed) watch.armed = false;
      this.#session.watches.leave(watch, this.#follower);
    }
    this.#watches.clear();
  }
}

async function readIfPresent<Op extends ReadOp>(
  session: Watched,
  watchers: readonly Watcher[],
  op: Op,
  path: string,
): Promise<Results[Op] | null> {
  if (!watchers.some((watcher) => session.watchers.has(watcher))) return session.read(op, path);
  const watch = session.watches.watchFor(op, path);
  for (const watcher of watchers) watcher.listenTo(watch);
  return valueOrNull(await session.watches.arm(op, watch), path);
}

async function readWatched<Op extends ReadOp>(
  session: Watched,
  watchers: readonly Watcher[],
  op: Op,
  path: string,
): Promise<Results[Op] | null> {
  for (;;) {
    const found = await readIfPresent(session, watchers, op, path);
    if (found || op === 'exists' || !(await readIfPresent(session, watchers, 'exists', path))) return found;
  }
}

/** A reader that watches for each of these that is a watcher. */
export function readingFor(session: Watched, askers: readonly (Watcher | undefined)[]): Reader {
  if (askers.length === 1) return askers[0] ?? session;
  const watchers = askers.filter((asker) => asker !== undefined);
  if (watchers.length === 0) return session;
  const reader: Reader = {
    read: (op, path) => readWatched(session, watchers, op, path),
    peek: (op, path) => session.read(op, path),
    share: (_key, read) => read(reader),
  };
  return reader;
}

/** Runs `body` with a watcher that is closed afterwards. */
export async function withWatcher<T>(
  session: Watched,
  body: (watcher: Watcher) => Promise<T>,
  onEvent?: WatchListener,
): Promise<T> {
  const watcher = new Watcher(session, onEvent);
  try {
    return await body(watcher);
  } finally {
    watcher.close();
  }
}
