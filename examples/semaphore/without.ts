// A counter is left, which turns nobody away. The number of free spaces should never fall below 0.
import { AtomicLong } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class Semaphore extends AtomicLong {
  availablePermits = () => this.get();
  tryAcquire = (permits: number) => this.addAndGet(-permits).then(() => true);
  release = (permits: number) => this.addAndGet(permits);

  async withPermits(permits: number, fn: () => Promise<void>): Promise<void> {
    await this.addAndGet(-permits);
    await fn();
    await this.release(permits);
  }
}
