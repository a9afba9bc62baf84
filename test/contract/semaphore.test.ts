import { describe, expect, test } from 'vitest';
import { IllegalMonitorStateError, Semaphore, Task, TimeUnit } from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { onBothEnsembles } from '../support/world.js';
import { MODES, roundTrips, track, untilQueued } from '../support/waiting.js';

const { MILLISECONDS } = TimeUnit;

onBothEnsembles((world) => {
  describe.each(MODES)('a Semaphore that is $mode', ({ fair }) => {
    async function setUp(permits) {
      const clients = await world.clients(3);
      const path = world.path();
      const [a, b, c] = clients.map((zk) => new Semaphore(zk, path, permits, { fair }));
      return { clients, path, a, b, c };
    }

    test('counts permits by weight, in each form of acquiring', async () => {
      const { a, b } = await setUp(13);
      await a.acquire(2);
      await a.acquire({ signal: new AbortController().signal });
      await a.acquireUninterruptibly();
      await a.tryHold(2);
      expect([await a.tryAcquire(), await a.tryAcquire(2)]).toEqual([true, true]);
      expect([await a.tryAcquire(5, MILLISECONDS), await a.tryAcquire(2, 5, MILLISECONDS)]).toEqual([
        true,
        true,
      ]);
      expect(await b.availablePermits()).toBe(1);
      expect([await b.tryAcquire(2), await b.tryAcquire(2, 1, MILLISECONDS)]).toEqual([false, false]);
      expect(await b.withPermits(1, () => a.availablePermits())).toBe(0);
      await a.release(12);
      expect(await b.availablePermits()).toBe(13);
    });

    test('never has more permits out than its size', async () => {
      const { clients, a, b, c } = await setUp(4);
      const levels: number[] = [];
      let out = 0;
      const use = (semaphore, permits) =>
        semaphore.withPermits(permits, async () => {
          levels.push((out += permits));
          await clients[0].exists('/');
          out -= permits;
        });
      await Promise.all([a, b, c].flatMap((each) => [1, 3, 2, 1, 4, 2].map((permits) => use(each, permits))));
      expect(Math.max(...levels)).toBe(4);
    });

    test('has a large request at the head hold up smaller ones, until it gives up', async () => {
      const { a, b, c } = await setUp(3);
      using states = record(a.state$);
      await using _held = await a.acquire(2);
      const giveUp = new AbortController();
      const large = track(b.acquire(3, { signal: giveUp.signal }));
      await untilQueued(a, 1);
      expect(await c.tryAcquire()).toBe(false);
      const small = track(c.acquire());
      await expect
        .poll(() => states.values.at(-1))
        .toMatchObject({
          permits: 3,
          available: 1,
          holders: [{ name: 'c0', permits: 2 }],
          waiters: [{ permits: 3 }, { permits: 1 }],
        });
      expect(small.settled).toBe(false);
      giveUp.abort();
      expect(await large.outcome).toBe(giveUp.signal.reason);
      await (await small.outcome).release();
    });

    test('admits a waiter when any holder releases, not just the one before it', async () => {
      const { a, b, c } = await setUp(2);
      await a.acquire();
      await using _later = await b.acquire();
      const waiter = c.withPermits(1, () => 'served');
      await untilQueued(a, 1);
      await a.release();
      expect(await waiter).toBe('served');
    });

    test('admits as many waiters as one release makes room for', async () => {
      const { a, b, c } = await setUp(4);
      await a.acquire(4);
      const waiters = Promise.all([b, c, b, c].map((each) => each.acquire()));
      await untilQueued(b, fair ? 4 : 3);
      await a.release(4);
      const holds = await waiters;
      expect(await a.availablePermits()).toBe(0);
      await Promise.all(holds.map((hold) => hold.release()));
    });

    test('keeps the rest of a partly released hold, in its place', async () => {
      const { clients, a, b } = await setUp(5);
      const hold = await a.acquire(5);
      const waiter = track(b.acquire(2));
      await untilQueued(a, 1);
      await a.release();
      await roundTrips(clients[1]);
      expect([waiter.settled, await b.availablePermits()]).toEqual([false, 1]);
      await a.release();
      await using _granted = await waiter.outcome;
      expect([hold.isValid(), await b.availablePermits()]).toEqual([true, 0]);
      await hold.release();
      expect(await b.availablePermits()).toBe(3);
    });

    test('takes back overlapping partial releases, each once', async () => {
      const { a, b } = await setUp(5);
      await a.acquire(5);
      await Promise.all([a.release(), a.release(2), a.release()]);
      expect(await b.availablePermits()).toBe(4);
      await a.release();
    });

    test('refuses to release more than this object holds, and names the other mode', async () => {
      const { clients, path, a } = await setUp(3);
      await a.acquire(2);
      const twin = new Semaphore(clients[0], path, 3, { fair });
      for (const call of [() => a.release(3), () => twin.release()]) {
        await expect(call()).rejects.toThrow(IllegalMonitorStateError);
        await expect(call()).rejects.toThrow('leased: false');
      }
      expect(await a.availablePermits()).toBe(1);
      await Task.run(() => a.release(2));
      await a.withPermits(1, () => expect(a.release()).rejects.toThrow(IllegalMonitorStateError));
    });

    test('grants and takes back zero permits when none are free', async () => {
      const { a } = await setUp(0);
      expect([await a.tryAcquire(0), await a.tryAcquire()]).toEqual([true, false]);
      await a.release(0);
      expect(await a.withPermits(0, () => a.availablePermits())).toBe(0);
    });

    test('never gives more than the least number among its holders and the caller', async () => {
      const { clients, path, a } = await setUp(2);
      const larger = new Semaphore(clients[1], path, 9, { fair });
      await a.withPermits(1, async () => {
        expect([await larger.availablePermits(), await larger.tryAcquire(2)]).toEqual([1, false]);
      });
      await larger.withPermits(2, async () => {
        expect([await a.tryAcquire(), await a.drainPermits()]).toEqual([false, 0]);
      });
    });
  });
});
