// A counter is left, and nobody waits for it. Services should start configured, and the gateway open with 0 to go.
import { AtomicLong } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class CountDownLatch extends AtomicLong {
  getCount = () => this.get();
  countDown = () => this.decrementAndGet();
  await = async () => (await this.get()) === 0n;
}
