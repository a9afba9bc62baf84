/** The release knows nothing of these kinds, and must leave them alone. */
import { expect, test } from 'vitest';
import {
  CompletableFuture,
  ExecutorService,
  ConcurrentMap,
  MismatchError,
  Phaser,
  RateLimiter,
  ScheduledExecutorService,
  type Client,
} from 'zookeeper-concurrent';
import { inBothOrders, type Side } from './releases.js';

const NEW_KINDS: Record<string, (zk: Client, path: string) => Promise<unknown>> = {
  Phaser: (zk, path) => new Phaser(zk, path, 2).arrive(),
  CompletableFuture: (zk, path) => new CompletableFuture(zk, path).complete(1),
  ConcurrentMap: (zk, path) => new ConcurrentMap(zk, path).put('k', 1),
  ExecutorService: (zk, path) => new ExecutorService(zk, path).submit(1),
  ScheduledExecutorService: async (zk, path) =>
    (await new ScheduledExecutorService(zk, path).scheduleCron('s', () => {}, '@yearly')).withdraw(),
  RateLimiter: (zk, path) => new RateLimiter(zk, path, 1000).acquire(),
};

const OLD_USES: ((side: Side, path: string) => Promise<unknown>)[] = [
  ({ AtomicLong, zk }, path) => new AtomicLong(zk, path).set(1),
  ({ AtomicReference, zk }, path) => new AtomicReference(zk, path, 0).set(1),
  ({ BlockingQueue, zk }, path) => new BlockingQueue(zk, path).put(1),
  ({ CountDownLatch, zk }, path) => new CountDownLatch(zk, path, 1).countDown(),
  ({ CountDownLatch, zk }, path) => new CountDownLatch(zk, path, 1).destroy(),
  ({ CyclicBarrier, zk }, path) => new CyclicBarrier(zk, path, 1).await(),
  ({ ReentrantLock, zk }, path) => new ReentrantLock(zk, path).tryLock(),
  ({ Semaphore, zk }, path) => new Semaphore(zk, path, 1).tryAcquire(),
  ({ Semaphore, zk }, path) => new Semaphore(zk, path, 1, { leased: false }).release(),
  ({ Topic, zk }, path) => new Topic(zk, path).publish(1),
];

inBothOrders((meet) => {
  test.each(Object.entries(NEW_KINDS))(
    'whichever comes second refuses to share a path with a %s',
    async (_, use) => {
      const { path, first, second } = await meet();
      const stored = async () => (await first.zk.getData(`${path}/~state`))!.stat.mzxid;

      if (first.Phaser === Phaser) await use(first.zk, path);
      else await new first.CountDownLatch(first.zk, path, 2).countDown();
      const before = await stored();

      if (first.Phaser === Phaser)
        for (const oldUse of OLD_USES)
          await expect(oldUse(second, path), String(oldUse)).rejects.toThrow(second.MismatchError);
      else await expect(use(second.zk, path)).rejects.toThrow(MismatchError);
      expect(await stored()).toBe(before);
    },
  );
});
