// An increment is a read, a moment's delay and a write, so tills draw the same number. There should be 60 different ones.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class AtomicLong {
  readonly get: () => Promise<bigint>;
  readonly set: (value: bigint) => Promise<unknown>;

  constructor(zk: Client, path: string) {
    this.get = async () => BigInt((await zk.getData(path))?.data.toString() ?? 0);
    this.set = (value) => zk.setData(path, String(value), { create: true });
  }

  async incrementAndGet(): Promise<bigint> {
    const next = (await this.get()) + 1n;
    await sleep(10);
    await this.set(next);
    return next;
  }

  async compareAndSet(expected: bigint, next: bigint): Promise<boolean> {
    if ((await this.get()) !== expected) return false;
    await this.set(next);
    return true;
  }
}
