/** Who may pass those who wait. */
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { ReadWriteLock, Semaphore, Task, TimeUnit } from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { lineAt, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const { MILLISECONDS } = TimeUnit;

onBothEnsembles((world) => {
  describe.each(MODES)('a read lock that is $mode', ({ fair }) => {
    async function setUp(options = {}) {
      const clients = [...(await world.clients(2)), await world.connect({ name: 'c2', ...options })];
      const path = world.path();
      const [a, b, c] = clients.map((zk) => new ReadWriteLock(zk, path, { fair }));
      return { clients, path, a, b, c };
    }

    describe.each(['the same', 'another'])('tried by %s client', (whose) => {
      test.each(['lock', 'tryHold'])(
        'joins a reader from %s() ahead of a writer, who waits for both',
        async (how) => {
          const { clients, a, b, c } = await setUp();
          const [read, task] = [(whose === 'another' ? c : a).readLock(), new Task()];
          const first = await a.readLock()[how]();
          const writer = track(b.writeLock().lock());
          await untilQueued(a, 1);

          expect(await task.run(() => read.tryLock())).toBe(true);
          expect([await b.getReadLockCount(), await b.getQueueLength()]).toEqual([2, 1]);
          await first.release();
          await roundTrips(clients[1]);
          expect([writer.settled, await task.run(() => read.getHoldCount())]).toEqual([false, 1]);
          await task.run(() => read.unlock());
          await (await writer.outcome).release();
        },
      );
    });

    test('is joined past a writer by no try that has a timeout, nor by tryHold', async () => {
      const { a, b, c } = await setUp();
      const first = await a.readLock().lock();
      const writer = b.writeLock().withLock(() => undefined);
      await untilQueued(a, 1);
      const read = c.readLock();
      const tries = [read.tryLock(0, MILLISECONDS), read.tryLock(5, MILLISECONDS), read.tryHold()];
      expect(await Promise.all(tries)).toEqual([false, false, null]);
      await first.release();
      await writer;
    });

    test('is joined by one try after another, each beside the last', async () => {
      const { clients, a, b, c } = await setUp();
      await a.readLock().lock();
      const writer = track(b.writeLock().lock());
      await untilQueued(a, 1);
      for (const [leaving, coming] of [
        [a, c],
        [c, a],
        [a, c],
      ]) {
        expect(await coming.readLock().tryLock()).toBe(true);
        await leaving.readLock().unlock();
      }
      await roundTrips(clients[1]);
      expect([writer.settled, await firstValueFrom(b.state$)]).toMatchObject([
        false,
        { holders: [{ name: 'c2', mode: 'shared' }], waiters: [{ name: 'c1' }] },
      ]);
      await c.readLock().unlock();
      await (await writer.outcome).release();
    });

    test('is not joined while a writer holds, even one that reads too', async () => {
      const { clients, path, a, c } = await setUp();
      await a.writeLock().withLock(async () => {
        expect(await c.readLock().tryLock()).toBe(false);
        await a.readLock().withLock(async () => {
          expect(await c.readLock().tryLock()).toBe(false);
          expect(await lineAt(clients[2], path)).toHaveLength(2);
        });
      });
    });

    test('is joined once a writer has downgraded', async () => {
      const { a, b, c } = await setUp();
      const task = new Task();
      const [written, read] = await task.run(async () => [
        await a.writeLock().lock(),
        await a.readLock().lock(),
      ]);
      const writer = b.writeLock().withLock(() => undefined);
      await untilQueued(a, 1);
      await written.release();
      expect(await c.readLock().tryLock()).toBe(true);
      await Promise.all([read.release(), c.readLock().unlock(), writer]);
    });

    test('goes to the writer when the session of a reader who passed it ends', async () => {
      const { clients, a, b, c } = await setUp(SHORT_SESSION);
      const first = await a.readLock().lock();
      const writer = b.writeLock().withLock(() => String(c));
      await untilQueued(a, 1);
      expect(await c.readLock().tryLock()).toBe(true);
      await first.release();
      await world.expire(clients[2]);
      expect(await writer).toContain('Read locks = 0');
    });

    test("is counted with another client's re-entries and shared nodes, once it has lasted", async () => {
      const { a, b } = await setUp();
      const tasks = [new Task(), new Task()];
      const holds = await Promise.all(tasks.map((task) => task.run(() => a.readLock().lock())));
      holds.push(await tasks[0].run(() => a.readLock().lock()));
      expect(await a.getReadLockCount()).toBe(3);
      for (const count of [3, 2, 1]) {
        await until(async () => (await b.getReadLockCount()) === count);
        await holds.pop()!.release();
      }
      expect(await b.getReadLockCount()).toBe(0);
    });
  });

  /** One permit is free, and another client waits for three. */
  async function behindLargeRequest(fair) {
    const path = world.path();
    const [it, other] = (await world.clients(2)).map(
      (zk) => new Semaphore(zk, path, 1, { fair, leased: false }),
    );
    const large = track(other.acquire(3));
    await untilQueued(it, 1);
    return { it, large };
  }

  test.each(MODES)(
    'an untimed try takes ownerless permits that are $mode past a waiter',
    async ({ fair }) => {
      const { it, large } = await behindLargeRequest(fair);
      expect([await it.tryAcquire(2), await it.tryAcquire(), await it.tryAcquire()]).toEqual([
        false,
        true,
        false,
      ]);
      await it.release(2);
      expect([await it.tryAcquire(2), await it.getQueueLength(), large.settled]).toEqual([true, 1, false]);
      await it.release(3);
      expect([await large.outcome, await it.availablePermits()]).toEqual([undefined, 0]);
    },
  );

  test('every other call for fair ownerless permits keeps its place', async () => {
    const { it, large } = await behindLargeRequest(true);
    expect([await it.tryAcquire(0, MILLISECONDS), await it.tryAcquire(1, 5, MILLISECONDS)]).toEqual([
      false,
      false,
    ]);
    const small = track(it.acquire());
    await untilQueued(it, 2);
    await it.release(2);
    await large.outcome;
    expect([await it.availablePermits(), small.settled]).toEqual([0, false]);
    await it.release();
    await small.outcome;
  });

  test('every call for unfair ownerless permits takes those that the first waiter cannot use', async () => {
    const { it, large } = await behindLargeRequest(false);
    using states = record(it.state$);
    for (const take of [
      () => it.acquire(),
      () => it.acquireUninterruptibly(),
      () => it.tryAcquire(0, MILLISECONDS),
      () => it.tryAcquire(1, 1, TimeUnit.HOURS),
    ]) {
      await take();
      expect([await it.availablePermits(), await it.getQueueLength()]).toEqual([0, 1]);
      await it.release();
    }
    // Long after the time for which a waiter that could be served may be passed.
    for (const end = performance.now() + 250; performance.now() < end;)
      await it.withPermits(1, () => undefined);
    expect(
      states.values.filter((state, i) => JSON.stringify(state) === JSON.stringify(states.values[i - 1])),
    ).toEqual([]);
    await it.release(2);
    await large.outcome;
  });

  test('a caller who releases and acquires unfair ownerless permits in a loop starves no waiter', async () => {
    const path = world.path();
    const clients = await world.clients(2);
    const [it, other] = clients.map((zk) => new Semaphore(zk, path, 1, { leased: false }));
    await it.acquire();
    const waiter = track(other.withPermits(1, () => 'served'));
    await untilQueued(it, 1);
    // So that it wins no race.
    world.partition(clients[1]);
    const loop = async () => {
      while (!waiter.settled) await it.release().then(() => it.acquire());
    };
    const looping = loop();
    await untilQueued(it, 2);
    world.heal(clients[1]);
    await looping;
    expect(await waiter.outcome).toBe('served');
  });
});
