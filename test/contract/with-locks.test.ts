import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  HoldLostError,
  Mutex,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeoutError,
  withLocks,
} from 'zookeeper-concurrent';
import { Gauge, repeat } from '../faults/calls.js';
import { lineAt, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION } from '../support/world.js';
import { aborted, hang } from './scoped.js';

const areLocked = (locks) => Promise.all(locks.map((lock) => lock.isLocked()));

onBothEnsembles((world) => {
  test('callers who name locks in different orders do not deadlock', async () => {
    const clients = await world.clients(3);
    const [x, y, z] = [world.path(), world.path(), world.path()];
    const gauge = new Gauge(clients[0]);
    await repeat(24, (i) => {
      const zk = clients[i % 3];
      const locks = [new Mutex(zk, x), new ReentrantLock(zk, y), new ReadWriteLock(zk, z).writeLock()];
      return withLocks(i % 2 ? locks : locks.toReversed(), () => gauge.use());
    });
    expect(gauge.peak).toBe(1);
  });

  test("locks are taken by the UTF-16 order of their paths, and holds come in the caller's", async () => {
    const zk = await world.connect();
    const root = world.path();
    const names = ['é', 'a', 'a/b', 'Z', 'a-b', '10', '9'];
    const locks = names.map((name) => new Mutex(zk, `${root}/${name}`));
    const tokens = await withLocks(locks, (holds) => holds.map(({ fencingToken }) => fencingToken));
    const taken = names.toSorted((a, b) => Number(tokens[names.indexOf(a)] - tokens[names.indexOf(b)]));
    expect(taken).toEqual(['10', '9', 'Z', 'a', 'a-b', 'a/b', 'é']);
  });

  test('two objects for one lock are taken once, and the holds are typed by their locks', async () => {
    const zk = await world.connect();
    const [x, y] = [world.path(), world.path()];
    const reads = new ReadWriteLock(zk, y).readLock();
    await withLocks(
      [new Mutex(zk, x), reads, new Mutex(zk, `${x}/`, { fair: true })],
      async ([a, read, b]) => {
        expect([a === b, typeof a.fencingToken, await read.run(() => 'inside')]).toEqual([
          true,
          'bigint',
          'inside',
        ]);
        // @ts-expect-error A read hold has no token.
        expect(read.fencingToken).toBeUndefined();
      },
    );
    expect(await withLocks([], (holds, signal) => [holds, signal.aborted])).toEqual([[], false]);
  });

  test('locks that are held re-enter, and the function re-enters all of them', async () => {
    const zk = await world.connect();
    const locks = [1, 2, 3].map(() => new ReentrantLock(zk, world.path()));
    const counts = () => locks.map((lock) => lock.getHoldCount());
    const inner = async () => await locks[0].withLock(async () => await withLocks(locks, counts));
    expect(await locks[1].withLock(async () => await withLocks(locks, inner))).toEqual([3, 3, 2]);
    await Task.run(async () => {
      await withLocks(locks, async () => await locks[0].lock());
      expect(counts()).toEqual([1, 0, 0]);
      await locks[0].unlock();
    });
    expect(await areLocked(locks)).toEqual([false, false, false]);
  });

  test('after a timeout, an abort or an error nothing stays held', async () => {
    const [zk, other] = await world.clients(2);
    const root = world.path();
    const locks = ['a', 'b', 'c'].map((name) => new ReentrantLock(zk, `${root}/${name}`));
    const blocker = await new Mutex(other, `${root}/c`).lock();
    const timedOut = await track(withLocks(locks, hang, { timeout: 50 })).outcome;
    expect(timedOut).toBeInstanceOf(TimeoutError);
    expect(timedOut).toMatchObject({ path: `${root}/c`, holders: [{ name: 'c1' }] });
    expect(await areLocked(locks)).toEqual([false, false, true]);

    const quit = new AbortController();
    const call = track(withLocks(locks, hang, { signal: quit.signal }));
    await untilInLine(other, `${root}/c`, 2);
    quit.abort();
    expect(await call.outcome).toBe(quit.signal.reason);
    await blocker.release();
    await expect(withLocks(locks, () => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
    expect(await areLocked(locks)).toEqual([false, false, false]);
  });

  test("the caller's signal ends only the wait, and free locks are taken however short the timeout", async () => {
    const zk = await world.connect();
    const locks = [new Mutex(zk, world.path()), new Mutex(zk, world.path())];
    const quit = new AbortController();
    const job = (_, signal) => (quit.abort(), signal.aborted);
    expect(await withLocks(locks, job, { signal: quit.signal, timeout: 0.001 })).toBe(false);
    await expect(withLocks(locks, hang, { signal: quit.signal })).rejects.toBe(quit.signal.reason);
  });

  test('the loss of one lock aborts the signal, and while a later one is awaited it keeps the function from running', async () => {
    const [zk, other] = [await world.connect(SHORT_SESSION), await world.connect()];
    const root = world.path();
    const locks = ['a', 'b'].map((name) => new Mutex(zk, `${root}/${name}`));
    const loseFirst = async () => other.delete(`${root}/a/${(await lineAt(other, `${root}/a`))[0]}`);
    const job = (holds, signal) =>
      loseFirst()
        .then(() => aborted(signal))
        .then(() => holds.map((hold) => hold.isValid()));
    const lost = { code: 'HOLD_LOST', path: `${root}/a` };
    await expect(withLocks(locks, job)).rejects.toMatchObject({
      ...lost,
      body: 'finished',
      result: [false, true],
    });

    await using _blocker = await new Mutex(other, `${root}/b`).lock();
    const call = track(withLocks(locks, hang));
    await untilInLine(other, `${root}/b`, 2);
    await loseFirst();
    expect(await call.outcome).toBeInstanceOf(HoldLostError);
    expect(await call.outcome).toMatchObject({ ...lost, body: 'not-started' });
    expect(await lineAt(other, `${root}/b`)).toHaveLength(1);
  });

  test('maxHold counts from the last grant, and loses all the locks at once', async () => {
    const [zk, other] = await world.clients(2);
    const root = world.path();
    const locks = ['a', 'b'].map((name) => new Mutex(zk, `${root}/${name}`));
    const blocker = await new Mutex(other, `${root}/b`).lock();
    const job = (holds, signal) =>
      new Promise((resolve) =>
        signal.addEventListener('abort', () => resolve(holds.map((hold) => hold.isValid()))),
      );
    const call = track(withLocks(locks, job, { maxHold: 1 }));
    await untilInLine(other, `${root}/b`, 2);
    await sleep(20);
    await blocker.release();
    expect(await call.outcome).toMatchObject({ code: 'HOLD_LOST', body: 'finished', result: [false, false] });
  });

  test('a long list is taken and released', async () => {
    const zk = await world.connect();
    const locks = Array.from({ length: 200 }, () => new ReentrantLock(zk, world.path()));
    expect(await withLocks(locks, (holds) => holds.filter((hold) => hold.isValid()).length)).toBe(200);
  });

  test('withLocks refuses bad input, and takes nothing', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const [mutex, both] = [new Mutex(zk, path), new ReadWriteLock(zk, path)];
    for (const [locks, message] of [
      [mutex, /an array of locks/],
      [[mutex, both], /locks\[1\] must be a Mutex/],
      [[new Semaphore(zk, path, 1)], /locks\[0\]/],
      [[mutex, undefined], /locks\[1\]/],
      [[mutex, new ReentrantLock(zk, path)], /both as a Mutex and as a ReentrantLock/],
      [[both.readLock(), both.writeLock()], /both as a ReadLock and as a WriteLock/],
      [[mutex, new Mutex(other, world.path())], /one client/],
    ] as const) {
      const call = withLocks(locks as never, hang);
      await expect(call).rejects.toThrow(TypeError);
      await expect(call).rejects.toThrow(message);
    }
    await expect(withLocks([mutex], 'work' as never)).rejects.toThrow(TypeError);
    expect(await zk.exists(path)).toBeNull();
  });
});
