/** One subscriber's way through a topic's log. It keeps its own position, so it gets every message once. */
import type { Session } from '../client/session.js';
import type { Watcher } from '../client/watcher.js';
import type { Cancellation } from '../core/cancellation.js';
import { CoordinationError } from '../core/errors.js';
import type { Reader } from '../core/reader.js';
import type { Stat } from '../core/znode.js';
import { messagePath, type Log } from '../format/topic.js';
import type { Incarnation } from '../synchronizer/cell/incarnation.js';

const READS_IN_FLIGHT = { first: 8, most: 128 };
const BYTES_IN_FLIGHT = 2 ** 20;

export class Position {
  readonly #incarnation: Incarnation<Log>;
  #next = 0;
  /** The message before `next`, by which a new link can tell that it shows the same history. */
  #last: Stat | undefined;
  #link: Cancellation | undefined;
  #readsInFlight = READS_IN_FLIGHT.first;

  /** At the start of the log. */
  constructor(incarnation: Incarnation<Log>) {
    this.#incarnation = incarnation;
  }

  static async atEnd(incarnation: Incarnation<Log>, reader: Reader): Promise<Position> {
    const position = new Position(incarnation);
    const { next } = (await incarnation.read(reader)).state;
    position.#next = next;
    if (next > 0)
      position.#last = (await reader.read('exists', messagePath(incarnation.folder, next - 1))) ?? undefined;
    return position;
  }

  /** Gives `deliver` each message that has come since, for as long as that gives true. */
  async catchUp(
    session: Session,
    watcher: Watcher,
    deliver: (data: Buffer, path: string) => boolean,
  ): Promise<void> {
    const incarnation = this.#incarnation;
    const { link } = session;
    const { state } = await incarnation.read(watcher);
    if (link !== this.#link) await this.#checkHistory(session, state);
    this.#link = link;
    while (this.#next < state.next) {
      const length = Math.min(this.#readsInFlight, state.next - this.#next);
      const paths = Array.from({ length }, (_, i) => messagePath(incarnation.folder, this.#next + i));
      const nodes = await Promise.all(paths.map((path) => session.read('getData', path)));
      // The new link has woken the watcher, and the next round starts with its check.
      if (link.cancelled) return;
      for (const [i, node] of nodes.entries()) {
        if (!node) {
          // The message is also missing if the topic has been destroyed, and then this read says so.
          await incarnation.read(watcher);
          throw this.#missed(
            `this subscriber fell behind the history, which is at most ${state.retain} retained messages`,
          );
        }
        this.#next++;
        this.#last = node.stat;
        if (!deliver(node.data, paths[i]!)) return;
      }
      const largest = Math.max(1, ...nodes.map((node) => node!.data.length));
      this.#readsInFlight = Math.min(READS_IN_FLIGHT.most, Math.ceil(BYTES_IN_FLIGHT / largest));
    }
  }

  /** An ensemble that is restored from a backup gives the numbers that we have seen to other messages. */
  async #checkHistory(session: Session, { next }: Log): Promise<void> {
    const last = this.#last;
    const stat =
      last && (await session.read('exists', messagePath(this.#incarnation.folder, this.#next - 1)));
    if (next < this.#next || (last && stat && (stat.czxid !== last.czxid || stat.ctime !== last.ctime)))
      throw this.#missed(
        "the topic's history was rewritten, as by a restore from a backup, so messages may have been missed",
      );
  }

  #missed(message: string): CoordinationError {
    return new CoordinationError('FELL_BEHIND', message, this.#incarnation.site);
  }
}
