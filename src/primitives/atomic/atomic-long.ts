import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { wanted } from '../../core/arguments.js';
import type { WriteOptions } from '../../core/hold.js';
import { LONG } from '../../format/atomic.js';
import { Atomic, type Storage } from './atomic.js';

function checkLong(value: unknown): bigint {
  const message = (): string => wanted('value', 'a signed 64-bit bigint or a safe integer', value);
  if (typeof value !== 'bigint' && typeof value !== 'number') throw new TypeError(message());
  const fits = typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
  if (!fits) throw new RangeError(message());
  return BigInt(value);
}

function adding(delta: bigint | number): (value: bigint) => bigint {
  const amount = checkLong(delta);
  return (value) => BigInt.asIntN(64, value + amount);
}

const STORAGE: Storage<bigint, bigint | number> = {
  schema: LONG,
  store: (value) => ({ value: String(checkLong(value)) }),
  load: ({ value }) => BigInt(value as string),
};

/** A signed 64-bit counter shared by processes. Additions wrap around, as in Java. */
export class AtomicLong extends Atomic<bigint, bigint | number> {
  /** Does no I/O. `initial`, or 0, counts only if this object creates the counter. Without one, `get` creates nothing. */
  constructor(client: Client, path: string, initial?: bigint | number) {
    super(siteOf(client, path), STORAGE, initial === undefined ? 0n : initial, initial !== undefined);
  }

  /** Adds, and gives the new value. */
  async addAndGet(delta: bigint | number, options?: WriteOptions): Promise<bigint> {
    return this.updateAndGet(adding(delta), options);
  }

  /** Adds, and gives the old value. */
  async getAndAdd(delta: bigint | number, options?: WriteOptions): Promise<bigint> {
    return this.getAndUpdate(adding(delta), options);
  }

  /** Adds one, and gives the new value. No two callers get the same. */
  incrementAndGet(options?: WriteOptions): Promise<bigint> {
    return this.addAndGet(1n, options);
  }

  /** Adds one, and gives the old value. */
  getAndIncrement(options?: WriteOptions): Promise<bigint> {
    return this.getAndAdd(1n, options);
  }

  /** Subtracts one, and gives the new value. */
  decrementAndGet(options?: WriteOptions): Promise<bigint> {
    return this.addAndGet(-1n, options);
  }

  /** Subtracts one, and gives the old value. */
  getAndDecrement(options?: WriteOptions): Promise<bigint> {
    return this.getAndAdd(-1n, options);
  }
}
