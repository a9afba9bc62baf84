/** A log in a cell: one multi raises `next`, creates the message, and deletes the one that `retain` pushes out. */
import { Observable, type Subscriber } from 'rxjs';
import type { Client } from '../client/client.js';
import { perClient } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import { siteOf } from '../client/site.js';
import { creation, deleteBranches, deletion } from '../client/tree.js';
import { calling, Wait } from '../client/wait.js';
import type { Watcher } from '../client/watcher.js';
import { checkInteger, checkOptions } from '../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../core/codec.js';
import type { Write } from '../core/connection.js';
import { isRefusal, MismatchError } from '../core/errors.js';
import { FOREVER } from '../core/limits.js';
import { ownerless } from '../core/ownerless.js';
import { noop } from '../core/undo.js';
import { appended, messagePath, messagesFolder, TOPIC, type Log } from '../format/topic.js';
import { endWith, watching } from '../observables/watching.js';
import { Place } from '../synchronizer/cell/call-order.js';
import { Cell } from '../synchronizer/cell/cell.js';
import type { Step } from '../synchronizer/cell/combiner.js';
import { readCell } from '../synchronizer/cell/creation.js';
import { Position } from './position.js';

/** The options of a topic. */
export interface TopicOptions<T> extends CodecOptions<T> {
  /**
   * How many messages are kept for subscribers that lag, whatever their size. Default: what the topic was made
   * with, or else the last 10,000 that fit in 64 MiB.
   */
  readonly retain?: number | undefined;
}

const DEFAULT_RETAIN = 10_000;
const DEFAULT_HISTORY_BYTES = 64 * 2 ** 20;

/** Where a subscription starts. `undefined` is at the first message of a topic that has yet to be created. */
type Start = Promise<Position | undefined>;

const UNSUBSCRIBED = Symbol('unsubscribed');

/** The starts that a client is still looking for, by path. Its publishes wait for them. */
const starting = perClient<Set<Start>>();

/** A broadcast channel among processes, for small messages at a low rate. */
export class Topic<T> {
  /**
   * Every later message, once, in the order that all subscribers see. It fails with the code `FELL_BEHIND`
   * rather than skip a message that has left the history, and with `MismatchError` on one it cannot decode.
   */
  readonly messages$: Observable<T>;
  readonly #cell: Cell<Log>;
  readonly #codec: ValueCodec<T>;
  readonly #namesRetain: boolean;
  readonly #starts = new Set<Start>();
  /** Where the next subscription starts, if `ready()` came before it. */
  #reserved: Start | undefined;

  /** Does no I/O. The first `publish` creates the topic, and so does `ready()` if `retain` is given. */
  constructor(client: Client, path: string, options?: TopicOptions<T>) {
    const site = siteOf(client, path, this);
    const { retain, codec } = checkOptions(options, 'retain', 'codec');
    this.#codec = new ValueCodec(codec);
    this.#namesRetain = retain !== undefined;
    this.#cell = new Cell<Log>(site, TOPIC, {
      initial: { retain: checkInteger('retain', retain === undefined ? DEFAULT_RETAIN : retain, 1), next: 0 },
      onlyWritesCreate: retain === undefined,
      check({ state: stored }) {
        if (stored.retain === (retain ?? stored.retain)) return;
        throw new MismatchError(`the topic retains ${stored.retain} messages, not ${retain}`, site);
      },
    });
    this.messages$ = ownerless(new Observable((subscriber) => this.#subscribe(subscriber)));
  }

  /** Appends a message, exactly once even if a reply is lost. It does not wait for any subscriber. */
  async publish(message: T): Promise<void> {
    const data = this.#codec.encode(message);
    const { site } = this.#cell;
    await calling(site, async (wait) => {
      const oldest = await Place.keep(site, wait, (place) => this.#append(data, place));
      // The message is published, whatever becomes of this.
      if (oldest !== undefined) await this.#trim(oldest, wait).catch(noop);
    });
  }

  /**
   * Resolves once this object's subscribers will miss nothing that is published from then on.
   * If there is none yet, that goes for the next one.
   */
  ready(): Promise<void> {
    return calling(this.#cell.site, async (wait) => {
      if (this.#starts.size === 0 && !this.#reserved) {
        const start = (this.#reserved = this.#findStart(wait));
        start.catch(() => {
          if (this.#reserved === start) this.#reserved = undefined;
        });
      }
      // A start also fails when its subscriber leaves, which is no failure of this call.
      const ofSubscribers = [...this.#starts].map((start) =>
        start.catch((error: unknown) => (error === UNSUBSCRIBED ? undefined : Promise.reject(error))),
      );
      await wait.read(Promise.all([this.#reserved, ...ofSubscribers]));
      await this.#cell.find(wait);
    });
  }

  /** Removes the topic and its messages from ZooKeeper. Subscribers, and objects that have used it, get `DestroyedError`. */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  /** Gives the number of the oldest message to keep, if that has changed. */
  async #append(data: Buffer, place: Place): Promise<number | undefined> {
    const { wait } = place;
    const { runtime, path } = this.#cell.site;
    const starts = starting(runtime).get(path);
    if (starts) await wait.read(Promise.allSettled(starts));
    const { folder } = await this.#cell.attach(wait);
    let pushedOut: number | undefined;
    let missing: number | undefined;
    const append = (log: Log): Step<Log, number | undefined> => {
      const isBounded = log.retain === DEFAULT_RETAIN && !this.#namesRetain;
      const state = isBounded
        ? appended(log, data.length, DEFAULT_HISTORY_BYTES)
        : { ...log, next: log.next + 1 };
      const writes: Write[] = [creation(runtime, messagePath(folder, log.next), 'persistent', data)];
      pushedOut = log.next - log.retain;
      if (pushedOut >= (log.oldest ?? 0) && pushedOut !== missing)
        writes.push(deletion(messagePath(folder, pushedOut)));
      return { result: state.oldest === log.oldest ? undefined : state.oldest, state, writes };
    };
    for (;;) {
      try {
        return await place.update(this.#cell, append);
      } catch (error) {
        // Someone has deleted the old message already, which must not block the topic.
        if (!isRefusal(error, 'NO_NODE') || missing === pushedOut) throw error;
        missing = pushedOut;
      }
    }
  }

  /** It goes by a listing, and so also clears what a publisher that died has left. */
  async #trim(oldest: number, wait: Wait): Promise<void> {
    const { folder } = await this.#cell.attach(wait);
    const trim = async (session: Session): Promise<void> => {
      const names = (await session.read('getChildren', messagesFolder(folder)))?.children ?? [];
      const paths = names
        .map(Number)
        .filter((n) => n < oldest)
        .map((n) => messagePath(folder, n));
      await deleteBranches(this.#cell.site.runtime, session, paths);
    };
    await wait.read(wait.inSession(trim));
  }

  #findStart(wait: Wait): Start {
    const { runtime, path } = this.#cell.site;
    const start = this.#cell
      .find(wait, false)
      .then((incarnation) => incarnation && wait.query((session) => Position.atEnd(incarnation, session)));
    const table = starting(runtime);
    const starts = table.get(path) ?? new Set();
    table.set(path, starts.add(start));
    const forget = (): void => {
      if (starts.delete(start) && starts.size === 0) table.delete(path);
    };
    start.then(forget, forget);
    return start;
  }

  #subscribe(subscriber: Subscriber<T>): () => void {
    const { site } = this.#cell;
    const wait = new Wait(site, FOREVER);
    // The `ready()` that reserved a start may yet run out of time, and a subscriber never does.
    const start = this.#reserved?.catch(() => this.#findStart(wait)) ?? this.#findStart(wait);
    this.#reserved = undefined;
    this.#starts.add(start);
    const deliver = (data: Buffer, path: string): boolean => {
      subscriber.next(this.#codec.decode(data, path));
      return !subscriber.closed;
    };
    const follow = (position: Position | undefined): void => {
      const look = async (watcher: Watcher, session: Session): Promise<void> => {
        const incarnation =
          !position && (await readCell(site, TOPIC, watcher)) && (await this.#cell.find(wait, false));
        if (incarnation) position = new Position(incarnation);
        await position?.catchUp(session, watcher, deliver);
      };
      if (!subscriber.closed) watching(site.runtime, look).subscribe(subscriber);
    };
    start.then(follow, (error: unknown) => endWith(subscriber, error));
    return () => {
      this.#starts.delete(start);
      wait.leave(UNSUBSCRIBED);
      wait.finish();
    };
  }
}
