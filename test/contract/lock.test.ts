import { describe, expect, test } from 'vitest';
import { HoldLostError, ReentrantLock, Task, TimeUnit } from 'zookeeper-concurrent';
import { onBothEnsembles, until } from '../support/world.js';
import { lineAt, MODES, track, untilInLine } from '../support/waiting.js';

onBothEnsembles((world) => {
  test('a lock is unfair by default', async () => {
    expect(new ReentrantLock(await world.connect(), world.path()).isFair()).toBe(false);
  });

  describe.each(MODES)('a ReentrantLock that is $mode', ({ fair }) => {
    async function setUp() {
      const clients = await world.clients(2);
      const path = world.path();
      const [lock, rival] = clients.map((zk) => new ReentrantLock(zk, path, { fair }));
      return { zk: clients[0], path, lock, rival };
    }

    test('counts each way of re-entering, past any waiter, and is free after as many unlocks', async () => {
      const { zk, path, lock, rival } = await setUp();
      expect(await rival.isLocked()).toBe(false);
      await Task.run(async () => {
        const { fencingToken } = await lock.lock();
        const waiter = track(rival.withLock(() => 'served'));
        await untilInLine(zk, path, 2);
        expect((await lock.lockInterruptibly()).fencingToken).toBe(fencingToken);
        expect((await lock.tryHold())!.fencingToken).toBe(fencingToken);
        expect(await lock.withLock((hold) => hold.fencingToken)).toBe(fencingToken);
        expect([await lock.tryLock(), await lock.tryLock(0, TimeUnit.SECONDS)]).toEqual([true, true]);
        for (let count = 5; count > 0; count--) {
          expect([lock.getHoldCount(), await rival.isLocked(), waiter.settled]).toEqual([count, true, false]);
          await lock.unlock();
        }
        expect(lock.isHeldByCurrentThread()).toBe(false);
        expect(await waiter.outcome).toBe('served');
      });
    });

    test('refuses an aborted signal even on re-entry, and keeps the count', async () => {
      const { lock } = await setUp();
      const signal = AbortSignal.abort();
      await lock.withLock(async () => {
        await expect(lock.lockInterruptibly({ signal })).rejects.toBe(signal.reason);
        expect(lock.getHoldCount()).toBe(1);
      });
    });

    test('lets the holds of one owner be released in any order', async () => {
      const { lock, rival } = await setUp();
      const [outer, inner] = await Task.run(async () => [await lock.lock(), await lock.lock()]);
      await outer.release();
      expect([outer.isValid(), inner.isValid(), await rival.tryLock()]).toEqual([false, true, false]);
      await inner.release();
      expect(await rival.isLocked()).toBe(false);
    });

    test('gives each grant a higher token that fits 64 signed bits, also on a new parent', async () => {
      const { zk, path, lock, rival } = await setUp();
      const tokens: bigint[] = [];
      const note = (each) => each.withLock((hold) => tokens.push(hold.fencingToken));
      // More local callers than one node's token has room for.
      await Promise.all([...Array(fair ? 4 : 300).fill(lock), rival, rival].map(note));
      await zk.delete(path).catch((error) => expect(error.code).toBe('NO_NODE'));
      await note(rival);
      expect(tokens.filter((token, i) => token <= (tokens[i - 1] ?? 0n))).toEqual([]);
      expect(tokens.at(-1)).toBeLessThan(2n ** 63n);
    });

    test('does not let in a waiter whose node was deleted, but has it queue again', async () => {
      const { zk, path, lock, rival } = await setUp();
      await lock.lock();
      const [held] = await lineAt(zk, path);
      const waiter = track(rival.lock());
      await untilInLine(zk, path, 2);
      await zk.delete(`${path}/${(await lineAt(zk, path)).find((name) => name !== held)}`);
      await lock.unlock();
      await until(() => waiter.settled);
      expect(await lineAt(zk, path)).toHaveLength(1);
      await rival.unlock();
    });

    test('tells a holder whose node was deleted, on release, and the next token is higher', async () => {
      const { zk, path, lock, rival } = await setUp();
      const hold = await lock.lock();
      await zk.delete(`${path}/${(await lineAt(zk, path))[0]}`);
      await using next = await rival.lock();
      expect(next.fencingToken).toBeGreaterThan(hold.fencingToken);
      await expect(lock.unlock()).rejects.toThrow(HoldLostError);
      expect(await lock.isLocked()).toBe(true);
    });
  });
});
