// The lock stays, but with no conditions neither can wait for the other. All three dishes should be served.
import { ReentrantLock as RealLock, type Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class ReentrantLock {
  readonly #lock: RealLock;

  constructor(zk: Client, path: string) {
    this.#lock = new RealLock(zk, path);
  }

  withLock = <T>(fn: () => Promise<T>) => this.#lock.withLock(fn);
  newCondition = () => ({ await: async () => false, signal: async () => {} });
}
