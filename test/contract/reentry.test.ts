/** A call re-enters only while the holder is awaiting it. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  IllegalMonitorStateError,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
} from 'zookeeper-concurrent';
import { onBothEnsembles, until } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';
import { OWNERS } from './holders.js';

const deeply = async (depth, call) => (depth === 0 ? await call() : await deeply(depth - 1, call));
const never = () => new Promise(() => {});

async function* yielding(call) {
  await sleep(1);
  yield await call();
}

async function retrying(call) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await (attempt === 0 ? Promise.reject(new Error('again')) : call());
    } catch {
      await sleep(1);
    }
  }
}

/** Each gives the result of `call`, which it awaits. */
const AWAITED = {
  directly: (call) => call(),
  '200 calls deep': (call) => deeply(200, call),
  'through async functions that return it': async (call) => (async () => (async () => call())())(),
  'in Promise.all': async (call) => (await Promise.all([sleep(1), call()]))[1],
  'in Promise.allSettled': async (call) => ((await Promise.allSettled([call()]))[0] as any).value,
  'in Promise.any': (call) => Promise.any([never(), call()]),
  'in Promise.race': (call) => Promise.race([never(), call()]),
  'in a then chain': (call) =>
    sleep(1)
      .then(call)
      .then((result) => result)
      .finally(() => {}),
  'in an async generator': async (call) => (await yielding(call).next()).value,
  'in for await': async (call) => {
    for await (const result of yielding(call)) return result;
  },
  'in a retry loop': retrying,
  'by a timer that resolves with it': (call) => new Promise((resolve) => setTimeout(() => resolve(call()))),
  'by a timer that chains on it': (call) => new Promise((resolve) => setTimeout(() => call().then(resolve))),
};

/** Each starts `call`, and does not await it. */
const NOT_AWAITED = {
  'a timer': (call) => setTimeout(() => call()),
  'a listener': (call) => new EventEmitter().on('event', call).emit('event'),
  nextTick: (call) => process.nextTick(call),
  'a microtask': (call) => queueMicrotask(call),
  'sleep().then': (call) => sleep(1).then(call),
  'a background loop': async (call) => {
    for (let i = 0; i < 2; i++) await (i === 0 ? sleep(1) : call());
  },
  'a call that is dropped': (call) => call(),
  'a function that is dropped': async (call) => await call(),
  'a function with a catch': (call) => (async () => await call())().catch(() => {}),
};

onBothEnsembles((world) => {
  describe.each(MODES)('$mode', ({ fair }) => {
    async function setUp() {
      const zk = await world.connect();
      return { zk, lock: new ReentrantLock(zk, world.path(), { fair }) };
    }

    describe.each(OWNERS)('inside $how', ({ holding }) => {
      test.each(Object.entries(AWAITED))('a call that is awaited %s re-enters', async (_, awaiting) => {
        const { lock } = await setUp();
        const counts = await holding(lock, async () => [
          await awaiting(() => lock.withLock(() => lock.getHoldCount())),
          await awaiting(() => lock.tryLock()),
          await lock.unlock().then(() => lock.getHoldCount()),
        ]);
        expect(counts).toEqual([2, true, 1]);
      });

      test.each(Object.entries(NOT_AWAITED))('%s waits for the hold to end', async (_, start) => {
        const { zk, lock } = await setUp();
        const [steps, tried, done] = [[] as unknown[], gate(), gate()];
        await holding(lock, async () => {
          void start(() => lock.tryLock().then((isHeld) => tried.open(isHeld)));
          steps.push(await tried.opened);
          void start(() => lock.withLock(() => steps.push(lock.getHoldCount())).then(() => done.open()));
          await untilQueued(lock, 1);
          await roundTrips(zk);
          steps.push('the hold ends');
        });
        await done.opened;
        expect(steps).toEqual([false, 'the hold ends', 1]);
      });

      test('a call that is awaited later re-enters then, and leaves the line', async () => {
        const { lock } = await setUp();
        await holding(lock, async () => {
          let hasRun = false;
          const later = lock.withLock(() => ((hasRun = true), lock.getHoldCount()));
          await untilQueued(lock, 1);
          await lock.lock();
          expect(hasRun).toBe(false);
          expect(await later).toBe(3);
          await lock.unlock();
          await untilQueued(lock, 0);
        });
      });

      test('a waiting call that the holder does not await can time out and abort', async () => {
        const { lock } = await setUp();
        await holding(lock, async () => {
          const giveUp = new AbortController();
          const aborted = track(lock.lock({ signal: giveUp.signal }));
          await untilQueued(lock, 1);
          giveUp.abort();
          const timedOut = track(lock.withLock(() => 'ran', { timeout: 5 }));
          await until(() => aborted.settled && timedOut.settled);
          expect(await aborted.outcome).toBe(giveUp.signal.reason);
          expect(await timedOut.outcome).toMatchObject({ code: 'TIMEOUT' });
          expect(await lock.getQueueLength()).toBe(0);
        });
      });

      test('timers that each add one lose no update', async () => {
        const { zk, lock } = await setUp();
        let counter = 0;
        const add = () =>
          lock.withLock(async () => {
            const read = counter;
            await zk.exists('/');
            counter = read + 1;
          });
        const timers: Promise<unknown>[] = [];
        await holding(lock, async () => {
          const read = counter;
          for (let i = 0; i < 50; i++) setTimeout(() => timers.push(add()));
          await until(() => timers.length === 50);
          await roundTrips(zk);
          counter = read + 1;
        });
        await Promise.all([...timers, ...Array.from({ length: 100 }, add)]);
        expect(counter).toBe(151);
      });

      test('there is no telling who holds it, where the holder does not await the question', async () => {
        const { lock } = await setUp();
        const inTimer = (ask) =>
          new Promise((resolve) => setTimeout(() => resolve(track(Promise.resolve().then(ask)))));
        await holding(lock, async () => {
          for (const ask of [() => lock.getHoldCount(), () => lock.isHeldByCurrentThread()]) {
            const { outcome } = (await inTimer(ask)) as any;
            expect(await outcome).toBeInstanceOf(IllegalMonitorStateError);
          }
          expect(lock.getHoldCount()).toBe(1);
        });
      });

      test('a timer reads inside a read hold, past a waiting writer, but waits to write', async () => {
        const [zk, other] = await world.clients(2);
        const path = world.path();
        const [rw, rival] = [zk, other].map((each) => new ReadWriteLock(each, path, { fair }));
        const steps: string[] = [];
        const calls: Promise<unknown>[] = [];
        await holding(rw.readLock(), async () => {
          calls.push(rival.writeLock().withLock(() => steps.push('rival')));
          await untilQueued(rw, 1);
          setTimeout(() => calls.push(rw.readLock().withLock(() => steps.push('read'))));
          setTimeout(() => calls.push(rw.writeLock().withLock(() => steps.push('write'))));
          await untilQueued(rw, 2);
        });
        await Promise.all(calls);
        expect(steps).toEqual(['read', 'rival', 'write']);
      });

      test('a timer does not read inside a write hold, even one that has downgraded', async () => {
        const rw = new ReadWriteLock(await world.connect(), world.path(), { fair });
        const tried = gate();
        await holding(rw.writeLock(), async () => {
          await using _read = await rw.readLock().lock();
          setTimeout(async () => tried.open(await rw.readLock().tryLock()));
          expect(await tried.opened).toBe(false);
        });
      });
    });

    test("a call re-enters through the library's other scopes", async () => {
      const { zk, lock } = await setUp();
      const [semaphore, election] = [
        new Semaphore(zk, world.path(), 1),
        new LeaderElection(zk, world.path()),
      ];
      const nested = () => lock.withLock(() => lock.getHoldCount());
      expect(await lock.withLock(() => semaphore.withPermits(1, () => election.lead(nested)))).toBe(2);
    });

    test('a call that a nested scope comes to await nests in that scope', async () => {
      const { lock } = await setUp();
      const count = await lock.withLock(async () => {
        const later = lock.withLock(() => lock.getHoldCount());
        await untilQueued(lock, 1);
        return await lock.withLock(() => later);
      });
      expect(count).toBe(3);
    });

    test('a call does not run beside a holder whose hold is lost', async () => {
      const { zk, lock } = await setUp();
      const path = world.path();
      const deleted = new ReentrantLock(zk, path, { fair: true });
      let waiter;
      const scope = track(
        deleted.withLock(async () => {
          const [node] = await zk.getChildren(path);
          waiter = track(deleted.withLock(() => 'ran'));
          await untilQueued(deleted, 1);
          await zk.delete(`${path}/${node}`);
          await until(async () => waiter.settled || !(await deleted.isLocked()));
          await lock.withLock(() => roundTrips(zk));
          throw new Error(`settled: ${waiter.settled}`);
        }),
      );
      expect((await scope.outcome).message).toBe('settled: false');
      expect(await waiter.outcome).toBe('ran');
    });

    test("each function has its own caller's stores", async () => {
      const { lock } = await setUp();
      const store = new AsyncLocalStorage();
      const read = (name, call) => store.run(name, () => call(() => store.getStore()));
      let dropped: Promise<unknown> | undefined;
      const names = await lock.withLock((hold) => {
        dropped = read('dropped', (fn) => lock.withLock(fn));
        return Promise.all([
          read('first', (fn) => lock.withLock(fn)),
          read('second', (fn) => lock.withLock(fn)),
          read('run', (fn) => hold.run(fn)),
          read('task', (fn) => Task.run(fn)),
        ]);
      });
      expect([...names, await dropped]).toEqual(['first', 'second', 'run', 'task', 'dropped']);
    });
  });

  test('re-entry needs no timer, and nothing of the global Error', async () => {
    const lock = new ReentrantLock(await world.connect(), world.path());
    const { stackTraceLimit, prepareStackTrace } = Error as any;
    const restore = () => {
      vi.useRealTimers();
      Object.assign(Error, { stackTraceLimit, prepareStackTrace });
    };
    onTestFinished(restore);
    const count = await lock.withLock(async () => {
      vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate'] });
      Object.assign(Error, { stackTraceLimit: 0, prepareStackTrace: () => 'mine' });
      try {
        return await lock.withLock(async () => lock.withLock(() => lock.getHoldCount()));
      } finally {
        restore();
      }
    });
    expect(count).toBe(3);
  });
});
