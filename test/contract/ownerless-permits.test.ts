import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  DestroyedError,
  MismatchError,
  Semaphore,
  TimeoutError,
  TimeUnit,
  UnsupportedOperationError,
} from 'zookeeper-concurrent';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import { MODES, track, untilQueued } from '../support/waiting.js';

onBothEnsembles((world) => {
  describe.each(MODES)('$mode ownerless permits', ({ fair }) => {
    /** One counter, as seen by a client for each of these options. */
    async function counters(permits, ...options) {
      const path = world.path();
      const clients = await Promise.all(options.map((each) => world.connect(each)));
      return {
        path,
        clients,
        each: clients.map((zk) => new Semaphore(zk, path, permits, { fair, leased: false })),
      };
    }

    test('give no Hold, and stay taken when their taker goes', async () => {
      const { clients, each } = await counters(3, {}, {});
      expect(await each[0].acquire(2)).toBeUndefined();
      await expect(each[0].tryHold()).rejects.toThrow(UnsupportedOperationError);
      await clients[0].close();
      expect(await each[1].availablePermits()).toBe(1);
    });

    test('outlive the client that released them', async () => {
      const { clients, each } = await counters(-1, {}, {});
      await each[0].release(3);
      await clients[0].close();
      expect([await each[1].tryAcquire(3), await each[1].tryAcquire(2)]).toEqual([false, true]);
    });

    test('are each taken exactly once when releases and acquires overlap', async () => {
      const { each } = await counters(0, {}, {}, {});
      const weights = [1, 2, 3, 1, 2, 3];
      await Promise.all(each.flatMap((it) => weights.flatMap((n) => [it.acquire(n), it.release(n)])));
      expect([await each[0].availablePermits(), await each[0].getQueueLength()]).toEqual([0, 0]);
    });

    test('let exactly as many overlapping tries succeed as there are permits', async () => {
      const { each } = await counters(5, {}, {}, {});
      const tries = await Promise.all(
        each.flatMap((it) => [it.tryAcquire(), it.tryAcquire(), it.tryAcquire()]),
      );
      expect([tries.filter(Boolean).length, await each[0].availablePermits()]).toEqual([5, 0]);
    });

    test('serve waiters in order, and show them in state$', async () => {
      const { each } = await counters(0, { name: 'a' }, { name: 'b' });
      const [a, b] = each;
      const order: number[] = [];
      const calls: Promise<unknown>[] = [];
      for (const [index, it] of [a, b, a].entries()) {
        calls.push(it.acquire(3 - index).then(() => order.push(index)));
        await untilQueued(a, index + 1);
      }
      await b.release();
      expect(await firstValueFrom(b.state$)).toMatchObject({
        available: 1,
        holders: [],
        waiters: [
          { name: 'a', permits: 3 },
          { name: 'b', permits: 2 },
          { name: 'a', permits: 1 },
        ],
      });
      for (const [index, permits] of [2, 2, 1].entries()) {
        await b.release(permits);
        await until(() => order.length > index);
      }
      await Promise.all(calls);
      expect(order).toEqual([0, 1, 2]);
    });

    test('go to those behind a large request when it times out', async () => {
      const { each } = await counters(1, {}, {});
      const large = track(each[0].tryAcquire(2, 100, TimeUnit.MILLISECONDS));
      await until(async () => large.settled || (await each[1].hasQueuedThreads()));
      await each[1].acquire();
      expect([await large.outcome, await each[0].availablePermits()]).toEqual([false, 0]);
    });

    test('are either taken or left when an abort races a release', async () => {
      const { clients, each } = await counters(0, {}, {});
      for (let lead = 0; lead < 6; lead++) {
        const giveUp = new AbortController();
        const call = track(each[0].acquire({ signal: giveUp.signal }));
        await untilQueued(each[1], 1);
        const released = each[1].release();
        for (let i = 0; i < lead; i++) await clients[0].exists('/');
        giveUp.abort();
        const [outcome] = await Promise.all([call.outcome, released]);
        expect([outcome, await each[1].drainPermits()]).toEqual(
          outcome ? [giveUp.signal.reason, 1] : [undefined, 0],
        );
      }
    });

    test('come back from withPermits however it ends', async () => {
      const { each } = await counters(2, {});
      const [it] = each;
      expect(await it.withPermits(2, async (hold) => [hold, await it.availablePermits()])).toEqual([
        undefined,
        0,
      ]);
      await expect(it.withPermits(1, () => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
      await expect(it.withPermits(3, () => {}, { timeout: 10 })).rejects.toThrow(TimeoutError);
      expect(await it.availablePermits()).toBe(2);
    });

    test('pass over a waiter that has died, which queues again if it comes back', async () => {
      const { clients, each } = await counters(0, SHORT_SESSION, {});
      const returning = each[0].acquire();
      await untilQueued(each[1], 1);
      world.partition(clients[0]);
      await each[1].release();
      await each[1].acquire();
      world.heal(clients[0]);
      await untilQueued(each[1], 1);
      await each[1].release();
      await returning;
      expect(await each[1].availablePermits()).toBe(0);
    });

    test('give a timed try false while the ensemble is unreachable, and take nothing later', async () => {
      const { clients, each } = await counters(1, {}, {});
      await each[0].availablePermits();
      world.partition(clients[0]);
      expect(await each[0].tryAcquire(10, TimeUnit.MILLISECONDS)).toBe(false);
      world.heal(clients[0]);
      expect(await each[0].availablePermits()).toBe(1);
    });

    test('fail every waiter on destroy(), not only the first', async () => {
      const { each } = await counters(0, {}, {});
      const calls = [each[0], each[0], each[1]].map((it) => track(it.acquire()));
      await untilQueued(each[1], 3);
      await each[1].destroy();
      for (const { outcome } of calls) expect(await outcome).toBeInstanceOf(DestroyedError);
    });

    test.each([true, false])('do not share a path with the other mode (first leased: %s)', async (leased) => {
      const { path, clients } = await counters(1, {});
      await using _inUse = await new Semaphore(clients[0], path, 1, { fair, leased }).acquire();
      const other = new Semaphore(clients[0], path, 1, { fair, leased: !leased });
      await expect(other.acquire()).rejects.toThrow(MismatchError);
    });
  });
});
