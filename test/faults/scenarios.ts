/** Short stories for two clients, which must end the same way wherever one of them loses its link. */
import { firstValueFrom, take, toArray } from 'rxjs';
import { expect } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  BrokenBarrierError,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  Group,
  LeaderElection,
  Mutex,
  OutcomeUnknownError,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeUnit,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { until } from '../support/world.js';
import { lineAt, untilInLine } from '../support/waiting.js';
import { Gauge, repeat, started } from './calls.js';

export interface Stage {
  readonly path: string;
  /** A client whose link is never cut. */
  readonly observer: Client;
  /** Makes one object for each of the two clients, and a third for the observer. */
  readonly each: <T>(make: (client: Client) => T) => [T, T, T];
}

/** It destroys whatever is persistent, so that its path vanishes. */
export type Scenario = (stage: Stage) => Promise<void>;

const { MILLISECONDS, MINUTES } = TimeUnit;

const locks: Record<string, Scenario> = {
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

const semaphores: Record<string, Scenario> = {
  async 'leased permits, released in part and drained'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 3));
    await a.acquire(3);
    const two = started(b.acquire(2));
    await untilInLine(observer, path, 2);
    await a.release(1);
    await until(async () => (await seen.availablePermits()) === 1);
    expect([await b.getQueueLength(), two.settled]).toEqual([1, false]);
    await a.release(1);
    await two.result;
    expect(await lineAt(observer, path)).toHaveLength(2);
    await a.release(1);
    await b.release(2);
    await untilInLine(observer, path, 0);
    expect(await a.drainPermits()).toBe(3);
    expect(await b.tryAcquire()).toBe(false);
    await a.release(3);
    await a.destroy();
  },

  async 'busy leased permits'({ path, observer, each }) {
    const gauge = new Gauge(observer);
    const all = each((zk) => new Semaphore(zk, path, 3, { fair: true }));
    await repeat(6, (i) => all[i % 3]!.withPermits(1 + (i % 2), () => gauge.use(1 + (i % 2))));
    expect(gauge.peak).toBeLessThanOrEqual(3);
    await until(async () => (await all[2].availablePermits()) === 3);
    await all[2].destroy();
  },

  async 'a resize'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 2));
    await seen.availablePermits();
    const held = await a.acquire(2);
    const waiter = started(b.acquire());
    await untilInLine(observer, path, 2);
    await a.reducePermits(1);
    expect([await seen.availablePermits(), waiter.settled]).toEqual([-1, false]);
    await a.setPermits(4);
    const admitted = await waiter.result;
    expect(await seen.availablePermits()).toBe(1);
    await Promise.all([held.release(), admitted.release()]);
    await seen.destroy();
  },

  async 'ownerless permits'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new Semaphore(zk, path, 2, { leased: false }));
    await a.acquire();
    const waiter = started(b.acquire(2));
    await untilInLine(observer, `${path}/~waiters-*`, 1);
    await a.release(5);
    await waiter.result;
    await b.withPermits(1, async () => expect(await seen.availablePermits()).toBe(3));
    await a.reducePermits(1);
    await b.setPermits(2);
    expect(await b.tryAcquire(1, MINUTES)).toBe(true);
    expect([await a.drainPermits(), await seen.availablePermits()]).toEqual([3, 0]);
    await a.destroy();
  },
};

async function twoGenerations({ path, each }: Stage, action?: () => unknown): Promise<void> {
  const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2, action));
  const first = started(a.await());
  await until(async () => (await seen.getNumberWaiting()) === 1);
  expect([await b.await(), await first.result]).toEqual([0, 1]);
  expect(new Set(await Promise.all([a.await(), b.await()]))).toEqual(new Set([0, 1]));
  expect(await firstValueFrom(a.state$)).toEqual({ parties: 2, waiting: 0, broken: false, generation: 2 });
  await a.destroy();
}

const meetings: Record<string, Scenario> = {
  async 'a latch'({ path, each }) {
    const [a, b, seen] = each((zk) => new CountDownLatch(zk, path, 5));
    const opened = started(b.await());
    await a.countDown();
    await Promise.all([a.countDown({ id: 'x' }), b.countDown({ id: 'x' })]);
    await Promise.all([a.countDown(), b.countDown()]);
    expect([await seen.getCount(), await b.getCount(), opened.settled]).toEqual([1, 1, false]);
    await a.countDown({ id: 'y' });
    await opened.result;
    await a.destroy();
  },

  'a barrier': (stage) => twoGenerations(stage),

  async 'a barrier with an action'(stage) {
    let runs = 0;
    await twoGenerations(stage, () => ++runs);
    expect(runs).toBe(2);
  },

  async 'a barrier whose action throws'({ path, each }) {
    const failure = new Error('action');
    const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2, () => Promise.reject(failure)));
    const first = started(a.await());
    await until(async () => (await seen.getNumberWaiting()) === 1);
    await expect(b.await()).rejects.toBe(failure);
    await expect(first.result).rejects.toThrow(BrokenBarrierError);
    await seen.destroy();
  },

  async 'a barrier that is abandoned and reset'({ path, each }) {
    const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2));
    const giveUp = new AbortController();
    const quitter = started(a.await({ signal: giveUp.signal }));
    await until(async () => (await seen.getNumberWaiting()) === 1);
    giveUp.abort();
    await expect(quitter.result).rejects.toSatisfy(
      (error) => error === giveUp.signal.reason || error instanceof OutcomeUnknownError,
    );
    await until(() => seen.isBroken());
    await expect(b.await()).rejects.toThrow(BrokenBarrierError);
    await b.reset();
    const waiter = started(a.await());
    await until(async () => (await seen.getNumberWaiting()) === 1);
    await b.reset();
    await expect(waiter.result).rejects.toThrow(BrokenBarrierError);
    expect(new Set(await Promise.all([a.await(), b.await()]))).toEqual(new Set([0, 1]));
    await seen.destroy();
  },

  async 'a destroy under a waiter'({ path, observer, each }) {
    const [a, b] = each((zk) => new Semaphore(zk, path, 0));
    const waiter = started(b.acquire());
    await untilInLine(observer, path, 1);
    await a.destroy();
    await expect(waiter.result).rejects.toThrow(DestroyedError);
    const [afresh] = each((zk) => new CountDownLatch(zk, path, 1));
    await untilInLine(observer, path, 0);
    expect(await afresh.getCount()).toBe(1);
    await afresh.destroy();
  },
};

const data: Record<string, Scenario> = {
  async 'an AtomicLong'({ path, each }) {
    const all = each((zk) => new AtomicLong(zk, path, 10));
    const [a, b] = all;
    expect(await a.getAndAdd(5)).toBe(10n);
    const results = await repeat(6, (i) => all[i % 3]!.incrementAndGet());
    expect(new Set(results)).toEqual(new Set([16n, 17n, 18n, 19n, 20n, 21n]));
    expect([await b.compareAndSet(21, 0), await a.compareAndSet(21, 1)]).toEqual([true, false]);
    expect(await firstValueFrom(b.value$)).toBe(0n);
    await a.destroy();
  },

  async 'an AtomicReference'({ path, each }) {
    const [a, b] = each((zk) => new AtomicReference<string[]>(zk, path, []));
    await a.set(['set']);
    await Promise.all([a, b].map((reference) => reference.updateAndGet((list) => [...list, 'added'])));
    expect(await b.getAndSet(['last'])).toEqual(['set', 'added', 'added']);
    expect(await a.get()).toEqual(['last']);
    await b.destroy();
  },

  async 'a queue that need not wait'({ path, each }) {
    const [queue] = each((zk) => new BlockingQueue<number>(zk, path, { capacity: 2 }));
    await queue.put(1);
    expect([await queue.offer(2), await queue.offer(3), await queue.peek()]).toEqual([true, false, 1]);
    await expect(queue.withItem(() => Promise.reject(new Error('returned')))).rejects.toThrow('returned');
    expect([await queue.size(), await queue.withItem((item) => item)]).toEqual([2, 1]);
    expect([await queue.poll(), await queue.poll()]).toEqual([2, undefined]);
    await queue.destroy();
  },

  async 'a queue that is empty, then full'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new BlockingQueue<number>(zk, path, { capacity: 1 }));
    const taken = started(b.take());
    await untilInLine(observer, `${path}/~takers-*`, 1);
    await a.put(1);
    expect(await taken.result).toBe(1);
    await a.put(2);
    const put = started(a.put(3));
    await untilInLine(observer, `${path}/~putters-*`, 1);
    expect([await b.take(), await b.poll(1, MINUTES), await seen.size()]).toEqual([2, 3, 0]);
    await put.result;
    await seen.destroy();
  },
};

const recipes: Record<string, Scenario> = {
  async 'an election'({ path, observer, each }) {
    const [a, b] = each((zk) => new LeaderElection(zk, path));
    const terms: string[] = [];
    const successor = await a.lead(async () => {
      const standing = started(b.lead(async () => terms.push(`b, as ${await b.getLeader()}`)));
      await untilInLine(observer, path, 2);
      terms.push(`a, as ${await firstValueFrom(b.leader$)}`);
      return standing;
    });
    await successor.result;
    expect(terms).toEqual(['a, as a', 'b, as b']);
  },

  async 'a group'({ path, observer, each }) {
    const [a, b] = each((zk) => new Group<number>(zk, path));
    const complete = started(b.awaitSize(2));
    const memberships = [await a.join('a', 1), await b.join('b', 2)];
    expect(await complete.result).toEqual([
      { id: 'a', data: 1 },
      { id: 'b', data: 2 },
    ]);
    expect(await lineAt(observer, path)).toHaveLength(2);
    for (const membership of memberships) await membership.leave();
    await untilInLine(observer, path, 0);
    expect(await a.getMembers()).toEqual([]);
  },

  async 'a topic'({ path, each }) {
    const [a, b] = each((zk) => new Topic<string>(zk, path, { retain: 4 }));
    await a.publish('too early');
    const heard = started(firstValueFrom(b.messages$.pipe(take(4), toArray())));
    await b.ready();
    await a.publish('first');
    await Promise.all([a.publish('both'), b.publish('both')]);
    await a.publish('last');
    expect(await heard.result).toEqual(['first', 'both', 'both', 'last']);
    await a.destroy();
  },
};

export const SCENARIOS = { ...locks, ...semaphores, ...meetings, ...data, ...recipes };
