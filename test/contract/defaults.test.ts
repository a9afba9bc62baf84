/** With default settings nothing is stored by a look, lost in silence, or left to pile up. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import type { Observable } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  BrokenBarrierError,
  CountDownLatch,
  CyclicBarrier,
  Group,
  MismatchError,
  ReentrantLock,
  Semaphore,
  Topic,
  watchData,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { duringExpiry, record, upTo } from '../support/recording.js';
import { gate, track, warningsAbout } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

onBothEnsembles((world) => {
  describe('a look stores nothing', () => {
    test('by a read, if the object names no setting', async () => {
      const [dashboard, owner] = await world.clients(2);
      const root = world.path();
      const [counter, queue] = [
        new AtomicLong(dashboard!, `${root}/n`),
        new BlockingQueue(dashboard!, `${root}/q`),
      ];
      const looks = [counter.get(), queue.size(), queue.peek(), queue.poll(), queue.remainingCapacity()];
      expect(await Promise.all(looks)).toEqual([0n, 0, undefined, undefined, 65_536]);
      await new Topic(dashboard!, `${root}/t`).ready();
      expect(await owner!.exists(root)).toBeNull();
      expect(await new AtomicLong(owner!, `${root}/n`, 1000n).incrementAndGet()).toBe(1001n);
      await new BlockingQueue(owner!, `${root}/q`, { capacity: 10 }).put('item');
      expect([await counter.get(), await queue.remainingCapacity()]).toEqual([1001n, 9]);
    });

    test("by a stream, which shows the constructor's value until the primitive exists", async () => {
      const [dashboard, owner] = await world.clients(2);
      const root = world.path();
      using leased = record(new Semaphore(dashboard!, `${root}/leased`, 0).state$);
      using ownerless = record(new Semaphore(dashboard!, `${root}/ownerless`, 0, { leased: false }).state$);
      using value = record(new AtomicReference<string | null>(dashboard!, `${root}/value`, null).value$);
      using count = record(new CountDownLatch(dashboard!, `${root}/latch`, 2).count$);
      using barrier = record(new CyclicBarrier(dashboard!, `${root}/barrier`, 1).state$);
      using messages = record(new Topic(dashboard!, `${root}/topic`).messages$);
      const shown = () => [
        leased.latest()?.permits,
        ownerless.latest()?.permits,
        value.latest(),
        count.latest(),
        barrier.latest()?.generation,
        messages.latest(),
      ];
      await expect.poll(shown).toEqual([0, 0, null, 2, 0, undefined]);
      expect(await owner!.exists(root)).toBeNull();

      await using _hold = await new Semaphore(owner!, `${root}/leased`, 10).acquire();
      await new Semaphore(owner!, `${root}/ownerless`, 10, { leased: false }).acquire();
      expect(await new AtomicReference(owner!, `${root}/value`, 'settings').get()).toBe('settings');
      await new CountDownLatch(owner!, `${root}/latch`, 2).countDown();
      await new CyclicBarrier(owner!, `${root}/barrier`, 1).await();
      await new Topic(owner!, `${root}/topic`, { retain: 5 }).publish('first');
      await expect.poll(shown).toEqual([10, 10, 'settings', 1, 1, 'first']);
    });
  });

  test('idle semaphores vanish, so a smaller number is in force from the next deployment on', async () => {
    const zk = await world.connect();
    const root = world.path();
    await repeat(20, (i) => new Semaphore(zk, `${root}/user-${i}`, 10).withPermits(1, () => undefined));
    await expect.poll(() => zk.exists(root)).toBeNull();
    const smaller = new Semaphore(zk, `${root}/user-0`, 2);
    expect((await repeat(10, () => smaller.tryAcquire())).filter(Boolean)).toHaveLength(2);
    await smaller.release(2);
  });

  test('an object in use gets more than its number only by setPermits', async () => {
    const zk = await world.connect();
    const [reduced, set] = [world.path(), world.path()];
    const running = [reduced, set].map((path) => new Semaphore(zk, path, 2));
    for (const each of running) await each.withPermits(1, () => undefined);
    await new Semaphore(zk, reduced, 100).reducePermits(1);
    await new Semaphore(zk, set, 50).setPermits(50);
    await expect(running[0].tryAcquire(50)).rejects.toThrow(MismatchError);
    expect(await running[1].withPermits(50, () => 'granted')).toBe('granted');
  });

  test('ownerless permits refuse another number, and name the way to change it', async () => {
    const zk = await world.connect();
    const path = world.path();
    await new Semaphore(zk, path, 10, { leased: false }).withPermits(1, () => undefined);
    await expect(new Semaphore(zk, path, 2, { leased: false }).tryAcquire(3)).rejects.toThrow(
      /setPermits\(2\)/,
    );
  });

  test("a subscriber gets its own client's next message, through any object and with no ready()", async () => {
    const zk = await world.connect();
    const path = world.path();
    const inUse = new Topic(zk, path);
    await inUse.publish('earlier');
    using heard = record(new Topic(zk, path).messages$);
    await Promise.all([inUse.publish('next'), inUse.publish('last')]);
    await expect.poll(() => heard.values).toEqual(['next', 'last']);
  });

  test("a barrier's action is never skipped in silence", async () => {
    const [first, last] = await world.clients(2);
    const path = world.path();
    const without = new CyclicBarrier(last!, path, 2);
    const waiter = track(new CyclicBarrier(first!, path, 2, () => undefined).await());
    await until(async () => (await without.getNumberWaiting()) === 1);
    await expect(without.await()).rejects.toThrow(MismatchError);
    expect(await waiter.outcome).toBeInstanceOf(BrokenBarrierError);
  });

  test('returned items count against the capacity', async () => {
    const zk = await world.connect();
    const queue = new BlockingQueue(zk, world.path(), { capacity: 2 });
    await repeat(2, (i) => queue.put(i));
    const both = gate();
    let running = 0;
    const fail = async () => {
      if (++running === 2) both.open(undefined);
      await both.opened;
      throw new Error('failed');
    };
    await Promise.allSettled([queue.withItem(fail), queue.withItem(fail)]);
    expect([await queue.size(), await queue.remainingCapacity(), await queue.offer(2)]).toEqual([
      2,
      0,
      false,
    ]);
    const put = queue.put(2);
    expect(await queue.take()).toBe(0);
    await put;
    expect([await queue.size(), await queue.offer(3)]).toEqual([2, false]);
  });

  test("no subscriber can change another's value", async () => {
    const zk = await world.connect();
    const [data, group, lock, permits] = upTo(4).map(() => world.path()) as [string, string, string, string];
    await zk.create(data, 'data', { parents: true });
    await using _member = await new Group(zk, group).join('a', { tags: ['x'] });
    await using _locked = await new ReentrantLock(zk, lock).lock();
    await using _permit = await new Semaphore(zk, permits, 1).acquire();
    async function check<T>(stream: () => Observable<T>, spoil: (value: T) => unknown) {
      using first = record(stream());
      await first.started();
      const sound = inspect(first.latest(), { depth: 5 });
      spoil(first.latest()!);
      using second = record(stream());
      await second.started();
      expect(inspect(second.latest(), { depth: 5 })).toBe(sound);
    }
    await check(
      () => watchData(zk, data),
      (node) => node!.data.fill(0),
    );
    await check(
      () => new Group<{ tags: string[] }>(zk, group).members$,
      ([member]) => member!.data!.tags.pop(),
    );
    await check(
      () => new ReentrantLock(zk, lock).state$,
      ({ holders }) => (holders as unknown[]).pop(),
    );
    await check(
      () => new Semaphore(zk, permits, 1).state$,
      ({ holders }) => holders[0]!.since.setTime(0),
    );
  });

  test('a member goes on trying to rejoin', async () => {
    const [zk, other] = [await world.connect(SHORT_SESSION), await world.connect()];
    const path = world.path();
    const warnings = warningsAbout(path);
    await using _member = await new Group(zk, path).join('a');
    await duringExpiry(world, zk, () => other.create(`${path}/~state`, 'foreign', { parents: true }));
    await until(() => warnings.length > 0);
    await other.delete(`${path}/~state`);
    expect(await new Group(other, path).awaitSize(1)).toHaveLength(1);
  });

  test("data is refused on a primitive's folder, which would take it along when it goes", async () => {
    const zk = await world.connect();
    const parent = world.path();
    await new ReentrantLock(zk, `${parent}/lock`).withLock(async () => {
      for (const path of [parent, `${parent}/lock`]) {
        await expect(zk.create(path, 'settings')).rejects.toMatchObject({ code: 'NODE_EXISTS' });
        await expect(zk.setData(path, 'settings')).rejects.toThrow(/container.*create it before/);
      }
    });
    await expect.poll(() => zk.exists(parent)).toBeNull();
  });

  test("callers keep their own AsyncLocalStorage, and never see another's", async () => {
    const requests = new AsyncLocalStorage<number>();
    const zk = await requests.run(-1, () => world.connect());
    const [counter, path] = [new AtomicLong(zk, world.path()), world.path()];
    const seen: [number, number | undefined][] = [];
    const streams = upTo(3).map((i) =>
      requests.run(i, () =>
        [watchData(zk, path), counter.value$].map((stream: Observable<unknown>) =>
          stream.subscribe(() => seen.push([i, requests.getStore()])),
        ),
      ),
    );
    await until(() => seen.length === 6);
    await repeat(3, (i) =>
      requests.run(i, () =>
        counter.updateAndGet((value) => (seen.push([i, requests.getStore()]), value + 1n)),
      ),
    );
    await zk.create(path, '', { parents: true });
    await until(() => seen.length >= 15);
    for (const subscription of streams.flat()) subscription.unsubscribe();
    expect(seen.filter(([own, store]) => own !== store)).toEqual([]);
  });

  test('with auth, strangers may share the ancestors that we make, but delete nothing under them', async () => {
    const owner = await world.connect({ auth: { scheme: 'digest', credentials: 'owner:secret' } });
    const stranger = await world.connect();
    const [app, n] = [`/app-${world.path().slice(6)}`, `/n-${world.path().slice(6)}`];
    await owner.create(`${app}/config`, 'settings', { parents: true });
    for (const path of [`${n}/day`, n]) await new AtomicLong(owner, path).incrementAndGet();
    for (const path of [`${app}/config`, `${n}/~state`])
      await expect(stranger.delete(path)).rejects.toMatchObject({ code: 'NO_AUTH' });
    await expect(stranger.setData(app, 'theirs')).rejects.toMatchObject({ code: 'NO_AUTH' });
    expect(await new ReentrantLock(stranger, `${app}/their-lock`).withLock(() => 'granted')).toBe('granted');
  });
});
