import { describe, expect, test } from 'vitest';
import { ReadWriteLock, ReentrantLock, Task, TimeUnit } from 'zookeeper-concurrent';
import { Gauge, repeat, started } from '../faults/calls.js';
import { stopClock } from '../support/clock.js';
import { useRealWorld } from '../support/world.js';
import { curator, kazoo, untilShown, usePeer } from './peer.js';

const world = useRealWorld();
const connect = (name = 'us') => world.connect({ name });

function mutexSuite(peerLock: ReturnType<typeof usePeer>) {
  async function arrange() {
    const [zk, path] = [await connect(), world.path()];
    return { zk, path, ours: new ReentrantLock(zk, path), theirs: peerLock('mutex', path) };
  }

  test('each waits for the other, in arrival order, and state$ shows both', async () => {
    const { path, ours, theirs } = await arrange();
    await theirs.lock();
    expect([await ours.tryLock(), await ours.isLocked()]).toEqual([false, true]);
    const ourTurn = started(ours.lock());
    await untilShown(ours, 'peer exclusive | us exclusive');
    expect(ourTurn.settled).toBe(false);
    await theirs.unlock();
    await ourTurn.result;

    expect(await theirs.tryLock()).toBe(false);
    const theirTurn = started(theirs.lock());
    await untilShown(ours, 'us exclusive | peer exclusive');
    const lastTurn = started(new ReentrantLock(await connect('last'), path).lock());
    await untilShown(ours, 'us exclusive | peer exclusive, last exclusive');
    expect(theirTurn.settled).toBe(false);
    await ours.unlock();
    await theirTurn.result;
    expect(lastTurn.settled).toBe(false);
    await theirs.unlock();
    await (await lastTurn.result).release();
  });

  test('a waiter on a condition does not keep the peer out', async () => {
    const { ours, theirs } = await arrange();
    const condition = ours.newCondition('ready');
    const woken = started(ours.withLock(() => condition.await(1, TimeUnit.MINUTES)));
    await expect.poll(() => ours.withLock(() => ours.hasWaiters(condition))).toBe(true);
    expect(await theirs.tryLock()).toBe(true);
    await theirs.unlock();
    await ours.withLock(() => condition.signal());
    expect(await woken.result).toBe(true);
  });

  test('under contention, with hand-offs, there is one holder at a time', async () => {
    const { zk, path, ours, theirs } = await arrange();
    const gauge = new Gauge(zk);
    const peer = started(takeTurns(theirs, () => gauge.use()));
    const locks = [ours, ours, new ReentrantLock(await connect(), path, { fair: true })];
    await repeat(locks.length, async (i) => {
      while (!peer.settled) await locks[i]!.withLock(() => gauge.use());
    });
    await peer.result;
    expect(gauge.peak).toBe(1);
  });
}

async function takeTurns(lock: ReturnType<ReturnType<typeof usePeer>>, body: () => Promise<void>) {
  for (let turn = 0; turn < 40; turn++) {
    await lock.lock();
    await body();
    await lock.unlock();
  }
}

describe("kazoo's Lock", () => mutexSuite(usePeer(world, kazoo)));

describe('Curator', () => {
  const peerLock = usePeer(world, curator);
  describe('InterProcessMutex', () => mutexSuite(peerLock));

  describe('InterProcessReadWriteLock', () => {
    async function arrange() {
      const [zk, path] = [await connect(), world.path()];
      const ours = new ReadWriteLock(zk, path);
      return { zk, path, ours, theirRead: peerLock('read', path), theirWrite: peerLock('write', path) };
    }

    test('readers share, and a writer of either library excludes the other', async () => {
      const { ours, theirRead, theirWrite } = await arrange();
      await theirRead.lock();
      expect(await ours.writeLock().tryLock()).toBe(false);
      const read = await ours.readLock().lock();
      await untilShown(ours, 'peer shared, us shared |');
      await theirRead.unlock();
      const theirTurn = started(theirWrite.lock());
      await untilShown(ours, 'us shared | peer exclusive');
      expect(theirTurn.settled).toBe(false);
      await read.release();
      await theirTurn.result;
      expect([await ours.readLock().tryLock(), await ours.writeLock().tryLock()]).toEqual([false, false]);
      await theirWrite.unlock();
      await using _write = await ours.writeLock().lock();
      expect([await theirRead.tryLock(), await theirWrite.tryLock()]).toEqual([false, false]);
    });

    test("our try joins a reader of either library ahead of the other's writer, which waits for it", async () => {
      // A hold of ours that lasted would have a watch too.
      using _clock = stopClock();
      const { zk, ours, theirRead, theirWrite } = await arrange();
      await theirRead.lock();
      const giveUp = new AbortController();
      const ourTurn = started(ours.writeLock().lock({ signal: giveUp.signal }));
      await untilShown(ours, 'peer shared | us exclusive');
      const first = new Task();
      expect(await first.run(() => ours.readLock().tryLock())).toBe(true);
      await theirRead.unlock();
      await untilShown(ours, 'us shared | us exclusive');
      giveUp.abort();
      await expect(ourTurn.result).rejects.toBe(giveUp.signal.reason);
      const theirTurn = started(theirWrite.lock());
      await untilShown(ours, 'us shared | peer exclusive');
      expect(await ours.readLock().tryLock()).toBe(true);
      await first.run(() => ours.readLock().unlock());
      await untilShown(ours, 'us shared | peer exclusive');
      await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 2, watches: 1 });
      await zk.exists('/');
      expect(theirTurn.settled).toBe(false);
      await ours.readLock().unlock();
      await theirTurn.result;
      await theirWrite.unlock();
    });

    test("when we downgrade, Curator's queued writer waits for the read release", async () => {
      // A hold of ours that lasted would have a watch too.
      using _clock = stopClock();
      const { zk, ours, theirWrite } = await arrange();
      const owner = new Task();
      const write = await owner.run(() => ours.writeLock().lock());
      const theirTurn = started(theirWrite.lock());
      await untilShown(ours, 'us exclusive | peer exclusive');
      await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 2, watches: 1 });
      const read = await owner.run(() => ours.readLock().lock());
      await write.release();
      // Curator has woken, looked and gone back to sleep once it has a watch again.
      await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 2, watches: 1 });
      await zk.exists('/');
      expect(theirTurn.settled).toBe(false);
      await read.release();
      await theirTurn.result;
      await theirWrite.unlock();
    });

    test('when Curator has downgraded, a later writer of ours waits for the read release', async () => {
      const { ours, theirRead, theirWrite } = await arrange();
      await theirWrite.lock();
      await theirRead.lock();
      expect(await ours.readLock().tryLock()).toBe(false);
      const ourTurn = started(ours.writeLock().lock());
      await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 3, watches: 1 });
      await theirWrite.unlock();
      await untilShown(ours, 'peer shared | us exclusive');
      expect(ourTurn.settled).toBe(false);
      await theirRead.unlock();
      await (await ourTurn.result).release();
    });

    // Before 5.5, Curator puts the read node at the end of the line, so any library's queued writer gets in.
    test('when Curator downgrades with our writer queued, that writer waits from Curator 5.5 on', async () => {
      const { ours, theirRead, theirWrite } = await arrange();
      await theirWrite.lock();
      const ourTurn = started(ours.writeLock().lock());
      await untilShown(ours, 'peer exclusive | us exclusive');
      await theirRead.lock();
      await theirWrite.unlock();
      const waits = await theirRead.keepsPlace();
      await untilShown(ours, waits ? 'peer shared | us exclusive' : 'us exclusive | peer shared');
      await expect.poll(() => ourTurn.settled).toBe(!waits);
      await theirRead.unlock();
      await (await ourTurn.result).release();
    });

    test("our queued writer waits for a foreign read node that has taken its write node's number", async () => {
      const { zk, path, ours, theirWrite } = await arrange();
      await theirWrite.lock();
      const [writeNode] = await zk.getChildren(path);
      const ourTurn = started(ours.writeLock().lock());
      await untilShown(ours, 'peer exclusive | us exclusive');
      const readNode = await zk.create(`${path}/${writeNode!.replace('WRIT', 'READ')}`, 'peer');
      await theirWrite.unlock();
      await untilShown(ours, 'peer shared | us exclusive');
      expect(ourTurn.settled).toBe(false);
      await zk.delete(readNode);
      await (await ourTurn.result).release();
    });

    test('under contention, with downgrades, a writer is always alone', async () => {
      const { zk, ours, theirRead, theirWrite } = await arrange();
      const gauge = new Gauge(zk);
      const WRITER = 100;
      const mayDowngrade = await theirRead.keepsPlace();
      const peer = started(
        (async () => {
          for (let turn = 0; turn < 40; turn++) {
            await theirWrite.lock();
            await gauge.use(WRITER);
            const steps = [theirRead.lock, theirWrite.unlock];
            for (const step of mayDowngrade ? steps : steps.reverse()) await step();
            await gauge.use();
            await theirRead.unlock();
          }
        })(),
      );
      await repeat(2, () =>
        Task.run(async () => {
          while (!peer.settled) {
            const write = await ours.writeLock().lock();
            await gauge.use(WRITER);
            await using _read = await ours.readLock().lock();
            await write.release();
            await gauge.use();
          }
        }),
      );
      await peer.result;
      expect(gauge.peak).toBe(WRITER);
    });
  });
});
