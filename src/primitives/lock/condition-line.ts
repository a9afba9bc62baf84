/**
 * The waiters of one condition, in a line of their own.
 *
 *     <lock>/~conditions/<name>/_c_<uuid>-waiter-<number>
 *
 * A waiter joins it before giving up the lock, and only the lock's holder signals, so no signal is missed.
 * The node's version settles the race between a signal and a waiter that gives up: the signal sets the
 * data at version 0, and the waiter deletes at version 0.
 *
 * A signalled waiter joins the lock's line under the same uuid, and only then deletes its node here. The
 * signaller waits for that, so that waiters queue in the order of their signals, as in Java, and so that
 * a signal is not spent on a process that has died.
 */
import { withWatcher } from '../../client/watcher.js';
import { failed, SessionEnded, valueOf } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Undo } from '../../core/undo.js';
import { conditionPath, idOf, WAITER } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';
import { lockRule } from '../../format/rules.js';
import type { Task } from '../../synchronizer/hold/task.js';
import { Entry } from '../../synchronizer/line/entry.js';
import { Line } from '../../synchronizer/line/line.js';

/** The Task that waits on each of a client's nodes, by the node's id. */
const tasks = perClient<Task | undefined>();

export class ConditionLine {
  readonly #lock: Line;
  readonly #folder: Line;

  constructor(lock: Line, name: string | number) {
    this.#lock = lock;
    const path = conditionPath(lock.path, name);
    this.#folder = new Line(lock.site, { family: WAITER.family, rule: lockRule }, { fair: true, path });
  }

  async join(session: Session): Promise<Entry> {
    const entry = new Entry(this.#folder, session, WAITER);
    await entry.join();
    return entry;
  }

  /**
   * Gives true when signalled, and false when the caller has given up first. Losing the node counts as a
   * signal, since a real one may have been lost with it.
   */
  async untilSignalled(node: Entry, giveUp: Cancellation): Promise<boolean> {
    const { session, path } = node;
    try {
      return await withWatcher(session, async (watcher) => {
        while ((await watcher.readIfPresent('getData', path))?.stat.version === 0) {
          try {
            await watcher.next(giveUp);
          } catch (error) {
            if (!giveUp.cancelled) throw error;
            const reply = await session.request({ op: 'delete', path, version: 0 });
            if (failed(reply, 'BAD_VERSION')) return true;
            // Left there by a refusal, it would keep a signaller waiting with the lock that this caller needs.
            if (!reply.ok && !failed(reply, 'NO_NODE')) void node.discard();
            return false;
          }
        }
        return true;
      });
    } catch (error) {
      if (error instanceof SessionEnded) return !giveUp.cancelled;
      throw error;
    }
  }

  /** Says whose node it is, until that is undone. */
  name({ id }: Entry, task: Task | undefined): Undo {
    const table = tasks(this.#lock.site.runtime).set(id, task);
    return () => table.delete(id);
  }

  async waiters(session: Session): Promise<(Task | undefined)[]> {
    const table = tasks(this.#lock.site.runtime);
    return (await this.#folder.view(session)).contenders.map(({ name }) => table.get(idOf(name)));
  }

  /** Moves the oldest waiter, or each in turn, to the lock's line. */
  async signal(session: Session, all: boolean, stop: Cancellation): Promise<void> {
    for (const waiter of (await this.#folder.view(session)).contenders) {
      stop.throwIfCancelled();
      if ((await this.#wake(session, waiter, stop)) && !all && (await this.#hasRejoined(session, waiter)))
        return;
    }
  }

  /** Gives false if the waiter had given up, or had been signalled by an earlier holder. */
  async #wake(session: Session, { name }: Contender, stop: Cancellation): Promise<boolean> {
    const path = `${this.#folder.path}/${name}`;
    const reply = await session.request({
      op: 'setData',
      path,
      data: this.#folder.data({ signalled: true }),
      version: 0,
    });
    if (!failed(reply, 'BAD_VERSION') && !failed(reply, 'NO_NODE')) valueOf(reply, path);
    else if (!reply.resent) return false;
    await withWatcher(session, async (watcher) => {
      while (await watcher.readIfPresent('getData', path)) await watcher.next(stop);
    });
    return true;
  }

  async #hasRejoined(session: Session, waiter: Contender): Promise<boolean> {
    return (await this.#lock.view(session)).contenders.some(({ name }) => idOf(name) === idOf(waiter.name));
  }
}
