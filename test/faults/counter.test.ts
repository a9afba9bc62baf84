/** A parent's sequence counter sticks at 2^31 - 1, and creates that overlap there get negative numbers. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ReadWriteLock, ReentrantLock, Semaphore, Task, type Client } from 'zookeeper-concurrent';
import { useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { CLAIMS } from './claims.js';
import { lineAt, untilInLine } from '../support/waiting.js';
import { Gauge, repeat, started } from './calls.js';
import { snapshotFolder } from './snapshot.js';

const TOP = 2 ** 31 - 1;
const NEXT = TOP - 2;
const PARENTS = 30;

function suite(world: World, nearTheTop: (zk: Client) => Promise<string>) {
  async function arrange(clients: number) {
    const all = await world.clients(clients);
    return { all, zk: all[0]!, path: await nearTheTop(all[0]!) };
  }

  async function saturate(zk: Client, path: string) {
    const names: string[] = [];
    for (let i = 0; i < 4; i++) {
      names.push(await zk.create(`${path}/n`, '', { mode: 'persistentSequential' }));
      await zk.delete(names[i]!);
    }
    return names.map((name) => Number(name.slice(-10)));
  }

  test('the counter sticks', async () => {
    const { zk, path } = await arrange(1);
    expect(await saturate(zk, path)).toEqual([TOP - 2, TOP - 1, TOP, TOP]);
  });

  test.each(CLAIMS)('$kind is granted in arrival order across the top', async ({ take, rival }) => {
    const { all, zk, path } = await arrange(8);
    const gauge = new Gauge(zk);
    const order: number[] = [];
    const first = await rival(zk, path);
    const turns: Promise<void>[] = [];
    for (let i = 1; i < all.length; i++) {
      const turn = (i % 2 ? take : rival)(all[i]!, path).then(async (hold) => {
        order.push(i);
        await gauge.use();
        await hold.release();
      });
      turns.push(turn);
      await untilInLine(zk, path, i + 1);
    }
    expect(order).toEqual([]);
    await first.release();
    await Promise.all(turns);
    expect([order, gauge.peak]).toEqual([[1, 2, 3, 4, 5, 6, 7], 1]);
  });

  test('a reader that passes a writer beyond the top keeps it out', async () => {
    const { all, zk, path } = await arrange(3);
    await saturate(zk, path);
    const [a, b, c] = all.map((each) => new ReadWriteLock(each, path));
    const first = await a!.readLock().lock();
    const writer = started(b!.writeLock().lock());
    await untilInLine(zk, path, 2);
    expect(await c!.readLock().tryLock()).toBe(true);
    await first.release();
    expect([await b!.getReadLockCount(), await b!.getQueueLength(), writer.settled]).toEqual([1, 1, false]);
    await c!.readLock().unlock();
    await (await writer.result).release();
  });

  test('creates that are sent together hold one at a time, in the order sent', async () => {
    const { zk, path } = await arrange(1);
    const gauge = new Gauge(zk);
    const lock = new ReentrantLock(zk, path, { fair: true });
    for (let round = 0; round < 3; round++) {
      const order: number[] = [];
      const tokens = await repeat(20, (i) =>
        lock.withLock(async ({ fencingToken }) => (order.push(i), await gauge.use(), fencingToken)),
      );
      expect(order).toEqual([...tokens.keys()]);
      expect(tokens.filter((token, i) => token > (tokens[i - 1] ?? 0n))).toEqual(tokens);
    }
    expect(gauge.peak).toBe(1);
  });

  test('a downgrade keeps its place ahead of a queued writer', async () => {
    const { all, zk, path } = await arrange(2);
    await saturate(zk, path);
    const [ours, theirs] = all.map((client) => new ReadWriteLock(client, path));
    const owner = new Task();
    const write = await owner.run(() => ours!.writeLock().lock());
    const queued = started(theirs!.writeLock().lock());
    await untilInLine(zk, path, 2);
    const read = await owner.run(() => ours!.readLock().lock());
    await write.release();
    const seen = [await theirs!.getReadLockCount(), await theirs!.getQueueLength(), queued.settled];
    expect(seen).toEqual([1, 1, false]);
    await read.release();
    await (await queued.result).release();
  });

  test('permits that are released in part, or outlast a shrink, keep their place', async () => {
    const { all, zk, path } = await arrange(2);
    await saturate(zk, path);
    const [ours, theirs] = all.map((client) => new Semaphore(client, path, 3));
    await ours!.acquire(3);
    const queued = started(theirs!.acquire(2));
    await untilInLine(zk, path, 2);
    await ours!.release(1);
    expect([await theirs!.availablePermits(), queued.settled]).toEqual([1, false]);
    await theirs!.setPermits(1);
    expect([await theirs!.availablePermits(), queued.settled]).toEqual([-1, false]);
    await theirs!.setPermits(4);
    await (await queued.result).release();
    await ours!.release(2);
    expect(await lineAt(zk, path)).toEqual([]);
  });

  test('permits that are asked for together and released in part never exceed the size', async () => {
    const { all, zk, path } = await arrange(3);
    const gauge = new Gauge(zk);
    await repeat(30, async (i) => {
      const semaphore = new Semaphore(all[i % 3]!, path, 3, { fair: true });
      await semaphore.acquire(2);
      await gauge.use(2);
      await semaphore.release(1);
      await gauge.use(1);
      await semaphore.release(1);
    });
    expect(gauge.peak).toBeLessThanOrEqual(3);
  });
}

describe('on ZooKeeper', () => {
  const snapshot = snapshotFolder(Array.from({ length: PARENTS }, (_, i) => `/${i} ${NEXT} 0 `));
  beforeAll(snapshot.write);
  afterAll(snapshot.remove);
  const world = useRealWorld({ dataDir: snapshot.path });
  let used = 0;
  const nextParent = () => `/${used++}`;
  suite(world, async () => nextParent());

  test('creates that overlap at the top get negative numbers, and queue like any other', async () => {
    const [zk, path] = [await world.connect(), nextParent()];
    const lock = new ReentrantLock(zk, path, { fair: true });
    const gauge = new Gauge(zk);
    const overlap = async () => {
      const first = await lock.lock();
      const rest = repeat(30, () => lock.withLock(() => gauge.use()));
      await untilInLine(zk, path, 31);
      const names = await lineAt(zk, path);
      expect(await lock.getQueueLength()).toBe(30);
      await first.release();
      await rest;
      return names;
    };
    await expect.poll(overlap).toContainEqual(expect.stringMatching(/lock--\d{10}$/));
    expect(gauge.peak).toBe(1);
  });
});

describe('in memory', () => {
  const world = useMemoryWorld();
  suite(world, async (zk) => {
    const path = await zk.create(world.path(), '', { parents: true });
    world.server.setSequence(path, NEXT);
    return path;
  });
});
