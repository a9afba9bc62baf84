/** What one version stored, and then left, opens whole in the other. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { started } from '../faults/calls.js';
import { inBothOrders, type Side } from './releases.js';

const TEXT = { encode: (value: string) => value, decode: (data: Buffer) => data.toString() };

inBothOrders((meet) => {
  test('atomics', async () => {
    const { path, first, second } = await meet();
    await new first.AtomicLong(first.zk, `${path}/long`, 2n ** 62n).incrementAndGet();
    await new first.AtomicReference<object>(first.zk, `${path}/json`, {}).set({ colours: ['red', null] });
    await new first.AtomicReference(first.zk, `${path}/text`, '', { codec: TEXT }).set('größe');
    await first.zk.close();

    expect(await new second.AtomicLong(second.zk, `${path}/long`).incrementAndGet()).toBe(2n ** 62n + 2n);
    const json = new second.AtomicReference<object>(second.zk, `${path}/json`, {});
    expect(await json.compareAndSet({ colours: ['red', null] }, {})).toBe(true);
    expect(
      await new second.AtomicReference(second.zk, `${path}/text`, '', { codec: TEXT }).getAndSet(''),
    ).toBe('größe');
  });

  test('a latch, with the ids that it has counted', async () => {
    const { path, first, second } = await meet();
    await new first.CountDownLatch(first.zk, path, 3).countDown({ id: 'shard/1.a' });
    await new first.CountDownLatch(first.zk, path, 3).countDown();
    await first.zk.close();

    const latch = new second.CountDownLatch(second.zk, path, 3);
    await latch.countDown({ id: 'shard/1.a' });
    expect(await latch.getCount()).toBe(1);
    await latch.countDown();
    await latch.await();
    await expect(new second.CountDownLatch(second.zk, path, 4).getCount()).rejects.toThrow(
      second.MismatchError,
    );
  });

  test('a barrier that has tripped, and then been broken', async () => {
    const { path, first, second } = await meet();
    const before = new first.CyclicBarrier(first.zk, path, 2);
    await Promise.all([before.await(), before.await()]);
    await expect(before.await(0, first.TimeUnit.SECONDS)).rejects.toThrow(first.TimeoutError);
    await first.zk.close();

    const barrier = new second.CyclicBarrier(second.zk, path, 2);
    expect(await firstValueFrom(barrier.state$)).toEqual({
      parties: 2,
      waiting: 0,
      broken: true,
      generation: 1,
    });
    await barrier.reset();
    expect(new Set(await Promise.all([barrier.await(), barrier.await()]))).toEqual(new Set([0, 1]));
    expect((await firstValueFrom(barrier.state$)).generation).toBe(2);
  });

  test('a queue, with an item that was being worked on and one that was returned', async () => {
    const { path, first, second } = await meet();
    const before = new first.BlockingQueue<string>(first.zk, path, { capacity: 5 });
    for (const item of ['taken', 'claimed', 'returned', 'waiting']) await before.put(item);
    await before.take();
    await new Promise((working) => started(before.withItem((item) => new Promise(() => working(item)))));
    await expect(before.withItem(() => Promise.reject(new Error('no')))).rejects.toThrow('no');
    await first.zk.close();

    const queue = new second.BlockingQueue<string>(second.zk, path, { capacity: 5 });
    expect([await queue.size(), await queue.peek()]).toEqual([3, 'claimed']);
    expect([await queue.take(), await queue.take(), await queue.take(), await queue.poll()]).toEqual([
      'claimed',
      'returned',
      'waiting',
      undefined,
    ]);
    expect(await queue.remainingCapacity()).toBe(5);
  });

  test('a topic that has dropped old messages', async () => {
    const { path, first, second } = await meet();
    const before = new first.Topic<string>(first.zk, path, { retain: 2 });
    for (const message of ['dropped', 'kept', 'latest']) await before.publish(message);
    await first.zk.close();

    const topic = new second.Topic<string>(second.zk, path, { retain: 2 });
    const next = firstValueFrom(topic.messages$);
    await topic.ready();
    await topic.publish('new');
    expect(await next).toBe('new');
  });

  test('ownerless permits', async () => {
    const { path, first, second } = await meet();
    const before = new first.Semaphore(first.zk, path, 3, { leased: false });
    await before.acquire(2);
    await before.setPermits(6);
    await first.zk.close();

    const semaphore = new second.Semaphore(second.zk, path, 3, { leased: false });
    expect([await semaphore.tryAcquire(5), await semaphore.tryAcquire(4)]).toEqual([false, true]);
  });

  test.each([
    { size: 3, named: 3 },
    { size: 5, named: 3 },
    { size: 5, named: 5 },
    { size: 1, named: 3 },
    { size: 1, named: 1 },
  ])('a semaphore of 3 that was set to $size, for an object made with $named', async ({ size, named }) => {
    const { path, first, second } = await meet();
    const before = new first.Semaphore(first.zk, path, 3);
    await before.withPermits(2, () => before.setPermits(size));
    await first.zk.close();

    const semaphore = new second.Semaphore(second.zk, path, named);
    expect(await semaphore.availablePermits()).toBe(size);
    await using _all = await semaphore.acquire(size);
    expect(await semaphore.tryAcquire()).toBe(false);
  });

  test('a semaphore that each resizes in turn still takes the number in the code', async () => {
    const { path, first, second } = await meet();
    const semaphoreOf = ({ Semaphore, zk }: Side) => new Semaphore(zk, path, 3);
    await semaphoreOf(first).withPermits(1, () => undefined);
    await semaphoreOf(second).setPermits(6);
    await semaphoreOf(first).reducePermits(1);
    await semaphoreOf(second).reducePermits(1);

    for (const semaphore of [first, second].map(semaphoreOf))
      expect(await semaphore.withPermits(4, () => semaphore.availablePermits())).toBe(0);
  });

  test('fencing tokens go on rising', async () => {
    const { path, first, second } = await meet();
    const tokenOf = ({ ReentrantLock, zk }: Side) =>
      new ReentrantLock(zk, path).withLock((hold) => hold.fencingToken);
    const before = await tokenOf(first);

    expect(await tokenOf(second)).toBeGreaterThan(before);
  });

  const STORED: Record<
    string,
    (side: Side, path: string) => { use(): Promise<unknown>; destroy(): Promise<void> }
  > = {
    'an atomic': ({ AtomicLong, zk }, path) =>
      withUse(new AtomicLong(zk, path, 0), (long) => long.incrementAndGet()),
    'a latch': ({ CountDownLatch, zk }, path) =>
      withUse(new CountDownLatch(zk, path, 5), (latch) =>
        latch.countDown({ id: 'a' }).then(() => latch.getCount()),
      ),
    'a barrier': ({ CyclicBarrier, zk }, path) =>
      withUse(new CyclicBarrier(zk, path, 1), (barrier) => barrier.await()),
    'a queue': ({ BlockingQueue, zk }, path) => withUse(new BlockingQueue(zk, path), (queue) => queue.put(1)),
    'a topic': ({ Topic, zk }, path) => withUse(new Topic(zk, path), (topic) => topic.publish(1)),
    'a resized semaphore': ({ Semaphore, zk }, path) =>
      withUse(new Semaphore(zk, path, 1), (semaphore) =>
        semaphore.setPermits(2).then(() => semaphore.availablePermits()),
      ),
  };

  test.each(Object.entries(STORED))(
    '%s can be destroyed by the other, and leaves nothing',
    async (_, make) => {
      const { path, first, second } = await meet();
      const theirs = make(first, path);
      await theirs.use();

      await make(second, path).destroy();

      await expect(theirs.use()).rejects.toThrow(first.DestroyedError);
      await expect.poll(() => second.zk.exists(path)).toBeNull();
    },
  );
});

function withUse<T extends { destroy(): Promise<void> }>(
  primitive: T,
  use: (primitive: T) => Promise<unknown>,
) {
  return { use: () => use(primitive), destroy: () => primitive.destroy() };
}
