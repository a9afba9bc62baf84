import { isDeepStrictEqual, types } from 'node:util';
import { distinctUntilChanged, type Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { guarding, HELD, refuseGuard, type Guard } from '../../client/guard.js';
import { siteOf } from '../../client/site.js';
import { calling, type Wait } from '../../client/wait.js';
import { checkFunction, checkOptions, isRecord, wanted } from '../../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../../core/codec.js';
import { quote, visible } from '../../core/describe.js';
import { MismatchError } from '../../core/errors.js';
import type { Hold, WriteOptions } from '../../core/hold.js';
import { optionLimits, type WaitOptions } from '../../core/limits.js';
import type { Reader } from '../../core/reader.js';
import { noop } from '../../core/undo.js';
import type { StoredEntry } from '../../format/map.js';
import { loadValue, storeValue } from '../../format/value.js';
import { computeOnce } from './computing.js';
import { clear, readEntries, readKeys, readSize, watchEntries } from './contents.js';
import type { MapLife } from './entry-node.js';
import { Keys, type Decide, type Decided } from './keys.js';

const MAX_KEY_CHARACTERS = 256;

/**
 * A map shared by processes, with a znode for each entry. Keys are strings of 1 to 256 characters, and values are
 * compared as encoded. `undefined` stands for Java's null: it is no value, and means that a key is absent.
 *
 * Each call on one key is atomic, and happens exactly once even if a reply is lost.
 */
export class ConcurrentMap<V> {
  /** All entries: first when wholly loaded, then after changes, which may coalesce. It needs ZooKeeper 3.6. */
  readonly entries$: Observable<ReadonlyMap<string, V>>;
  readonly #keys: Keys;
  readonly #codec: ValueCodec<V>;

  /** Does no I/O. The first write creates the map. */
  constructor(client: Client, path: string, options?: CodecOptions<V>) {
    this.#keys = new Keys(siteOf(client, path, this));
    this.#codec = new ValueCodec(checkOptions(options, 'codec').codec);
    this.entries$ = this.#keys.cell
      .streamOf((map) => watchEntries(map, (entry) => this.#load(entry)), new Map<string, V>())
      .pipe(distinctUntilChanged((last, next) => last.size + next.size === 0));
  }

  /** The key's value, or `undefined` if it has none. */
  async get(key: string): Promise<V | undefined> {
    return this.#load(await this.#keys.get(checkKey(key)));
  }

  /** The key's value, or `defaultValue` if it has none. */
  async getOrDefault<D = V>(key: string, defaultValue: D): Promise<V | D> {
    const entry = await this.#keys.get(checkKey(key));
    return entry ? this.#load(entry) : defaultValue;
  }

  /** Whether the key has a value. */
  async containsKey(key: string): Promise<boolean> {
    return (await this.#keys.get(checkKey(key))) !== undefined;
  }

  /** Sets the key's value, and gives the one it replaced. */
  async put(key: string, value: V, options?: WriteOptions): Promise<V | undefined> {
    const entry = this.#store(key, value);
    return this.#exchange(key, () => entry, options);
  }

  /** Sets the value if the key has none, and then gives `undefined`. Otherwise it gives the value that it found. */
  async putIfAbsent(key: string, value: V, options?: WriteOptions): Promise<V | undefined> {
    const entry = this.#store(key, value);
    return this.#exchange(key, (before) => before ?? entry, options);
  }

  /** Removes the key, and gives the value that it had. */
  remove(key: string, options?: { readonly ifHeld: Hold | undefined }): Promise<V | undefined>;
  /** Removes the key if its value equals `expected`, and gives whether it did. No value equals `undefined`. */
  remove(key: string, expected: V | undefined, options?: WriteOptions): Promise<boolean>;
  async remove(key: string, ...rest: unknown[]): Promise<unknown> {
    const [values, options] = splitOptions(rest, 1);
    if (values.length === 0) return this.#exchange(key, () => undefined, options);
    const expected = values[0] === undefined ? undefined : this.#store(key, values[0] as V, 'expected');
    return this.#swap(key, expected, undefined, options);
  }

  /** Sets the value if the key has one, and gives the one it replaced. */
  replace(key: string, value: V, options?: { readonly ifHeld: Hold | undefined }): Promise<V | undefined>;
  /** Sets the value if it equals `expected`, and gives whether it did. */
  replace(key: string, expected: V, value: V, options?: WriteOptions): Promise<boolean>;
  async replace(key: string, ...rest: unknown[]): Promise<unknown> {
    const [values, options] = splitOptions(rest, 2);
    const entry = this.#store(key, values.at(-1) as V);
    if (values.length < 2) return this.#exchange(key, (before) => before && entry, options);
    return this.#swap(key, this.#store(key, values[0] as V, 'expected'), entry, options);
  }

  /**
   * Sets the value to what `fn` makes of the present one, and gives it. `undefined` removes the entry.
   * `fn` must be synchronous and pure, as it may run more than once. If it throws, nothing is written.
   */
  async compute(
    key: string,
    fn: (key: string, value: V | undefined) => V | undefined,
    options?: WriteOptions,
  ): Promise<V | undefined> {
    checkFunction('fn', fn);
    let last: Decided | undefined;
    const decide: Decide = (before) => {
      // Only another value is a reason to run it again.
      if (!last || !isDeepStrictEqual(before, last.before)) {
        const value = checkSynchronous(fn(key, this.#load(before)));
        last = { before, after: value === undefined ? undefined : this.#store(key, value) };
      }
      return last.after;
    };
    return this.#load((await this.#update(key, decide, options)).after);
  }

  /** Like `compute`, but it leaves an absent key alone. */
  async computeIfPresent(
    key: string,
    fn: (key: string, value: V) => V | undefined,
    options?: WriteOptions,
  ): Promise<V | undefined> {
    checkFunction('fn', fn);
    return this.compute(key, (_, present) => (present === undefined ? undefined : fn(key, present)), options);
  }

  /** Sets an absent key to `value`, and any other to `fn(present, value)`. Otherwise it is like `compute`. */
  async merge(
    key: string,
    value: V,
    fn: (present: V, value: V) => V | undefined,
    options?: WriteOptions,
  ): Promise<V | undefined> {
    const given = this.#store(key, value);
    checkFunction('fn', fn);
    return this.compute(
      key,
      (_, present) => (present === undefined ? this.#load(given) : fn(present, this.#load(given))),
      options,
    );
  }

  /**
   * Gives the key's value. If it has none, one caller in the fleet runs `fn` and stores what that returns, and the
   * others wait for it.
   *
   * - If `fn` throws, its caller rejects with that, and the next one tries. So it does if that process dies.
   * - If the caller is cut off, `signal` aborts, its result is not stored, and it rejects with `HoldLostError`.
   * - A value that someone puts meanwhile wins, and is given to all.
   * - `timeout` bounds only the wait. The caller's `signal` ends the wait, and is passed on to `fn`.
   */
  async computeIfAbsent(
    key: string,
    fn: (key: string, signal: AbortSignal) => V | PromiseLike<V>,
    options?: WaitOptions & WriteOptions,
  ): Promise<V> {
    checkKey(key);
    checkFunction('fn', fn);
    const store = (value: V): StoredEntry => {
      if (value !== undefined) return this.#store(key, value);
      throw new TypeError(
        'the function of computeIfAbsent must return a value, such as true, but gave undefined; with nothing stored, every caller would run it again',
      );
    };
    const { timeout, signal, ifHeld } = checkOptions(options, 'timeout', 'signal', 'ifHeld');
    const limits = optionLimits({ timeout, signal });
    const entry = await this.#guarded({ ifHeld }, (guards) => {
      const signals = [signal, ifHeld?.signal].filter((each) => each !== undefined);
      return computeOnce(this.#keys, { key, run: (stop) => fn(key, stop), store, guards, signals }, limits);
    });
    return this.#load(entry);
  }

  /** How many entries there are. While others write, it may be a number that the map never had. */
  async size(): Promise<number> {
    return (await this.#keys.cell.query(readSize)) ?? 0;
  }

  /** Whether `size()` is 0. */
  async isEmpty(): Promise<boolean> {
    return (await this.size()) === 0;
  }

  /** A copy of the keys, in no order. It has every key that was there throughout the call. */
  async keySet(): Promise<Set<string>> {
    return new Set(await this.#query(readKeys));
  }

  /** A copy of the entries, in no order. It is not atomic: each is as it was at some moment of the call. */
  async entries(): Promise<Map<string, V>> {
    const load = (entry: StoredEntry): [string, V] => [entry.key, this.#load(entry)];
    return new Map(await this.#query((map, reader, wait) => readEntries(map, reader, wait, load)));
  }

  /** Removes all entries. It is not atomic: one that is put meanwhile may stay, and a failure may leave some. */
  async clear(options?: WriteOptions): Promise<void> {
    const { site, cell } = this.#keys;
    await this.#guarded(options, (guards) =>
      calling(site, async (wait) => {
        const map = await cell.find(wait);
        if (map) await clear(map, wait, guards);
      }),
    );
  }

  /** Removes the map from ZooKeeper. Objects that have used it get `DestroyedError`. */
  destroy(): Promise<void>;
  async destroy(options?: unknown): Promise<void> {
    refuseGuard('destroy()', options);
    return this.#keys.cell.destroy();
  }

  #update(key: string, decide: Decide, options: WriteOptions | undefined): Promise<Decided> {
    checkKey(key);
    return this.#guarded(options, (guards) => this.#keys.update(key, decide, guards));
  }

  #guarded<T>(options: WriteOptions | undefined, write: (guards: Guard[]) => Promise<T>): Promise<T> {
    const { ifHeld } = checkOptions(options, 'ifHeld');
    return ifHeld === undefined ? write([]) : guarding(this.#keys.site, ifHeld, (guard) => write([guard]));
  }

  /** Gives the value that was there. It is decoded before the write, so one that cannot be is not overwritten. */
  async #exchange(key: string, decide: Decide, options: WriteOptions | undefined): Promise<V | undefined> {
    let found: V | undefined;
    await this.#update(key, (before) => ((found = this.#load(before)), decide(before)), options);
    return found;
  }

  async #swap(
    key: string,
    expected: StoredEntry | undefined,
    entry: StoredEntry | undefined,
    options: WriteOptions | undefined,
  ): Promise<boolean> {
    const decide: Decide = (before) => {
      // A value that this object cannot decode is an error, and not just another value.
      this.#load(before);
      return before && isDeepStrictEqual(before, expected) ? entry : before;
    };
    const { before, after } = await this.#update(key, decide, options);
    return after !== before;
  }

  #query<T>(read: (map: MapLife, reader: Reader, wait: Wait) => Promise<T>): Promise<T | undefined> {
    const { site, cell } = this.#keys;
    return calling(site, (wait) => cell.query((map, reader) => read(map, reader, wait), wait));
  }

  #store(key: string, value: V, name: string = 'value'): StoredEntry {
    checkKey(key);
    if (value === undefined) throw new TypeError(wanted(name, 'a value, which undefined is not', value));
    return { key, ...storeValue(value, this.#codec, this.#keys.site.path) };
  }

  #load(entry: StoredEntry): V;
  #load(entry: StoredEntry | undefined): V | undefined;
  #load(entry: StoredEntry | undefined): V | undefined {
    const { path } = this.#keys.site;
    try {
      return entry && loadValue(entry, this.#codec, path);
    } catch (error) {
      const why = (error as MismatchError).message.slice(`${visible(path)}: `.length);
      throw new MismatchError(`at the key ${quote(entry!.key)}, ${why}`, { path });
    }
  }
}

function checkKey(key: unknown): string {
  if (typeof key !== 'string') throw new TypeError(wanted('key', 'a string', key));
  // An emoji is one character, though it takes two code units.
  if (key === '' || key.length > 2 * MAX_KEY_CHARACTERS || Array.from(key).length > MAX_KEY_CHARACTERS)
    throw new RangeError(wanted('key', `a string of 1 to ${MAX_KEY_CHARACTERS} characters`, key));
  return key;
}

function checkSynchronous<T>(result: T): T {
  if (!types.isPromise(result)) return result;
  // The error below stands for whatever it rejects with.
  result.catch(noop);
  throw new TypeError(
    'fn must be synchronous, but it gave a promise; computeIfAbsent takes one that is async',
  );
}

/**
 * Tells up to `most` values from the options behind them. In the last value's place, options are known by an `ifHeld`
 * that is a hold or `undefined`, which no JSON has.
 */
function splitOptions(args: readonly unknown[], most: number): [unknown[], WriteOptions | undefined] {
  const last = args[most - 1];
  const isOptions =
    args.length === most &&
    isRecord(last) &&
    'ifHeld' in last &&
    (last.ifHeld === undefined || HELD in Object(last.ifHeld));
  const count = isOptions ? most - 1 : most;
  return [args.slice(0, count), args[count] as WriteOptions | undefined];
}
