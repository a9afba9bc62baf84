// Every third arrival prints the scores, but nobody waits. They should read 1 2 3, then 2 4 6, then 3 6 9.
import { AtomicLong, type Client } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class CyclicBarrier {
  readonly await: () => Promise<void>;

  constructor(zk: Client, path: string, parties: number, action: () => Promise<void>) {
    const arrivals = new AtomicLong(zk, path);
    this.await = async () => {
      if (Number(await arrivals.incrementAndGet()) % parties === 0) await action();
    };
  }
}
