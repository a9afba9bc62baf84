import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  ConcurrentMap,
  HoldLostError,
  LeaderElection,
  Mutex,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeUnit,
} from 'zookeeper-concurrent';
import { lineAt } from '../support/waiting.js';
import { onBothEnsembles } from '../support/world.js';
import { aborted } from './scoped.js';

/** Each starts from a node that says `0`, and from a counter and a reference at 0. */
const WRITES = {
  create: ({ zk, path }, ifHeld) => zk.create(`${path}/node/child`, '', { ifHeld }),
  'create with parents': ({ zk, path }, ifHeld) =>
    zk.create(`${path}/node/a/b/c`, '', { parents: true, ifHeld }),
  setData: ({ zk, path }, ifHeld) => zk.setData(`${path}/node`, '1', { version: 0, ifHeld }),
  'setData that creates': ({ zk, path }, ifHeld) =>
    zk.setData(`${path}/node/a/b`, '1', { create: true, ifHeld }),
  delete: ({ zk, path }, ifHeld) => zk.delete(`${path}/node`, { ifHeld }),
  'recursive delete': ({ zk, path }, ifHeld) => zk.delete(`${path}/node`, { recursive: true, ifHeld }),
  transaction: ({ zk, path }, ifHeld) => zk.transaction([{ op: 'delete', path: `${path}/node` }], { ifHeld }),
  set: ({ reference }, ifHeld) => reference.set(1, { ifHeld }),
  getAndSet: ({ reference }, ifHeld) => reference.getAndSet(1, { ifHeld }),
  compareAndSet: ({ reference }, ifHeld) => reference.compareAndSet(0, 1, { ifHeld }),
  compareAndExchange: ({ reference }, ifHeld) => reference.compareAndExchange(0, 1, { ifHeld }),
  updateAndGet: ({ reference }, ifHeld) => reference.updateAndGet(() => 1, { ifHeld }),
  getAndUpdate: ({ reference }, ifHeld) => reference.getAndUpdate(() => 1, { ifHeld }),
  accumulateAndGet: ({ reference }, ifHeld) => reference.accumulateAndGet(1, Math.max, { ifHeld }),
  getAndAccumulate: ({ reference }, ifHeld) => reference.getAndAccumulate(1, Math.max, { ifHeld }),
  addAndGet: ({ long }, ifHeld) => long.addAndGet(1, { ifHeld }),
  getAndAdd: ({ long }, ifHeld) => long.getAndAdd(1, { ifHeld }),
  incrementAndGet: ({ long }, ifHeld) => long.incrementAndGet({ ifHeld }),
  getAndIncrement: ({ long }, ifHeld) => long.getAndIncrement({ ifHeld }),
  decrementAndGet: ({ long }, ifHeld) => long.decrementAndGet({ ifHeld }),
  getAndDecrement: ({ long }, ifHeld) => long.getAndDecrement({ ifHeld }),
};

const HOLDERS = {
  'a Mutex': (zk, path, fn) => new Mutex(zk, path).withLock(fn),
  'a re-entered lock': (zk, path, fn) => {
    const lock = new ReentrantLock(zk, path);
    return lock.withLock(() => lock.withLock(fn));
  },
  'a read lock': (zk, path, fn) => new ReadWriteLock(zk, path).readLock().withLock(fn),
  permits: (zk, path, fn) => new Semaphore(zk, path, 3).withPermits(2, fn),
  leadership: (zk, path, fn) => new LeaderElection(zk, path).lead(fn),
  'a lock after a condition wait': (zk, path, fn) => {
    const lock = new ReentrantLock(zk, path);
    return lock.withLock(async (hold) => {
      await lock.newCondition('never').await(1, TimeUnit.MILLISECONDS);
      return await fn(hold);
    });
  },
};

onBothEnsembles((world) => {
  async function setUp(chroot = '') {
    const [zk, other, path] = [
      await world.connect({}, chroot),
      await world.connect({}, chroot),
      world.path(),
    ];
    await zk.create(`${path}/node`, '0', { parents: true });
    const long = new AtomicLong(zk, `${path}/long`, 0);
    const reference = new AtomicReference(zk, `${path}/reference`, 0);
    const look = async () => [await zk.exists(`${path}/node`), await long.get(), await reference.get()];
    const lock = new Mutex(zk, `${path}/lock`);
    const deleteHolder = async () => other.delete(`${path}/lock/${(await lineAt(other, `${path}/lock`))[0]}`);
    return { zk, other, path, long, reference, lock, look, before: await look(), deleteHolder };
  }

  describe.each(Object.entries(WRITES))('%s', (_name, write) => {
    test('commits under a hold', async () => {
      const at = await setUp();
      await at.lock.withLock((hold) => write(at, hold));
      expect(await at.look()).not.toEqual(at.before);
    });

    test('writes nothing for a holder who has not noticed that its node has gone, and tells it', async () => {
      const at = await setUp();
      const hold = await at.lock.lock();
      await at.deleteHolder();
      expect(hold.isValid()).toBe(true);
      await expect(write(at, hold)).rejects.toThrow(HoldLostError);
      expect([hold.isValid(), hold.signal.aborted, await at.look()]).toEqual([false, true, at.before]);
      await expect(hold.release()).rejects.toThrow(HoldLostError);
    });

    test('writes nothing once the node has been passed on within the client', async () => {
      const at = await setUp();
      const first = await at.lock.lock();
      const next = at.lock.lock();
      await first.release();
      await using second = await next;
      expect(second.fencingToken).toBe(first.fencingToken + 1n);
      await expect(write(at, first)).rejects.toThrow(
        /nothing was written, since the hold in ifHeld has ended/,
      );
      expect(await at.look()).toEqual(at.before);
    });
  });

  test.each(Object.entries(HOLDERS))(
    'the hold of %s guards a write, until it ends',
    async (_name, holding) => {
      const { zk, path, long } = await setUp();
      const ifHeld = await holding(zk, `${path}/lock`, async (hold) => {
        expect(await long.incrementAndGet({ ifHeld: hold })).toBe(1n);
        return hold;
      });
      await expect(long.incrementAndGet({ ifHeld })).rejects.toThrow(HoldLostError);
      expect(await long.get()).toBe(1n);
    },
  );

  test('permits guard a write while some of them are being released', async () => {
    const { zk, path } = await setUp();
    const semaphore = new Semaphore(zk, `${path}/lock`, 3);
    await using ifHeld = await semaphore.acquire(3);
    const [, stat] = await Promise.all([semaphore.release(1), zk.setData(`${path}/node`, '1', { ifHeld })]);
    expect([stat.version, ifHeld.isValid()]).toEqual([1, true]);
  });

  test("a hold that another caller's release has moved guards by the permits that are left", async () => {
    const { zk, path, long, deleteHolder } = await setUp();
    const semaphore = new Semaphore(zk, `${path}/lock`, 2);
    const [ifHeld] = [await semaphore.acquire(), await semaphore.acquire()];
    await Task.run(() => semaphore.release());
    expect(await long.incrementAndGet({ ifHeld })).toBe(1n);
    await deleteHolder();
    await expect(long.incrementAndGet({ ifHeld })).rejects.toThrow(HoldLostError);
    await expect(semaphore.release()).rejects.toThrow(HoldLostError);
  });

  test('a lost hold fails its own updates, and no other in the same write', async () => {
    const { lock, long, deleteHolder } = await setUp();
    const ifHeld = await lock.lock();
    await deleteHolder();
    const outcomes = await Promise.allSettled([
      long.incrementAndGet(),
      long.addAndGet(100, { ifHeld }),
      long.incrementAndGet(),
      long.addAndGet(100, { ifHeld }),
    ]);
    const lost = { reason: expect.any(HoldLostError) };
    expect(outcomes).toMatchObject([{ value: 1n }, lost, { value: 2n }, lost]);
    await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
  });

  test.each<[string, (zk, path, ifHeld) => Promise<unknown>]>([
    ['an atomic', (zk, path, ifHeld) => new AtomicLong(zk, path, 5).incrementAndGet({ ifHeld })],
    ['a map', (zk, path, ifHeld) => new ConcurrentMap(zk, path).put('key', 1, { ifHeld })],
    [
      'a map, to compute',
      (zk, path, ifHeld) => new ConcurrentMap(zk, path).computeIfAbsent('key', () => 1, { ifHeld }),
    ],
  ])('only a holder creates %s', async (_name, write) => {
    const { zk, path, lock, deleteHolder } = await setUp();
    const stale = await lock.lock();
    await deleteHolder();
    await expect(write(zk, `${path}/new/one`, stale)).rejects.toThrow(HoldLostError);
    expect(await zk.exists(`${path}/new`)).toBeNull();
    await expect(stale.release()).rejects.toThrow(HoldLostError);
    await lock.withLock((hold) => write(zk, `${path}/new/one`, hold));
    expect(await zk.exists(`${path}/new/one`)).not.toBeNull();
  });

  test('a lost hold does not keep the calls behind it from creating an atomic, in their order', async () => {
    const { zk, path, lock, deleteHolder } = await setUp();
    const ifHeld = await lock.lock();
    await deleteHolder();
    const long = new AtomicLong(zk, `${path}/new`);
    const calls = [long.addAndGet(100, { ifHeld }), long.addAndGet(1), long.addAndGet(2)];
    expect(await Promise.allSettled(calls)).toMatchObject([
      { reason: expect.any(HoldLostError) },
      { value: 1n },
      { value: 3n },
    ]);
    await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
  });

  test('destroy() refuses ifHeld, which it would not heed', async () => {
    const { zk, path, lock, long } = await setUp();
    const map = new ConcurrentMap(zk, `${path}/map`);
    await Promise.all([long.set(1), map.put('key', 1)]);
    const ifHeld = await lock.withLock((hold) => hold);
    for (const each of [long, map] as any[])
      await expect(each.destroy({ ifHeld })).rejects.toThrow(TypeError);
    expect([await long.get(), await map.get('key')]).toEqual([1n, 1]);
  });

  test('a refusal says why the hold was lost', async () => {
    const { long, lock } = await setUp();
    const ifHeld = await lock.lock({ maxHold: 1 });
    await aborted(ifHeld.signal);
    await expect(long.set(1, { ifHeld })).rejects.toThrow(/nothing was written.*its maxHold of 1 ms/);
    await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
  });

  test("a guarded write's own refusal is reported as without the guard", async () => {
    const { zk, path, lock } = await setUp();
    await using ifHeld = await lock.lock();
    const operations = [
      { op: 'check', path },
      { op: 'delete', path: `${path}/absent` },
    ] as const;
    await expect(zk.transaction(operations, { ifHeld })).rejects.toMatchObject({ code: 'NO_NODE', index: 1 });
    await expect(zk.create(`${path}/node`, '', { ifHeld })).rejects.toMatchObject({ code: 'NODE_EXISTS' });
    expect(ifHeld.isValid()).toBe(true);
  });

  test('readers who make the same parents at once both succeed', async () => {
    const { zk, path } = await setUp();
    const read = new ReadWriteLock(zk, `${path}/lock`).readLock();
    const create = (name) =>
      read.withLock((ifHeld) => zk.create(`${path}/a/b/${name}`, '', { parents: true, ifHeld }));
    await Promise.all([create('x'), create('y')]);
    expect(await zk.getChildren(`${path}/a/b`)).toEqual(['x', 'y']);
  });

  test('anything but a hold of this client is a TypeError', async () => {
    const { zk, other, path, long, lock, look, before } = await setUp();
    await using foreign = await new Mutex(other, `${path}/lock`).lock();
    await expect(long.set(1, { ifHeld: foreign })).rejects.toThrow(/another client/);
    for (const ifHeld of [foreign, lock, null, true, 5n, { isValid: () => true }] as any[])
      await expect(zk.delete(`${path}/node`, { ifHeld })).rejects.toThrow(TypeError);
    await expect(long.set(1, foreign as any)).rejects.toThrow(TypeError);
    expect(await look()).toEqual(before);
  });
});
