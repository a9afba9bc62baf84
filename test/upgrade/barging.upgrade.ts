/** Callers who pass the queue, beside a release in which nobody does. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import * as current from 'zookeeper-concurrent';
import { repeat, started } from '../faults/calls.js';
import { roundTrips, untilInLine, untilQueued } from '../support/waiting.js';
import { until } from '../support/world.js';
import { inBothOrders } from './releases.js';

inBothOrders((meet) => {
  async function arrange() {
    const { path, first, second } = await meet();
    const [ours, theirs] = first.Client === current.Client ? [first, second] : [second, first];
    const lockOf = ({ ReadWriteLock, zk }, fair = true) => new ReadWriteLock(zk, path, { fair });
    return { path, first, ours, theirs, lockOf };
  }

  test("the release's writer waits for a reader who has passed it", async () => {
    const { path, first, ours, theirs, lockOf } = await arrange();
    const anchor = await lockOf(first).readLock().lock();
    const writer = started<current.Hold>(lockOf(theirs).writeLock().lock());
    await untilInLine(ours.zk, path, 2);
    const read = lockOf(ours).readLock();

    expect([await lockOf(theirs).readLock().tryLock(), await read.tryLock()]).toEqual([false, true]);
    await anchor.release();
    await roundTrips(theirs.zk);
    expect([writer.settled, await firstValueFrom(lockOf(theirs).state$)]).toMatchObject([
      false,
      { holders: [{ name: ours.zk.name, mode: 'shared' }], waiters: [{ mode: 'exclusive' }] },
    ]);
    await read.unlock();
    await (await writer.result).release();
  });

  test("under contention, readers who pass the queue never hold beside the release's writers", async () => {
    const { ours, theirs, lockOf } = await arrange();
    const inside = { reads: 0, writes: 0 };
    const seen = { overlaps: 0, passes: 0 };
    const stay = async (side: keyof typeof inside) => {
      inside[side]++;
      if (inside.writes > 0 && inside.reads + inside.writes > 1) seen.overlaps++;
      await ours.zk.exists('/');
      inside[side]--;
    };
    const waiters = started(
      repeat(4, async (i) => {
        const lock = lockOf(theirs, i < 2);
        const side = i % 2 ? lock.readLock() : lock.writeLock();
        for (let round = 0; round < 40 || seen.passes < 10; round++)
          await side.withLock(() => stay(i % 2 ? 'reads' : 'writes').then(() => roundTrips(theirs.zk)));
      }),
    );
    await repeat(2, async () => {
      const read = lockOf(ours).readLock();
      while (!waiters.settled) {
        if (!(await read.tryLock())) continue;
        const [hasWaiters] = await Promise.all([read.hasQueuedThreads(), stay('reads')]);
        seen.passes += Number(hasWaiters);
        await read.unlock();
      }
    });

    await waiters.result;
    expect(seen.overlaps).toBe(0);
  });

  test('the release reads past a count of read holds', async () => {
    const { path, ours, theirs, lockOf } = await arrange();
    const read = lockOf(ours).readLock();
    await read.withLock(() =>
      read.withLock(async () => {
        const [node] = await ours.zk.getChildren(path);
        await until(async () => (await ours.zk.getData(`${path}/${node}`))!.data.includes('"reads":2'));
        const lock = lockOf(theirs);
        expect([await lock.getReadLockCount(), await lock.writeLock().tryLock()]).toEqual([1, false]);
      }),
    );
  });

  test("ownerless permits that are taken past the release's waiter are not given to it too", async () => {
    const { path, first, ours, theirs } = await arrange();
    const permitsOf = ({ Semaphore, zk }) => new Semaphore(zk, path, 2, { leased: false });
    await permitsOf(first).availablePermits();
    const [it, other] = [ours, theirs].map(permitsOf);
    const large = started(other.acquire(3));
    await untilQueued(it, 1);

    expect([await it.tryAcquire(), await it.acquire()]).toEqual([true, undefined]);
    await it.release(2);
    await roundTrips(theirs.zk);
    expect([large.settled, await other.availablePermits()]).toEqual([false, 2]);
    await it.release();
    await large.result;
    expect(await it.availablePermits()).toBe(0);
  });
});
