import { firstValueFrom } from 'rxjs';
import { expect } from 'vitest';
import { Mutex, ReadWriteLock, ReentrantLock, Task, TimeUnit } from 'zookeeper-concurrent';
import { lineAt, untilInLine } from '../../support/waiting.js';
import { Gauge, repeat, started } from '../calls.js';
import { type Scenario } from './stage.js';

const { MILLISECONDS, MINUTES } = TimeUnit;

export const locks: Record<string, Scenario> = {
  async 'a free lock'({ path, observer, each }) {
    const [lock] = each((zk) => new ReentrantLock(zk, path));
    const hold = await lock.lock();
    expect(await lineAt(observer, path)).toHaveLength(1);
    expect(await lock.isLocked()).toBe(true);
    expect((await firstValueFrom(lock.state$)).holders).toHaveLength(1);
    await lock.unlock();
    expect(await lock.tryLock(1, MINUTES)).toBe(true);
    await lock.unlock();
    await (await lock.tryHold())!.release();
    expect(await lock.withLock((next) => next.fencingToken)).toBeGreaterThan(hold.fencingToken);
  },

  async 'a held lock'({ path, observer, each }) {
    const [a, b] = each((zk) => new ReentrantLock(zk, path, { fair: true }));
    const first = await a.lock();
    const next = started(b.lock());
    await untilInLine(observer, path, 2);
    expect([await b.getQueueLength(), next.settled, first.isValid()]).toEqual([1, false, true]);
    await first.release();
    expect((await next.result).fencingToken).toBeGreaterThan(first.fencingToken);
    expect(await lineAt(observer, path)).toHaveLength(1);
    expect([await a.tryLock(), await a.tryLock(20, MILLISECONDS)]).toEqual([false, false]);
    await b.unlock();
  },

  async 'a mutex that is tried for'({ path, each }) {
    const [a, b] = each((zk) => new Mutex(zk, path));
    const won = (await Promise.all([a.tryHold(), b.tryHold()])).filter((hold) => hold !== null);
    expect([won.length, await a.isLocked()]).toEqual([1, true]);
    const next = started(b.withLock((hold) => hold.fencingToken));
    await won[0].release();
    expect(await next.result).toBeGreaterThan(won[0].fencingToken);
  },

  async 'a busy lock with hand-offs'({ path, observer, each }) {
    const gauge = new Gauge(observer);
    const tokens: bigint[] = [];
    const all = each((zk) => new ReentrantLock(zk, path));
    for (let round = 0; round < 2; round++) {
      await repeat(6, (i) => all[i % 3]!.withLock((hold) => (tokens.push(hold.fencingToken), gauge.use())));
    }
    expect(gauge.peak).toBe(1);
    expect(tokens.filter((token, i) => token > (tokens[i - 1] ?? 0n))).toHaveLength(12);
  },

  async 'readers and a writer'({ path, observer, each }) {
    const [a, b] = each((zk) => new ReadWriteLock(zk, path, { fair: true }));
    const reads = [await a.readLock().lock(), await b.readLock().lock()];
    expect(await a.getReadLockCount()).toBe(2);
    const write = started(b.writeLock().lock());
    await untilInLine(observer, path, 3);
    const lateRead = started(a.readLock().lock());
    await untilInLine(observer, path, 4);
    for (const read of reads) {
      expect(write.settled).toBe(false);
      await read.release();
    }
    const written = await write.result;
    expect([await a.isWriteLocked(), lateRead.settled]).toEqual([true, false]);
    await written.release();
    await (await lateRead.result).release();
  },

  async 'a reader that passes a writer'({ path, observer, each }) {
    const [a, b] = each((zk) => new ReadWriteLock(zk, path));
    const writer = new Task();
    const first = (await b.readLock().tryHold())!;
    const write = started(writer.run(() => b.writeLock().lock()));
    await untilInLine(observer, path, 2);
    expect(await a.readLock().tryLock()).toBe(true);
    expect([await a.getReadLockCount(), await lineAt(observer, path)]).toMatchObject([2, { length: 3 }]);
    await first.release();
    await untilInLine(observer, path, 2);
    expect([await b.hasQueuedThread(writer), write.settled]).toEqual([true, false]);
    await a.readLock().unlock();
    const written = await write.result;
    expect(await b.getOwner()).toBe(writer);
    await written.release();
  },

  async 'a downgrade with a writer queued'({ path, observer, each }) {
    const [a, b] = each((zk) => new ReadWriteLock(zk, path));
    const owner = new Task();
    await owner.run(() => a.writeLock().lock());
    const write = started(b.writeLock().lock());
    await untilInLine(observer, path, 2);
    const read = await owner.run(() => a.readLock().lock());
    await owner.run(() => a.writeLock().unlock());
    await untilInLine(observer, path, 2);
    expect([await b.getReadLockCount(), await b.getQueueLength(), write.settled]).toEqual([1, 1, false]);
    await read.release();
    await (await write.result).release();
  },

  async 'a condition'({ path, observer, each }) {
    const [a, b] = each((zk) => new ReentrantLock(zk, path));
    const woken: number[] = [];
    const waits: Promise<number>[] = [];
    for (const n of [1, 2, 3]) {
      waits.push(started(a.withLock(() => a.newCondition('c').await()).then(() => woken.push(n))).result);
      await untilInLine(observer, `${path}/~conditions/c`, n);
    }
    const condition = b.newCondition('c');
    await b.withLock(async () => {
      await condition.signal();
      expect([await b.getWaitQueueLength(condition), woken]).toEqual([2, []]);
      expect(await b.getWaitingThreads(condition)).toEqual([]);
    });
    await waits[0];
    await b.withLock(() => condition.signalAll());
    await Promise.all(waits);
    expect(woken).toEqual([1, 2, 3]);
  },

  async 'a condition wait that times out'({ path, observer, each }) {
    const [lock] = each((zk) => new ReentrantLock(zk, path));
    await lock.withLock(async () => {
      expect(await lock.newCondition().await(10, MILLISECONDS)).toBe(false);
      expect(await lineAt(observer, path)).toHaveLength(1);
    });
  },
};
