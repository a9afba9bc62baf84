import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { Semaphore } from 'zookeeper-concurrent';
import { onBothEnsembles, RealWorld } from '../support/world.js';
import { MODES, roundTrips, track, untilQueued } from '../support/waiting.js';

const MAX_INT = 2 ** 31 - 1;

const KINDS = MODES.flatMap(({ mode, fair }) => [
  { kind: `${mode} leased`, fair, leased: true },
  { kind: `${mode} ownerless`, fair, leased: false },
]);

onBothEnsembles((world) => {
  describe.each(KINDS)('$kind permits', ({ fair, leased }) => {
    /** One semaphore as several clients see it, all attached before it is resized. */
    async function semaphores(count, size) {
      const path = world.path();
      const clients = await world.clients(count);
      const each = clients.map((zk) => new Semaphore(zk, path, size, { fair, leased }));
      await Promise.all(each.map((it) => it.availablePermits()));
      return { path, clients, each };
    }

    test('a raised size wakes as many waiters as it has room for, in order', async () => {
      const { clients, each } = await semaphores(4, 0);
      const [admin, ...users] = each;
      const calls: any[] = [];
      for (const user of users) await untilQueued(admin, calls.push(track(user.acquire(2))));
      await admin.setPermits(5);
      await Promise.all([calls[0].outcome, calls[1].outcome]);
      await roundTrips(clients[3]);
      expect([calls[2].settled, await admin.availablePermits()]).toEqual([false, 1]);
      await admin.setPermits(6);
      await calls[2].outcome;
      await Promise.all(users.map((user) => user.release(2)));
      expect(await admin.availablePermits()).toBe(6);
    });

    test("a raised size wakes one client's several waiters", async () => {
      const { each } = await semaphores(2, 0);
      const [admin, user] = each;
      const calls = [user.acquire(), user.acquire(), user.acquire()];
      await untilQueued(user, 3);
      await admin.setPermits(3);
      await Promise.all(calls);
      expect(await admin.availablePermits()).toBe(0);
      await user.release(3);
    });

    test.each([
      ['setPermits', 1],
      ['reducePermits', 2],
    ])('%s evicts nobody, and admits nobody until the excess is back', async (method, argument) => {
      const { clients, each } = await semaphores(4, 3);
      const [late, ...holders] = each;
      const holds: any[] = [];
      for (const holder of holders) holds.push(await holder.acquire());
      await late[method](argument);
      const call = track(late.acquire());
      await untilQueued(late, 1);
      for (const [index, holder] of holders.entries()) {
        await roundTrips(clients[0]);
        expect([call.settled, await late.availablePermits()]).toEqual([false, index - 2]);
        expect(holds[index]?.isValid()).toBe(leased ? true : undefined);
        await holder.release();
      }
      await call.outcome;
      await late.release();
      expect(await late.availablePermits()).toBe(1);
    });

    test("a lowered size also stops the hand-off among the lowering client's own callers", async () => {
      const { clients, each } = await semaphores(1, 1);
      const [it] = each;
      await it.acquire();
      const next = track(it.acquire());
      await untilQueued(it, 1);
      await it.setPermits(0);
      await it.release();
      await roundTrips(clients[0]);
      expect(next.settled).toBe(false);
      await it.setPermits(1);
      await next.outcome;
      await it.release();
    });

    if (world instanceof RealWorld) {
      test('one who acquires while the size is being lowered keeps its permits, and keeps others out', async () => {
        const { clients, each } = await semaphores(2, 3);
        const [admin, user] = each;
        const write = world.proxyOf(clients[0]).holdRequest((request) => request.write);
        const lowered = admin.setPermits(2);
        await write.reached;
        const hold = await user.acquire(3);
        write.release();
        await lowered;
        expect(await admin.tryAcquire()).toBe(false);
        expect(hold?.isValid()).toBe(leased ? true : undefined);
        await user.release(3);
        expect([await admin.tryAcquire(3), await admin.tryAcquire(2)]).toEqual([false, true]);
        await admin.release(2);
      });
    }

    test('setPermits is idempotent, whoever repeats it', async () => {
      const { each } = await semaphores(3, 2);
      await each[0].acquire();
      await Promise.all([...each, ...each].map((it) => it.setPermits(5)));
      expect(await firstValueFrom(each[1].state$)).toMatchObject({ permits: 5, available: 4 });
      await each[0].release();
    });

    test('overlapping reductions each count once, and may go below zero', async () => {
      const { each } = await semaphores(3, 4);
      await Promise.all([...each, ...each].map((it) => it.reducePermits(1)));
      expect([await each[0].availablePermits(), await each[0].tryAcquire(0)]).toEqual([-2, false]);
    });

    test('drainPermits takes what is free, which release gives back', async () => {
      const { each } = await semaphores(2, 5);
      const [holder, drainer] = each;
      await holder.acquire(2);
      expect([await drainer.drainPermits(), await drainer.drainPermits()]).toEqual([3, 0]);
      expect(await holder.tryAcquire()).toBe(false);
      await Promise.all([drainer.release(3), holder.release(2)]);
      expect(await holder.availablePermits()).toBe(5);
    });

    test('overlapping drains take every permit once', async () => {
      const { each } = await semaphores(3, 7);
      const drained = await Promise.all(each.map((it) => it.drainPermits()));
      expect(drained.toSorted((a, b) => a - b)).toEqual([0, 0, 7]);
      await each[drained.indexOf(7)].release(7);
    });

    test('drainPermits gives a debt as it was, and cancels it', async () => {
      const { each } = await semaphores(2, 3);
      await each[0].acquire(3);
      await each[1].reducePermits(2);
      expect([await each[1].drainPermits(), await each[1].availablePermits()]).toEqual([-2, 0]);
      await each[0].release(3);
      expect(await each[1].availablePermits()).toBe(3);
    });

    test('drained permits return with the end of their client only if they are leased', async () => {
      const { clients, each } = await semaphores(2, 3);
      await each[0].drainPermits();
      await clients[0].close();
      expect(await each[1].availablePermits()).toBe(leased ? 3 : 0);
    });

    test('after a resize, the first number and the present one may acquire, and any other may only look', async () => {
      const { path, clients, each } = await semaphores(1, 2);
      await each[0].setPermits(4);
      const named = (size) => new Semaphore(clients[0], path, size, { fair, leased });
      for (const size of [2, 4]) expect(await named(size).withPermits(4, () => 'granted')).toBe('granted');
      for (const size of [1, 3, 9]) {
        expect(await named(size).availablePermits()).toBe(4);
        await expect(named(size).acquire()).rejects.toMatchObject({
          code: 'MISMATCH',
          message: expect.stringContaining(`setPermits(${size})`),
        });
      }
      const fixed = named(1);
      await fixed.setPermits(1);
      expect([await fixed.tryAcquire(2), await fixed.withPermits(1, () => 'granted')]).toEqual([
        false,
        'granted',
      ]);
    });

    test('a bad size, or an underflow, is refused and changes nothing', async () => {
      const { each } = await semaphores(1, 0);
      const [it] = each;
      for (const size of [1.5, NaN, MAX_INT + 1])
        await expect(it.setPermits(size)).rejects.toThrow(RangeError);
      await expect(it.setPermits('3' as never)).rejects.toThrow(TypeError);
      await expect(it.reducePermits(-1)).rejects.toThrow(RangeError);
      await it.reducePermits(MAX_INT);
      await expect(it.reducePermits(2)).rejects.toThrow(RangeError);
      expect(await it.availablePermits()).toBe(-MAX_INT);
    });
  });
});
