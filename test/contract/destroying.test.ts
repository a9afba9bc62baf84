/** Whoever was let through before a `destroy()` passes, however late it hears. */
import { expect, test } from 'vitest';
import { CountDownLatch, CyclicBarrier, DestroyedError, Semaphore } from 'zookeeper-concurrent';
import { duringCut, untilWatching } from '../support/recording.js';
import { track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, until } from '../support/world.js';

onBothEnsembles((world) => {
  test.each([
    [1, undefined],
    [2, expect.any(DestroyedError)],
  ])(
    'a waiter that is cut off while a latch of %i is counted down once and destroyed gets %s',
    async (count, expected) => {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const waiter = track(new CountDownLatch(zk!, path, count).await());
      await untilWatching(world);
      await duringCut(world, zk!, async () => {
        const latch = new CountDownLatch(other!, path, count);
        await latch.countDown();
        await latch.destroy();
      });
      expect(await waiter.outcome).toEqual(expected);
      await expect.poll(() => other!.exists(path)).toBeNull();
    },
  );

  test('a party that is cut off while its barrier trips and is destroyed passes, and a surplus one does not', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const barrier = new CyclicBarrier(other!, path, 2);
    const party = track(new CyclicBarrier(zk!, path, 2).await());
    await until(async () => (await barrier.getNumberWaiting()) === 1);
    await duringCut(world, zk!, async () => {
      expect(await barrier.await()).toBe(0);
      const surplus = track(barrier.await());
      await until(async () => (await barrier.getNumberWaiting()) === 1);
      await barrier.destroy();
      expect(await surplus.outcome).toBeInstanceOf(DestroyedError);
      expect(await new CyclicBarrier(other!, path, 1).await()).toBe(0);
    });
    expect(await party.outcome).toBe(1);
    await new CyclicBarrier(other!, path, 1).destroy();
    await expect.poll(() => other!.exists(path)).toBeNull();
  });

  test('a waiter for permits that is cut off during a destroy hears of it, although no size was stored', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const waiter = track(new Semaphore(zk!, path, 0).acquire());
    await untilInLine(other, path, 1);
    await duringCut(world, zk!, () => new Semaphore(other!, path, 0).destroy());
    expect(await waiter.outcome).toBeInstanceOf(DestroyedError);
  });

  test.each([
    ['a stored size', true],
    ['no stored size', false],
  ])(
    'a new semaphore is not taken for a destroyed one with %s that still has a holder',
    async (_, isStored) => {
      const [zk, path] = [await world.connect(), world.path()];
      const old = new Semaphore(zk, path, 3);
      await using _hold = await old.acquire();
      if (isStored) await old.setPermits(4);
      await old.destroy();
      expect(await new Semaphore(zk, path, 3).withPermits(1, () => 'granted')).toBe('granted');
    },
  );

  test("a new semaphore's caller is not dismissed with the waiters of the one that its client has destroyed", async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const old = new Semaphore(zk, path, 1);
    const hold = await old.acquire();
    const dismissed = track(old.acquire());
    await untilInLine(zk, path, 2);
    await old.destroy();
    const later = track(new Semaphore(zk, path, 1).withPermits(1, () => 'granted'));
    expect(await dismissed.outcome).toBeInstanceOf(DestroyedError);
    await hold.release();
    expect(await later.outcome).toBe('granted');
  });

  test('nor is a new semaphore taken for one that another client has destroyed', async () => {
    const [[zk, other], path] = [await world.clients(2), world.path()];
    await new Semaphore(other!, path, 3).setPermits(4);
    await using _hold = await new Semaphore(zk!, path, 3).acquire();
    await new Semaphore(other!, path, 3).destroy();
    expect(await new Semaphore(zk!, path, 3).withPermits(1, () => 'granted')).toBe('granted');
  });
});
