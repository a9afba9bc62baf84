import type { Client } from '../../client/client.js';
import type { Reader } from '../../client/replies.js';
import { calling, siteOf, trying, waiting, type Site, type Wait } from '../../client/wait.js';
import { checkFunction, checkInteger, checkOptions } from '../../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../../core/codec.js';
import { WAITER } from '../../format/contender-name.js';
import {
  isTimed,
  javaLimits,
  optionLimits,
  signalLimits,
  type AbortOptions,
  type WaitOptions,
} from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { waitingLine, waitToUpdate } from '../../synchronizer/cell/guarded.js';
import { Items, survey, type Survey } from './nodes.js';
import { consume, pickUp, work, type InHand } from './taking.js';

/** The options of a queue. */
export interface QueueOptions<T> extends CodecOptions<T> {
  /** How many items may wait. Default: what the queue was made with, or 65,536 for a new one. */
  readonly capacity?: number | undefined;
}

function sizeOf({ head, tail, returned }: Survey): number {
  return tail - head + returned.length;
}

/**
 * A bounded FIFO queue shared by processes, for small items at a low rate. No item is taken twice, and none
 * is lost while its taker lives. `withItem` covers the taker's death too.
 */
export class BlockingQueue<T> {
  readonly #site: Site;
  readonly #items: Items;
  readonly #codec: ValueCodec<T>;

  /** Does no I/O. The first use creates the queue, or attaches to it. */
  constructor(client: Client, path: string, options?: QueueOptions<T>) {
    const { capacity, codec } = checkOptions(options, 'capacity', 'codec');
    this.#site = siteOf(client, path);
    this.#items = new Items(
      this.#site,
      capacity === undefined ? undefined : checkInteger('capacity', capacity, 1),
    );
    this.#codec = new ValueCodec(codec);
  }

  /** Adds an item, waiting for room. */
  async put(item: T, options?: AbortOptions): Promise<void> {
    const data = this.#codec.encode(item);
    await waiting(this.#site, signalLimits(options), (wait) => this.#put(data, wait));
  }

  /** Adds an item if there is room, and gives whether there was. */
  offer(item: T): Promise<boolean>;
  /** Adds an item, and gives false if the time runs out before there is room. */
  offer(item: T, timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<boolean>;
  async offer(item: T, ...args: unknown[]): Promise<boolean> {
    const data = this.#codec.encode(item);
    const limits = javaLimits(args, 0);
    if (!isTimed(args)) return (await calling(this.#site, (wait) => this.#items.add(data, wait))) ?? false;
    return (await trying(this.#site, limits, (wait) => this.#put(data, wait))) ?? false;
  }

  /**
   * Removes and gives the oldest item, waiting for one. An item that cannot be decoded is moved aside, and
   * the call rejects with a `MismatchError` that says where to.
   */
  async take(options?: AbortOptions): Promise<T> {
    return (await waiting(this.#site, signalLimits(options), (wait) => this.#take(wait, true)))!.value;
  }

  /** Removes and gives the oldest item, or `undefined` if there is none. */
  poll(): Promise<T | undefined>;
  /** Removes and gives the oldest item, or `undefined` if the time runs out before there is one. */
  poll(timeout: number, unit: TimeUnit, options?: AbortOptions): Promise<T | undefined>;
  async poll(...args: unknown[]): Promise<T | undefined> {
    const limits = javaLimits(args, 0);
    if (!isTimed(args)) return (await calling(this.#site, (wait) => this.#take(wait, false)))?.value;
    return (await trying(this.#site, limits, (wait) => this.#take(wait, true)))?.value;
  }

  /**
   * Waits for an item and runs `fn` on it. The item is removed when `fn` returns, and goes back to the front
   * of the queue if `fn` throws or this process dies, so each is processed at least once.
   * The `signal` given to `fn` aborts when the item may go to another worker.
   */
  async withItem<R>(
    fn: (item: T, signal: AbortSignal) => R | PromiseLike<R>,
    options?: WaitOptions,
  ): Promise<R> {
    checkFunction('fn', fn);
    const item = await waiting(this.#site, optionLimits(options), async (wait) => {
      for (;;) {
        const next = await this.#pickUp(wait);
        if (next.claimed.session.lease.isValid()) return next;
        await next.claimed.giveBack();
      }
    });
    return work(this.#items, item, fn);
  }

  /** Gives the oldest item without removing it, or `undefined` if there is none. */
  peek(): Promise<T | undefined> {
    return this.#items.cell.query(async (incarnation, reader) => {
      for (let missing: string | undefined; ;) {
        const now = await survey(incarnation, reader);
        const path = `${incarnation.folder}/items/${now.returned[0] ?? now.head}`;
        if (sizeOf(now) === 0 || path === missing) return undefined;
        const item = await reader.read('getData', path);
        if (item) return this.#codec.decode(item.data, path);
        missing = path;
      }
    });
  }

  /** How many items are waiting. Those that `withItem` is working on do not count. */
  async size(): Promise<number> {
    return sizeOf(await this.#items.cell.query(survey));
  }

  /** How many more items can be added without waiting. */
  async remainingCapacity(): Promise<number> {
    const { capacity, head, tail } = await this.#items.cell.get();
    return capacity - (tail - head);
  }

  /** Removes the queue and its items from ZooKeeper. Its waiters, and objects that have used it, get `DestroyedError`. */
  destroy(): Promise<void> {
    return this.#items.cell.destroy();
  }

  #put(data: Buffer, wait: Wait): Promise<true> {
    const hasRoom = ({ capacity, head, tail }: Survey): boolean => tail - head < capacity;
    return this.#whenPossible('putters', hasRoom, () => this.#items.add(data, wait), wait);
  }

  #pickUp(wait: Wait): Promise<InHand<T>> {
    return this.#whenPossible(
      'takers',
      (now) => sizeOf(now) > 0,
      () => pickUp(this.#items, this.#codec, wait),
      wait,
    );
  }

  async #take(wait: Wait, mayWait: boolean): Promise<InHand<T> | undefined> {
    for (;;) {
      const item = await (mayWait ? this.#pickUp(wait) : pickUp(this.#items, this.#codec, wait));
      if (!item || (await consume(this.#items, item, wait))) return item;
    }
  }

  async #whenPossible<R>(
    side: 'putters' | 'takers',
    test: (now: Survey) => boolean,
    attempt: () => Promise<R | undefined>,
    wait: Wait,
  ): Promise<R> {
    const result = await attempt();
    if (result !== undefined) return result;
    wait.attempted();
    const incarnation = await this.#items.cell.attach(wait);
    const isPossible = async (reader: Reader): Promise<boolean> => test(await survey(incarnation, reader));
    const line = waitingLine(incarnation, side, { family: WAITER.family, fair: false });
    return waitToUpdate({ line, claim: WAITER, isPossible, attempt }, wait);
  }
}
