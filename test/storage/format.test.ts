/**
 * format-1.json is the format with none of its optional parts, and written.json is what this release stores.
 * Every later release must open both, so the first is never regenerated. See docs/storage.md.
 * A run with RECORD_FORMAT=1 rewrites the second, after a deliberate addition.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  CancellationError,
  CompletableFuture,
  ConcurrentMap,
  CountDownLatch,
  CyclicBarrier,
  ExecutorService,
  Group,
  LeaderElection,
  Mutex,
  Phaser,
  RateLimiter,
  ReadWriteLock,
  ReentrantLock,
  ScheduledExecutorService,
  Semaphore,
  TimeoutError,
  TimeUnit,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { started } from '../faults/calls.js';
import { HookedPhaser } from '../support/hooked-phaser.js';
import { gate } from '../support/waiting.js';
import { working } from '../support/workers.js';
import { MemoryWorld, useRealWorld } from '../support/world.js';
import { arrange, CENTURY_MS, ROOT, TEXT } from './mid-life.js';
import { buildTree, recordTree, type StoredNode } from './stored-nodes.js';

const load = (file: string): StoredNode[] => JSON.parse(readFileSync(new URL(file, import.meta.url), 'utf8'));

test('this release writes what is on record', async () => {
  const world = new MemoryWorld();
  const listTree = recordTree(world.server);
  await using zk = await world.connect({ name: 'earlier' });
  await arrange(zk, () => world.expire(zk));
  // Holders add their notices after a second.
  if (process.env.RECORD_FORMAT) {
    await sleep(2000);
    const text = JSON.stringify(await listTree(zk, ROOT), null, 2);
    writeFileSync(new URL('written.json', import.meta.url), `${text}\n`);
  }
  await expect.poll(() => listTree(zk, ROOT), { interval: 100 }).toEqual(load('written.json'));
});

/** `leave` ends the session of the earlier release, which owns the ephemeral nodes. */
type Use = (zk: Client, path: string, leave: () => Promise<void>) => Promise<void>;

const earlier = (mode: string) => ({ name: 'earlier', mode });

const USES: Record<string, Use> = {
  async lock(zk, path, leave) {
    const lock = new ReentrantLock(zk, path);
    const line = { holders: [earlier('exclusive')], waiters: [earlier('exclusive')] };
    expect(await firstValueFrom(lock.state$)).toMatchObject(line);
    expect(await lock.tryLock()).toBe(false);
    for (const name of await zk.getChildren(path))
      if (name !== '~conditions') await zk.delete(`${path}/${name}`);
    await lock.withLock(async () => {
      const conditions = [lock.newCondition('not empty'), lock.newCondition()];
      expect(await Promise.all(conditions.map((each) => lock.getWaitQueueLength(each)))).toEqual([1, 1]);
    });
    await leave();
  },

  async nested(zk, path, leave) {
    const mutex = new Mutex(zk, path);
    const holder = { ...earlier('exclusive'), label: 'outer', host: 'web-1', pid: 1 };
    expect(await firstValueFrom(mutex.state$)).toMatchObject({ holders: [holder], waiters: [] });
    await leave();
    expect(await mutex.withLock(() => 'granted')).toBe('granted');
  },

  async downgraded(zk, path, leave) {
    const rw = new ReadWriteLock(zk, path);
    const line = { holders: [earlier('shared')], waiters: [earlier('exclusive')] };
    expect(await firstValueFrom(rw.state$)).toMatchObject(line);
    expect([await rw.readLock().tryHold(), await rw.readLock().tryLock()]).toEqual([null, true]);
    await rw.readLock().unlock();
    await leave();
    expect(await rw.writeLock().withLock(() => 'granted')).toBe('granted');
  },

  async election(zk, path, leave) {
    const election = new LeaderElection(zk, path, { id: 'second' });
    const standing = started(election.lead(() => election.getLeader()));
    expect(await election.getLeader()).toBe('first');
    await leave();
    expect(await standing.result).toBe('second');
  },

  async group(zk, path) {
    const group = new Group(zk, path);
    const plain = { id: 'plain', data: undefined };
    expect(await group.getMembers()).toEqual([plain, { id: 'rejoined', data: { port: 80 } }]);
    await using _newer = await group.join('rejoined', 'newer');
    expect(await group.getMembers()).toEqual([plain, { id: 'rejoined', data: 'newer' }]);
  },

  async leased(zk, path, leave) {
    const semaphore = new Semaphore(zk, path, 2);
    expect(await firstValueFrom(semaphore.state$)).toMatchObject({
      permits: 2,
      available: -1,
      holders: [{ permits: 3 }],
      waiters: [{ permits: 1 }],
    });
    await leave();
    expect(await semaphore.withPermits(2, () => semaphore.availablePermits())).toBe(0);
  },

  async ownerless(zk, path, leave) {
    const semaphore = new Semaphore(zk, path, 3, { leased: false });
    expect([await semaphore.getQueueLength(), await semaphore.tryAcquire()]).toEqual([1, true]);
    await semaphore.release();
    await leave();
    expect(await semaphore.drainPermits()).toBe(1);
  },

  async unsized(zk, path, leave) {
    const semaphore = new Semaphore(zk, path, 9);
    expect([await semaphore.availablePermits(), await semaphore.tryAcquire(2)]).toEqual([1, false]);
    await leave();
    expect(await semaphore.withPermits(9, () => 'granted')).toBe('granted');
  },

  async bounded(zk, path) {
    const topic = new Topic(zk, path);
    await topic.ready();
    await topic.publish('new');
    expect(await firstValueFrom(topic.messages$)).toBe('new');
  },

  async latch(zk, path) {
    const latch = new CountDownLatch(zk, path, 4);
    await latch.countDown({ id: 'shard/1.a' });
    await latch.countDown({ id: 'another' });
    expect(await latch.getCount()).toBe(1);
  },

  async barrier(zk, path) {
    const barrier = new CyclicBarrier(zk, path, 2);
    expect(await firstValueFrom(barrier.state$)).toEqual({
      parties: 2,
      waiting: 1,
      broken: false,
      generation: 1,
    });
    expect(await barrier.await()).toBe(0);
    expect(await firstValueFrom(barrier.state$)).toMatchObject({ waiting: 0, generation: 2 });
  },

  async broken(zk, path) {
    const barrier = new CyclicBarrier(zk, path, 2);
    expect(await barrier.isBroken()).toBe(true);
    await barrier.reset();
    expect(await Promise.all([barrier.await(), barrier.await()])).toEqual([1, 0]);
  },

  async tripping(zk, path, leave) {
    const barrier = new CyclicBarrier(zk, path, 1);
    expect(await barrier.isBroken()).toBe(false);
    await leave();
    expect(await barrier.isBroken()).toBe(true);
  },

  async phaser(zk, path) {
    const phaser = new Phaser(zk, path);
    expect(await firstValueFrom(phaser.state$)).toMatchObject({ phase: 1, registered: 2, arrived: 1 });
    expect(await phaser.arriveAndAwaitAdvance()).toBe(2);
  },

  async terminated(zk, path) {
    expect(await new Phaser(zk, path).register()).toBe(-(2 ** 31));
  },

  async advancing(zk, path, leave) {
    const phaser = new HookedPhaser(zk, path, 1, () => false);
    await expect(phaser.awaitAdvanceInterruptibly(0, 0, TimeUnit.SECONDS)).rejects.toThrow(TimeoutError);
    await leave();
    expect(await phaser.awaitAdvance(0)).toBe(1);
  },

  async pending(zk, path) {
    expect(await new CompletableFuture(zk, path).complete('first')).toBe(true);
  },

  async completed(zk, path) {
    expect(await new CompletableFuture(zk, path).get()).toEqual({ rows: 3 });
  },

  async encoded(zk, path) {
    expect(await new CompletableFuture(zk, path, { codec: TEXT }).get()).toBe('text');
  },

  async void(zk, path) {
    expect(await new CompletableFuture(zk, path).getNow('pending')).toBeUndefined();
  },

  async failed(zk, path) {
    const cause = { name: 'RangeError', message: 'too far' };
    await expect(new CompletableFuture(zk, path).get()).rejects.toMatchObject({ cause });
  },

  async cancelled(zk, path) {
    await expect(new CompletableFuture(zk, path).get()).rejects.toThrow(CancellationError);
  },

  async map(zk, path, leave) {
    const map = new ConcurrentMap(zk, path);
    expect(await map.keySet()).toEqual(new Set(['/shop', 'long'.repeat(64), 'encoded']));
    expect([await map.put('/shop', 3), await map.remove('long'.repeat(64))]).toEqual([
      { visits: 2 },
      { visits: 1 },
    ]);
    expect(await new ConcurrentMap(zk, path, { codec: TEXT }).get('encoded')).toBe('text');
    await expect(map.computeIfAbsent('computing', () => 'early', { timeout: 0 })).rejects.toThrow(
      TimeoutError,
    );
    await leave();
    expect(await map.computeIfAbsent('computing', () => 'next')).toBe('next');
  },

  async limiter(zk, path) {
    const limiter = new RateLimiter(zk, path, 0.001, { burst: 3 });
    expect([await limiter.tryAcquire(2), await limiter.tryAcquire()]).toEqual([false, true]);
  },

  async rerated(zk, path) {
    const limiter = new RateLimiter(zk, path, 5);
    expect([await limiter.getRate(), await limiter.tryAcquire()]).toEqual([0.5, true]);
  },

  async executor(zk, path, leave) {
    const jobs = new ExecutorService<string, string>(zk, path);
    const resultOf = async (id: string) => (await jobs.getFuture(id))!.get();
    expect(await firstValueFrom(jobs.state$)).toEqual({ waiting: 1, running: 1, failed: 1 });
    expect(await jobs.getFailed()).toMatchObject([
      { id: 'failed', input: 'failed', error: { message: 'too far' } },
    ]);
    await expect(resultOf('cancelled')).rejects.toThrow(CancellationError);
    await using _worker = working(jobs, (input, { attempt }) => `${input} ${attempt}`);
    await Promise.all([jobs.retry('failed'), leave()]);
    expect(await Promise.all(['completed', 'failed', 'running', 'waiting'].map(resultOf))).toEqual([
      'result',
      'failed 1',
      'running 2',
      'waiting 1',
    ]);
  },

  async scheduler(zk, path, leave) {
    const scheduler = new ScheduledExecutorService(zk, path);
    const { DAYS, MILLISECONDS } = TimeUnit;
    const ran = gate();
    const done = await scheduler.scheduleWithFixedDelay(
      'done',
      () => ran.open('done'),
      0,
      CENTURY_MS,
      MILLISECONDS,
    );
    await scheduler.scheduleAtFixedRate('running', () => ran.open('running'), 0, CENTURY_MS, MILLISECONDS);
    expect([await done.getDelay(DAYS), await scheduler.unschedule('new year')]).toEqual([36_524, true]);
    await leave();
    expect(await ran.opened).toBe('running');
    await scheduler.destroy();
  },

  async long(zk, path) {
    expect(await new AtomicLong(zk, path).incrementAndGet()).toBe(2n ** 62n + 2n);
  },

  async json(zk, path) {
    expect(await new AtomicReference<object>(zk, path, {}).getAndSet([])).toEqual({ colour: 'red' });
  },

  async bytes(zk, path) {
    expect(await new AtomicReference(zk, path, '', { codec: TEXT }).getAndSet('next')).toBe('text');
  },

  async queue(zk, path, leave) {
    const queue = new BlockingQueue(zk, path);
    expect([await queue.offer('more'), await queue.poll()]).toEqual([false, 'returned']);
    await leave();
    for (const item of ['claimed', { waiting: 1 }, { waiting: 2 }, undefined])
      expect(await queue.poll()).toEqual(item);
  },

  async empty(zk, path, leave) {
    const queue = new BlockingQueue(zk, path);
    const taken = started(queue.take());
    await leave();
    await queue.put('item');
    expect(await taken.result).toBe('item');
  },

  async topic(zk, path) {
    const topic = new Topic(zk, path, { retain: 2 });
    await topic.ready();
    await topic.publish('new');
    expect(await firstValueFrom(topic.messages$)).toBe('new');
  },
};

describe.each(['format-1.json', 'written.json'])('on a server that holds %s', (file) => {
  const stored = load(file);
  const world = useRealWorld();
  const primitives = stored.map(({ path }) => path.split('/')).filter(({ length }) => length === 3);

  test.each(primitives.map((names) => names[2]!))('this release carries on with %s', async (name) => {
    const [zk, previous] = (await world.clients(2)) as [Client, Client];
    const path = `${ROOT}/${name}`;
    if (!(await zk.exists(ROOT))) await zk.create(ROOT);
    await buildTree(
      previous,
      stored.filter((node) => `${node.path}/`.startsWith(`${path}/`)),
    );
    await USES[name]!(zk, path, () => previous.close());
    await previous.close();
  });
});
