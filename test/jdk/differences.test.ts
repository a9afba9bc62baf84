/** What the library does where it departs from the JDK: one test for each reason that the replayer gives. */
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  IllegalMonitorStateError,
  ReentrantReadWriteLock,
  Semaphore,
  Task,
  TimeUnit,
} from 'zookeeper-concurrent';
import { untilQueued } from '../support/waiting.js';
import { onBothEnsembles, until } from '../support/world.js';
import { DIFFERENCES } from './replayer/plan.js';

onBothEnsembles((world) => {
  describe.each([true, false])('with fair: %s', (fair) => {
    async function twice<T>(make: (zk, path) => T): Promise<T[]> {
      const path = world.path();
      return (await world.clients(2)).map((zk) => make(zk, path));
    }
    const locks = () => twice((zk, path) => new ReentrantReadWriteLock(zk, path, { fair }));
    const semaphores = () => twice((zk, path) => new Semaphore(zk, path, 2, { fair }));

    /** Runs `check` while one permit is free and a request for two waits. */
    async function withPermitBehindWaiter(check) {
      const [holder, waiter] = await semaphores();
      await holder.acquire();
      const served = waiter.withPermits(2, () => {});
      await untilQueued(holder, 1);
      await check(holder);
      await holder.release();
      await served;
    }

    /** Runs `check` as a reader, while another client waits to write. */
    async function withWriterQueued(check) {
      const [reader, writer] = await locks();
      const hold = await reader.readLock().lock();
      const written = Task.run(() => writer.writeLock().withLock(() => {}));
      await untilQueued(reader, 1);
      await check(reader);
      await hold.release();
      await written;
    }

    test(DIFFERENCES.barging, () =>
      withPermitBehindWaiter(async (it) => {
        const tries = [await it.tryAcquire(), await it.tryAcquire(10, TimeUnit.MILLISECONDS)];
        expect([...tries, await it.availablePermits()]).toEqual([false, false, 1]);
      }),
    );

    test(DIFFERENCES.drain, () =>
      withPermitBehindWaiter(async (it) => {
        expect([await it.drainPermits(), await it.availablePermits()]).toEqual([0, 1]);
      }),
    );

    test(DIFFERENCES.upgrade, async () => {
      const [it] = await locks();
      await it.readLock().withLock(async (hold) => {
        await expect(it.writeLock().lock()).rejects.toThrow(IllegalMonitorStateError);
        expect(await it.writeLock().tryLock(1, TimeUnit.HOURS)).toBe(false);
        expect([hold.isValid(), await it.hasQueuedThreads()]).toEqual([true, false]);
      });
    });

    test(DIFFERENCES.awaitWithReadHold, async () => {
      const [it] = await locks();
      const condition = it.writeLock().newCondition();
      await it.writeLock().withLock(() =>
        it.readLock().withLock(async () => {
          await expect(condition.await()).rejects.toThrow(IllegalMonitorStateError);
          expect([it.getWriteHoldCount(), it.getReadHoldCount(), await it.hasWaiters(condition)]).toEqual([
            1,
            1,
            false,
          ]);
        }),
      );
    });

    test(DIFFERENCES.readLockCount, async () => {
      const [own, other] = await locks();
      await own.readLock().withLock(async () => {
        await own.readLock().withLock(() => until(async () => (await other.getReadLockCount()) === 2));
        expect(await own.getReadLockCount()).toBe(1);
        await until(async () => (await other.getReadLockCount()) === 1);
      });
    });

    test(DIFFERENCES.threads, () =>
      withWriterQueued(async (it) => {
        expect(await it.getQueuedThreads()).toEqual([]);
        expect(await firstValueFrom(it.state$)).toMatchObject({
          holders: [{ name: 'c0', mode: 'shared' }],
          waiters: [{ name: 'c1', mode: 'exclusive' }],
        });
      }),
    );

    test(DIFFERENCES.unownedRelease, async () => {
      const [holder, other] = await semaphores();
      await using hold = await holder.acquire();
      await expect(other.release()).rejects.toThrow(IllegalMonitorStateError);
      expect([hold!.isValid(), await other.availablePermits()]).toEqual([true, 1]);
    });

    test(DIFFERENCES.negativeSize, async () => {
      const zk = await world.connect();
      expect(() => new Semaphore(zk, world.path(), -1, { fair })).toThrow(RangeError);
    });
  });
});
