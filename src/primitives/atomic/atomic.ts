import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, map, type Observable } from 'rxjs';
import { refuseGuard } from '../../client/guard.js';
import { showAs, type Site } from '../../client/site.js';
import { checkFunction, checkOptions } from '../../core/arguments.js';
import type { WriteOptions } from '../../core/hold.js';
import type { Schema } from '../../format/cell.js';
import type { Fields } from '../../format/record.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Change } from '../../synchronizer/cell/combiner.js';

/** @internal How an atomic's value is kept in its record. */
export interface Storage<T, In> {
  readonly schema: Schema;
  store(value: In): Fields;
  load(fields: Fields): T;
}

/**
 * What `AtomicLong` and `AtomicReference` share: Java's compare-and-set, as a versioned `setData`.
 * `T` is what comes out and `In` what may go in. Each update happens exactly once, even if a reply is lost.
 */
export class Atomic<T extends In, In = T> {
  /** The value: now, and after each change. It may skip values between. */
  readonly value$: Observable<T>;
  readonly #cell: Cell<Fields>;
  readonly #storage: Storage<T, In>;

  /** @internal */
  constructor(site: Site, storage: Storage<T, In>, initial: In, isNamed: boolean = true) {
    showAs(this, site);
    this.#storage = storage;
    this.#cell = new Cell(site, storage.schema, {
      initial: storage.store(initial),
      onlyWritesCreate: !isNamed,
    });
    this.value$ = this.#cell.states().pipe(
      distinctUntilChanged<Fields>(isDeepStrictEqual),
      map((fields) => storage.load(fields)),
    );
  }

  /** The value now. */
  async get(): Promise<T> {
    return this.#storage.load(await this.#cell.get());
  }

  /** Sets the value. */
  async set(value: In, options?: WriteOptions): Promise<void> {
    const state = this.#storage.store(value);
    await this.#write(() => ({ result: undefined, state }), options);
  }

  /** Sets the value, and gives the one it replaced. */
  async getAndSet(value: In, options?: WriteOptions): Promise<T> {
    const state = this.#storage.store(value);
    return this.#write((before) => ({ result: this.#storage.load(before), state }), options);
  }

  /** Sets the value if it equals `expected` when both are encoded, and gives whether it did. */
  async compareAndSet(expected: In, value: In, options?: WriteOptions): Promise<boolean> {
    const wanted = this.#storage.store(expected);
    return isDeepStrictEqual(await this.#exchange(wanted, value, options), wanted);
  }

  /** Like `compareAndSet`, but gives the value that it found. */
  async compareAndExchange(expected: In, value: In, options?: WriteOptions): Promise<T> {
    return this.#storage.load(await this.#exchange(this.#storage.store(expected), value, options));
  }

  /** Applies `fn`, and gives the new value. `fn` must be synchronous and pure, as it may run more than once. */
  async updateAndGet(fn: (value: T) => In, options?: WriteOptions): Promise<T> {
    return this.#storage.load((await this.#update(fn, options)).after);
  }

  /** Like `updateAndGet`, but gives the value it replaced. */
  async getAndUpdate(fn: (value: T) => In, options?: WriteOptions): Promise<T> {
    return this.#storage.load((await this.#update(fn, options)).before);
  }

  /** Sets the value to `fn(value, operand)`, and gives the new value. */
  async accumulateAndGet(operand: T, fn: (value: T, operand: T) => In, options?: WriteOptions): Promise<T> {
    checkFunction('fn', fn);
    return this.updateAndGet((value) => fn(value, operand), options);
  }

  /** Like `accumulateAndGet`, but gives the value it replaced. */
  async getAndAccumulate(operand: T, fn: (value: T, operand: T) => In, options?: WriteOptions): Promise<T> {
    checkFunction('fn', fn);
    return this.getAndUpdate((value) => fn(value, operand), options);
  }

  /** Removes it from ZooKeeper. Objects that have used it get `DestroyedError`. */
  destroy(): Promise<void>;
  async destroy(options?: unknown): Promise<void> {
    refuseGuard('destroy()', options);
    return this.#cell.destroy();
  }

  #exchange(expected: Fields, value: In, options: WriteOptions | undefined): Promise<Fields> {
    const next = this.#storage.store(value);
    return this.#write(
      (found) => ({ result: found, state: isDeepStrictEqual(found, expected) ? next : found }),
      options,
    );
  }

  #update(
    fn: (value: T) => In,
    options: WriteOptions | undefined,
  ): Promise<{ before: Fields; after: Fields }> {
    checkFunction('fn', fn);
    return this.#write((before) => {
      const after = this.#storage.store(fn(this.#storage.load(before)));
      return { result: { before, after }, state: after };
    }, options);
  }

  #write<R>(change: Change<Fields, R>, options: WriteOptions | undefined): Promise<R> {
    return this.#cell.updateIfHeld(change, checkOptions(options, 'ifHeld').ifHeld);
  }
}
