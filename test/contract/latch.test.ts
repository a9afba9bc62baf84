import { describe, expect, test } from 'vitest';
import { CountDownLatch, TimeUnit } from 'zookeeper-concurrent';
import { record, untilWatching } from '../support/recording.js';
import { onBothEnsembles, RealWorld, SHORT_SESSION, until } from '../support/world.js';
import { roundTrips, track } from '../support/waiting.js';

const { MILLISECONDS, NANOSECONDS } = TimeUnit;

onBothEnsembles((world) => {
  describe('a CountDownLatch', () => {
    async function setUp(count) {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [latch, remote] = [zk, other].map((client) => new CountDownLatch(client, path, count));
      return { zk, other, path, latch, remote };
    }

    test('releases every waiter at zero and no sooner, and then stays open', async () => {
      const { zk, path, latch, remote } = await setUp(2);
      using counts = record(latch.count$);
      const waiters = [latch.await(), remote.await(), latch.await(2 ** 31 + 1, MILLISECONDS)].map(track);
      await until(() => counts.values.length > 0);
      await remote.countDown();
      await expect.poll(() => counts.values).toEqual([2, 1]);
      await roundTrips(zk);
      expect(waiters.map(({ settled }) => settled)).toEqual([false, false, false]);

      await latch.countDown();
      expect(await Promise.all(waiters.map(({ outcome }) => outcome))).toEqual([undefined, undefined, true]);
      await latch.countDown();
      await latch.countDown({ id: 'late' });
      expect(await new CountDownLatch(zk, path, 2).getCount()).toBe(0);
      await expect.poll(() => counts.values).toEqual([2, 1, 0]);
    });

    test('is open from the start with a count of zero, however short the timeout and slow the link', async () => {
      const { zk, latch } = await setUp(0);
      if (world instanceof RealWorld) world.proxyOf(zk).delay(20);
      expect([await latch.await(1, NANOSECONDS), await latch.await(-1, NANOSECONDS)]).toEqual([true, true]);
    });

    test('gives false when the time is up, and no sooner', async () => {
      const { latch } = await setUp(1);
      expect([await latch.await(0, MILLISECONDS), await latch.await(-1, MILLISECONDS)]).toEqual([
        false,
        false,
      ]);
      const started = performance.now();
      expect(await latch.await(20, MILLISECONDS)).toBe(false);
      expect(performance.now() - started).toBeGreaterThanOrEqual(20);
      expect(await latch.getCount()).toBe(1);
    });

    test('rejects an aborted waiter alone, and an aborted signal even when open', async () => {
      const { zk, latch, remote } = await setUp(1);
      const giveUp = new AbortController();
      const { signal } = giveUp;
      const [quitter, patient] = [latch.await({ signal }), latch.await()].map(track);
      await roundTrips(zk);
      giveUp.abort();
      expect(await quitter.outcome).toBe(signal.reason);
      await remote.countDown();
      expect(await patient.outcome).toBeUndefined();
      await expect(latch.await(1, MILLISECONDS, { signal })).rejects.toBe(signal.reason);
    });

    test('counts each of many simultaneous count-downs once', async () => {
      const { latch, remote } = await setUp(100);
      await Promise.all(Array.from({ length: 90 }, (_, i) => (i % 2 ? latch : remote).countDown()));
      expect(await latch.getCount()).toBe(10);
    });

    test('counts an id once: at the same moment, from any client, and after a restart', async () => {
      const { zk, other, path, latch, remote } = await setUp(20);
      const ids = ['a', 'A', 'a/b', 'a%2Fb', '.', '..', '~state', '🙂', 'lock-0000000001'];
      const countAll = (each) => Promise.all(ids.map((id) => each.countDown({ id })));
      await Promise.all([latch, latch, remote].map(countAll));
      await Promise.all([zk.close(), other.close()]);
      const restarted = new CountDownLatch(await world.connect(), path, 20);
      await countAll(restarted);
      expect(await restarted.getCount()).toBe(20 - ids.length);
    });

    test('says in toString what count it last saw, its own count-downs included', async () => {
      const { path, latch, remote } = await setUp(4);
      const saying = (count) => `CountDownLatch(${path})[Count = ${count}, as last seen]`;
      await latch.countDown();
      expect([String(latch), String(remote)]).toEqual([saying(3), saying(4)]);
      await latch.countDown({ id: 'a' });
      await remote.await(0, MILLISECONDS);
      expect([String(latch), String(remote)]).toEqual([saying(2), saying(2)]);
      await remote.countDown();
      await latch.getCount();
      expect(String(latch)).toBe(saying(1));
    });

    test('forgets its ids when destroyed', async () => {
      const { zk, path, latch } = await setUp(2);
      await latch.countDown({ id: 'a' });
      await latch.destroy();
      const fresh = new CountDownLatch(zk, path, 2);
      await fresh.countDown({ id: 'a' });
      expect(await fresh.getCount()).toBe(1);
    });

    test('counts an id once when one client gives it many times together', async () => {
      const { latch } = await setUp(10);
      await Promise.all('aaaaabbbbb'.split('').map((id) => latch.countDown({ id })));
      expect(await latch.getCount()).toBe(8);
    });

    test('times out during an outage, and a patient waiter outlives an expiry', async () => {
      const { path, remote } = await setUp(1);
      const zk = await world.connect(SHORT_SESSION);
      const latch = new CountDownLatch(zk, path, 1);
      const waiter = track(latch.await());
      await untilWatching(world);
      world.partition(zk);
      expect(await latch.await(5, MILLISECONDS)).toBe(false);
      world.heal(zk);
      await roundTrips(zk);
      await world.expire(zk);
      expect(waiter.settled).toBe(false);
      await remote.countDown();
      expect(await waiter.outcome).toBeUndefined();
    });
  });
});
