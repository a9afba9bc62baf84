import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../../client/client.js';
import { siteOf, type Site } from '../../client/site.js';
import { trying, waiting, type Wait } from '../../client/wait.js';
import { checkFunction, checkInteger, checkNumber, checkOptions, wanted } from '../../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../../core/codec.js';
import {
  afterPart,
  ClosedError,
  ConnectionError,
  IllegalStateError,
  isRefusal,
  NoSuchElementError,
  outcomeUnknown,
} from '../../core/errors.js';
import {
  javaLimits,
  ONCE,
  optionLimits,
  signalLimits,
  type AbortOptions,
  type Limits,
  type WaitOptions,
} from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { WAITER } from '../../format/contender-name.js';
import { itemPath } from '../../format/queue.js';
import { Place } from '../../synchronizer/cell/call-order.js';
import { WaitingLine } from '../../synchronizer/cell/waiting-line.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { clear, viewAll } from './contents.js';
import { drain } from './draining.js';
import { DEFAULT_CAPACITY, QueueNodes, sizeOf, survey, type Survey } from './nodes.js';
import { consume, holdingOf, pickUp, takeAtQuota, type InHand } from './taking.js';

/** The options of a queue. */
export interface QueueOptions<T> extends CodecOptions<T> {
  /** How many items may wait. Default: what the queue was made with, or 65,536 for a new one. */
  readonly capacity?: number | undefined;
}

/** While there is room, adding an item is a write like any other, which a drain sees through. */
function forPut(limits: Limits): Limits {
  return { ...limits, inDrain: 'works unless it must wait' };
}

/**
 * A bounded FIFO queue shared by processes, for small items at a low rate. No item is taken twice, and none
 * is lost while its taker lives. `withItem` covers the taker's death too.
 */
export class BlockingQueue<T> {
  readonly #site: Site;
  readonly #nodes: QueueNodes;
  readonly #codec: ValueCodec<T>;

  /** Does no I/O. The first use creates the queue or attaches to it, but with no `capacity` a mere look creates nothing. */
  constructor(client: Client, path: string, options?: QueueOptions<T>) {
    const { capacity, codec } = checkOptions(options, 'capacity', 'codec');
    this.#site = siteOf(client, path, this);
    this.#nodes = new QueueNodes(
      this.#site,
      capacity === undefined ? undefined : checkInteger('capacity', capacity, 1),
    );
    this.#codec = new ValueCodec(codec);
  }

  /** Adds an item, waiting for room. */
  async put(item: T, options?: AbortOptions): Promise<void> {
    const data = this.#codec.encode(item);
    await waiting(this.#site, forPut(signalLimits(options)), (wait) => this.#put(data, wait));
  }

  /** Adds an item if there is room, and gives whether there was. */
  offer(item: T): Promise<boolean>;
  /** Adds an item, and gives false if the time runs out before there is room. */
  offer(item: T, timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async offer(item: T, ...args: unknown[]): Promise<boolean> {
    const data = this.#codec.encode(item);
    return (
      (await trying(this.#site, forPut(javaLimits(args, ONCE)), (wait) => this.#put(data, wait))) ?? false
    );
  }

  /** Adds an item, or rejects with `IllegalStateError` if the queue is full. */
  async add(item: T): Promise<true> {
    if (await this.offer(item)) return true;
    throw new IllegalStateError('the queue is full', this.#site);
  }

  /**
   * Adds the items in order, and gives whether there were any. If one cannot be encoded, none is added. If the queue
   * fills up, those that fitted stay, and it rejects with an `IllegalStateError` that says how many they are.
   */
  async addAll(items: Iterable<T>): Promise<boolean> {
    if (typeof items === 'string' || typeof items?.[Symbol.iterator] !== 'function')
      throw new TypeError(wanted('items', 'an array or another iterable of items', items));
    const values = Array.from(items, (item) => this.#codec.encode(item));
    if (values.length === 0) return false;
    let added = 0;
    const addAll = async (place: Place): Promise<void> => {
      while (added < values.length) {
        const more = await this.#nodes.add(values, added, place);
        if (more === 0) return;
        added += more;
        place.wait.renew();
      }
    };
    try {
      await trying(this.#site, forPut(ONCE), (wait) => Place.keep(this.#site, wait, addAll));
    } catch (error) {
      if (added === 0) throw error;
      // These would tell the caller that nothing was written.
      const { path } = this.#site;
      if (error instanceof ConnectionError || error instanceof ClosedError) throw outcomeUnknown(path, error);
      throw afterPart(path, `${added} of ${values.length} items were added`, error);
    }
    if (added === values.length) return true;
    throw new IllegalStateError(
      `the queue is full: ${added} of ${values.length} items were added`,
      this.#site,
    );
  }

  /**
   * Removes and gives the oldest item, waiting for one. An item that cannot be decoded is moved aside, and
   * the call rejects with a `MismatchError` that says where to.
   */
  async take(options?: AbortOptions): Promise<T> {
    return (await waiting(this.#site, signalLimits(options), (wait) => this.#take(wait))).value;
  }

  /** Removes and gives the oldest item, or `undefined` if there is none. */
  poll(): Promise<T | undefined>;
  /** Removes and gives the oldest item, or `undefined` if the time runs out before there is one. */
  poll(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<T | undefined>;
  async poll(...args: unknown[]): Promise<T | undefined> {
    return (await trying(this.#site, javaLimits(args, ONCE), (wait) => this.#take(wait)))?.value;
  }

  /** Like `poll`, but it rejects with `NoSuchElementError` if the queue is empty. There is no `remove(item)`. */
  remove(): Promise<T>;
  async remove(...args: unknown[]): Promise<T> {
    if (args.length > 0)
      throw new TypeError('remove takes no argument: only the oldest item can be removed from this queue');
    return this.#present(await trying(this.#site, ONCE, (wait) => this.#take(wait)));
  }

  /**
   * Moves the waiting items, or the first `maxElements`, to the end of `sink`, and gives their number. Items that
   * are added meanwhile stay. If it rejects, `sink` has those that it had moved by then.
   */
  async drainTo(sink: T[], maxElements: number = Infinity): Promise<number> {
    if (!Array.isArray(sink) || !Object.isExtensible(sink))
      throw new TypeError(wanted('sink', 'an array that can grow', sink));
    if (Math.trunc(checkNumber('maxElements', maxElements)) !== maxElements)
      throw new RangeError(wanted('maxElements', 'an integer', maxElements));
    return maxElements > 0 ? drain(this.#nodes, this.#codec, sink, maxElements) : 0;
  }

  /** Removes the waiting items. Those that `withItem` is working on stay, and so do those that are added meanwhile. */
  clear(): Promise<void> {
    return clear(this.#nodes);
  }

  /**
   * Waits for an item and runs `fn` on it. The item is removed when `fn` returns, and goes back to the front
   * of the queue if `fn` throws or this process dies, so each is processed at least once.
   * The `signal` given to `fn` aborts when the item may go to another worker. The item then goes back, whatever
   * `fn` returns, and this rejects with `HoldLostError`.
   */
  async withItem<R>(
    fn: (item: T, signal: AbortSignal) => R | PromiseLike<R>,
    options?: WaitOptions,
  ): Promise<R> {
    checkFunction('fn', fn);
    const claim = async (wait: Wait): Promise<InHand<T>> => {
      for (;;) {
        const next = await this.#pickUp(wait);
        if (next.claimed.session.lease.isRunning()) return next;
        await next.claimed.giveBack();
      }
    };
    return await runHeld(
      this.#site.runtime,
      ({ value, signal }) => fn(value, signal),
      async () => holdingOf(await waiting(this.#site, optionLimits(options), claim)),
    );
  }

  /** Gives the oldest item without removing it, or `undefined` if there is none. */
  async peek(): Promise<T | undefined> {
    return (await this.#peek())?.value;
  }

  /** Like `peek`, but it rejects with `NoSuchElementError` if the queue is empty. */
  async element(): Promise<T> {
    return this.#present(await this.#peek());
  }

  /** Copies of the waiting items, oldest first. It rejects with `MismatchError` if one cannot be decoded. */
  toArray(): Promise<T[]> {
    return viewAll(this.#nodes, (data, path) => this.#codec.decode(data, path));
  }

  /** Whether a waiting item equals this one when both are encoded. The order of JSON keys does not matter. */
  async contains(item: T): Promise<boolean> {
    const codec = this.#codec;
    // As for Java's null, which no queue can hold.
    if (item === undefined && codec.isJson) return false;
    const encoded = codec.encode(item);
    const json = codec.isJson && codec.tryDecode(encoded);
    const isEqual = (data: Buffer): boolean =>
      data.equals(encoded) || (codec.isJson && isDeepStrictEqual(codec.tryDecode(data), json));
    return (await viewAll(this.#nodes, isEqual, Boolean)).includes(true);
  }

  /** How many items are waiting. Those that `withItem` is working on do not count. */
  async size(): Promise<number> {
    const now = await this.#nodes.cell.query(survey);
    return now ? sizeOf(now) : 0;
  }

  /** Whether `size` is 0. */
  async isEmpty(): Promise<boolean> {
    return (await this.size()) === 0;
  }

  /** How many more items can be added without waiting. */
  async remainingCapacity(): Promise<number> {
    const now = await this.#nodes.cell.query(survey);
    return now ? Math.max(0, now.capacity - sizeOf(now)) : DEFAULT_CAPACITY;
  }

  /** Removes the queue and its items from ZooKeeper. Its waiters, and objects that have used it, get `DestroyedError`. */
  destroy(): Promise<void> {
    return this.#nodes.cell.destroy();
  }

  #present(item: { value: T } | undefined): T {
    if (!item) throw new NoSuchElementError('the queue is empty', this.#site);
    return item.value;
  }

  #peek(): Promise<{ value: T } | undefined> {
    return this.#nodes.cell.query(async (incarnation, reader) => {
      for (let missing: string | undefined; ;) {
        const now = await survey(incarnation, reader);
        const path = itemPath(incarnation.folder, now.returned[0] ?? now.head);
        if (sizeOf(now) === 0 || path === missing) return undefined;
        const item = await reader.read('getData', path);
        if (item) return { value: this.#codec.decode(item.data, path) };
        missing = path;
      }
    });
  }

  #put(data: Buffer, wait: Wait): Promise<true> {
    const hasRoom = (now: Survey): boolean => sizeOf(now) < now.capacity;
    return Place.keep(this.#site, wait, (place) =>
      this.#whenPossible(
        'putters',
        hasRoom,
        async () => (await this.#nodes.add([data], 0, place)) > 0 || undefined,
        wait,
      ),
    );
  }

  #pickUp(wait: Wait): Promise<InHand<T>> {
    return this.#whenPossible(
      'takers',
      (now) => sizeOf(now) > 0,
      () => pickUp(this.#nodes, this.#codec, wait),
      wait,
    );
  }

  async #take(wait: Wait): Promise<{ value: T }> {
    const attempt = (): Promise<InHand<T> | { value: T } | undefined> =>
      pickUp(this.#nodes, this.#codec, wait).catch((error: unknown) => {
        if (isRefusal(error, 'QUOTA_EXCEEDED')) return takeAtQuota(this.#nodes, this.#codec, wait);
        throw error;
      });
    for (;;) {
      const item = await this.#whenPossible('takers', (now) => sizeOf(now) > 0, attempt, wait);
      if (!('claimed' in item) || (await consume([item], wait, item.value))) return item;
    }
  }

  async #whenPossible<R>(
    name: 'putters' | 'takers',
    test: (now: Survey) => boolean,
    attempt: () => Promise<R | undefined>,
    wait: Wait,
  ): Promise<R> {
    const result = await attempt();
    if (result !== undefined) return result;
    // A try leaves here, before it could create the queue.
    wait.park((stop) => stop.throwIfCancelled());
    const incarnation = await this.#nodes.cell.attach(wait);
    const line = new WaitingLine(
      incarnation,
      { name, family: WAITER.family, fair: false },
      async (_, reader) => test(await survey(incarnation, reader)),
    );
    return line.update(WAITER, attempt, wait);
  }
}
