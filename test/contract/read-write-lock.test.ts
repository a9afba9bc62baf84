import { describe, expect, test } from 'vitest';
import {
  IllegalMonitorStateError,
  ReadWriteLock,
  ReentrantReadWriteLock,
  Task,
  TimeUnit,
  UnsupportedOperationError,
} from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { onBothEnsembles } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';

test('ReadWriteLock is another name for ReentrantReadWriteLock', () => {
  expect(ReadWriteLock).toBe(ReentrantReadWriteLock);
});

onBothEnsembles((world) => {
  describe.each(MODES)('a ReentrantReadWriteLock that is $mode', ({ fair }) => {
    async function setUp() {
      const clients = await world.clients(3);
      const path = world.path();
      const [a, b, c] = clients.map((zk) => new ReentrantReadWriteLock(zk, path, { fair }));
      return { clients, a, b, c };
    }

    test('lets readers in together, and a writer only after the last of them', async () => {
      const { clients, a, b, c } = await setUp();
      const holds = await Promise.all([a, a, b].map((each) => each.readLock().lock()));
      expect([await a.getReadLockCount(), await a.isWriteLocked(), a.isFair()]).toEqual([3, false, fair]);
      expect(holds[0]).not.toHaveProperty('fencingToken');
      const writer = track(c.writeLock().lock());
      await untilQueued(c, 1);
      for (const hold of holds.reverse()) {
        await roundTrips(clients[2]);
        expect(writer.settled).toBe(false);
        await hold.release();
      }
      await using _hold = await writer.outcome;
      expect([await a.getReadLockCount(), await a.isWriteLocked()]).toEqual([0, true]);
      expect([await a.readLock().isLocked(), await a.writeLock().isLocked()]).toEqual([false, true]);
    });

    test('queues a new reader behind a waiting writer, but lets a reader re-enter', async () => {
      const { a, b, c } = await setUp();
      using states = record(c.state$);
      const task = new Task();
      await task.run(() => a.readLock().lock());
      const served: string[] = [];
      const writer = b.writeLock().withLock(() => served.push('writer'));
      await untilQueued(c, 1);
      expect(await c.readLock().tryLock(0, TimeUnit.SECONDS)).toBe(false);
      const reader = c.readLock().withLock(() => served.push('reader'));
      await expect
        .poll(() => states.values.at(-1))
        .toMatchObject({
          holders: [{ name: 'c0', mode: 'shared' }],
          waiters: [
            { name: 'c1', mode: 'exclusive' },
            { name: 'c2', mode: 'shared' },
          ],
        });
      expect(await c.hasQueuedThreads()).toBe(true);
      await task.run(async () => {
        await a.readLock().lock();
        expect([a.getReadHoldCount(), await a.getReadLockCount()]).toEqual([2, 2]);
        await a.readLock().unlock();
        await a.readLock().unlock();
      });
      await Promise.all([writer, reader]);
      expect(served).toEqual(['writer', 'reader']);
    });

    test('admits the readers behind a writer that gives up', async () => {
      const { a, b, c } = await setUp();
      await using _first = await a.readLock().lock();
      const giveUp = new AbortController();
      const writer = track(b.writeLock().lock({ signal: giveUp.signal }));
      await untilQueued(c, 1);
      const reader = c.readLock().lock();
      await untilQueued(c, 2);
      giveUp.abort();
      await using _second = await reader;
      expect(await writer.outcome).toBe(giveUp.signal.reason);
    });

    test.each(['another', 'the same'])('downgrades ahead of a writer queued by %s client', async (whose) => {
      const { clients, a, b, c } = await setUp();
      const task = new Task();
      const written = await task.run(() => a.writeLock().lock());
      const writer = track((whose === 'another' ? b : a).writeLock().lock());
      await untilQueued(a, 1);
      await task.run(async () => {
        await a.readLock().lock();
        expect([a.getWriteHoldCount(), a.getReadHoldCount(), a.isWriteLockedByCurrentThread()]).toEqual([
          1,
          1,
          true,
        ]);
        expect([await c.isWriteLocked(), await a.getReadLockCount()]).toEqual([true, 1]);
        await a.writeLock().unlock();
        await Promise.all(clients.map(roundTrips));
        expect([writer.settled, a.isWriteLockedByCurrentThread(), await c.isWriteLocked()]).toEqual([
          false,
          false,
          false,
        ]);
        await a.readLock().unlock();
      });
      await using next = await writer.outcome;
      expect(next.fencingToken).toBeGreaterThan(written.fencingToken);
    });

    test('lets waiting readers join a writer that has downgraded, and no sooner', async () => {
      const { clients, a, b } = await setUp();
      await Task.run(async () => {
        await a.writeLock().lock();
        const reader = track(b.readLock().lock());
        await untilQueued(a, 1);
        await using _read = await a.readLock().lock();
        await roundTrips(clients[1]);
        expect(reader.settled).toBe(false);
        await a.writeLock().unlock();
        await using _joined = await reader.outcome;
        expect(await a.getReadLockCount()).toBe(2);
      });
    });

    test('lets a writer nest both sides in any order', async () => {
      const { a } = await setUp();
      const [read, write] = [a.readLock(), a.writeLock()];
      const counts = () => [a.getWriteHoldCount(), a.getReadHoldCount()];
      expect(await write.withLock(() => read.withLock(() => write.withLock(counts)))).toEqual([2, 1]);
    });

    test('lets sibling read scopes inside a read scope run together', async () => {
      const read = (await setUp()).a.readLock();
      const { open, opened } = gate();
      const siblings = () => Promise.all([read.withLock(() => opened), read.withLock(() => open('met'))]);
      expect(await read.withLock(siblings)).toEqual(['met', undefined]);
    });

    test('refuses an upgrade instead of deadlocking, and the reader keeps its hold', async () => {
      const { a } = await setUp();
      const write = a.writeLock();
      const upgrade = async () => {
        await expect(write.lock()).rejects.toThrow(IllegalMonitorStateError);
        await expect(write.withLock(() => 'ran')).rejects.toThrow(IllegalMonitorStateError);
        await expect(write.unlock()).rejects.toThrow(IllegalMonitorStateError);
        expect([await write.tryLock(), await write.tryLock(1, TimeUnit.DAYS)]).toEqual([false, false]);
        expect(await write.tryHold()).toBeNull();
        expect([a.getReadHoldCount(), await a.getQueueLength()]).toEqual([1, 0]);
      };
      await a.readLock().withLock(upgrade);
      await Task.run(async () => {
        await using _hold = await a.readLock().lock();
        await upgrade();
      });
    });

    test('always gives the same two locks, of which the read lock has no conditions', async () => {
      const { a } = await setUp();
      expect(a.readLock()).toBe(a.readLock());
      expect(a.writeLock()).toBe(a.writeLock());
      expect(() => a.readLock().newCondition()).toThrow(UnsupportedOperationError);
    });
  });
});
