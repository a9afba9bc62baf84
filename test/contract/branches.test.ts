/** Concurrent branches of one owner that call `lock()` exclude each other. */
import { EventEmitter, once } from 'node:events';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, test } from 'vitest';
import { ReadWriteLock, ReentrantLock, Task } from 'zookeeper-concurrent';
import { onBothEnsembles, until } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';
import { lockAround, OWNERS } from './holders.js';

const ENCLOSURES = [{ how: 'a Task that holds nothing', holding: (_, fn) => Task.run(fn) }, ...OWNERS];

onBothEnsembles((world) => {
  describe.each(MODES)('$mode', ({ fair }) => {
    async function setUp() {
      const zk = await world.connect();
      const path = world.path();
      const lock = new ReentrantLock(zk, path, { fair });
      const steps: string[] = [];
      const events = new EventEmitter();
      /** Resolves when someone next gets in. */
      const entered = () => once(events, 'in');
      /** Takes the lock with `lock()`, and re-enters it both ways. */
      const visit = () =>
        lockAround(lock, async () => {
          steps.push('in');
          events.emit('in');
          await lockAround(lock, () => lock.withLock(() => roundTrips(zk)));
          steps.push('out');
        });
      return { zk, path, lock, steps, visit, entered };
    }
    const turns = (count) => Array.from({ length: count }, () => ['in', 'out']).flat();

    describe.each(ENCLOSURES)('inside $how', ({ holding }) => {
      test.each(['all', 'allSettled'])(
        'branches of Promise.%s take turns, and each re-enters',
        async (all) => {
          const { lock, steps, visit, entered } = await setUp();
          const late = () => entered().then(visit);
          await holding(lock, () =>
            Promise[all]([visit(), visit(), late(), Promise[all]([visit(), late()])]),
          );
          expect(steps).toEqual(turns(5));
        },
      );

      test('a branch that calls withLock takes turns with one that calls lock()', async () => {
        const { lock, steps, visit, entered } = await setUp();
        const late = () => entered().then(() => lock.withLock(visit));
        await holding(lock, () => Promise.all([visit(), late()]));
        expect(steps).toEqual(turns(2));
      });

      test("a branch cannot try its way into another's hold, nor count it", async () => {
        const { lock } = await setUp();
        const [held, asked] = [gate(), gate()];
        await holding(lock, async () => {
          const before = lock.getHoldCount();
          const ask = async () => {
            await held.opened;
            const answers = [await lock.tryLock(), lock.getHoldCount()];
            asked.open();
            expect(answers).toEqual([false, before]);
          };
          await Promise.all([lockAround(lock, () => (held.open(), asked.opened)), ask()]);
        });
      });

      test('branches of a Promise.race that ask together take turns', async () => {
        const { lock, steps, visit } = await setUp();
        const both = gate();
        const branch = async () => {
          await visit();
          if (steps.length === 4) both.open();
          await both.opened;
        };
        await holding(lock, () => Promise.race([branch(), branch()]));
        expect(steps).toEqual(turns(2));
      });

      test('a branch that runs on after Promise.all has rejected keeps the lock to itself', async () => {
        const { lock, steps, visit } = await setUp();
        const failing = () => until(() => steps.length > 0).then(() => Promise.reject(new Error('failed')));
        const finish = gate();
        const slow = () => lockAround(lock, () => (steps.push('in'), finish.opened));
        await holding(lock, async () => {
          await Promise.all([slow(), failing()]).catch(() => {});
          expect(await lock.tryLock()).toBe(false);
          steps.push('out');
          finish.open();
          await visit();
        });
        expect(steps).toEqual(turns(2));
      });

      test('what a finished fork has taken is re-entered after it', async () => {
        const { zk, lock } = await setUp();
        const take = async () => await lock.lock();
        await holding(lock, async () => {
          await Promise.all([zk.exists('/'), lock.lock()]);
          await Promise.allSettled([take()]);
          await Promise.race([lock.tryLock(), gate().opened]);
          const before = lock.getHoldCount();
          expect(
            await Promise.all([Promise.resolve(0), lock.withLock(() => lock.getHoldCount() - before)]),
          ).toEqual([0, 1]);
          for (let i = 0; i < 3; i++) await lock.unlock();
        });
      });
    });

    test('branches take turns while the first still waits for another client', async () => {
      const { path, steps, visit } = await setUp();
      const rival = new ReentrantLock(await world.connect(), path, { fair });
      await rival.lock();
      const task = Task.run(() => Promise.all([visit(), visit()]));
      await untilQueued(rival, fair ? 2 : 1);
      await rival.unlock();
      await task;
      expect(steps).toEqual(turns(2));
    });

    test('a branch that outlives its Task can still unlock', async () => {
      const { lock } = await setUp();
      const [held, finish] = [gate(), gate()];
      const slow = () => lockAround(lock, () => (held.open(), finish.opened));
      const failing = () => held.opened.then(() => Promise.reject(new Error('failed')));
      await expect(Task.run(() => Promise.all([slow(), failing()]))).rejects.toThrow('failed');
      finish.open();
      expect(await lock.withLock(() => 'free')).toBe('free');
    });

    test('overlapping runs of one Task take turns', async () => {
      const { lock, steps, visit, entered } = await setUp();
      const task = new Task();
      const runs = () => [task.run(visit), task.run(() => entered().then(visit))];
      await Promise.all(runs());
      await task.run(() => lock.lock());
      await Promise.all(runs());
      await task.run(() => lock.unlock());
      expect(steps).toEqual(turns(4));
    });

    test('a run of a Task that another of its runs awaits re-enters', async () => {
      const { lock } = await setUp();
      const task = new Task();
      const nested = () => task.run(() => lock.withLock(() => lock.getHoldCount()));
      expect(await task.run(() => lockAround(lock, nested))).toBe(2);
    });

    test("a branch that writes waits for one that reads, and unlock() ends the branch's own read hold", async () => {
      const zk = await world.connect();
      const rw = new ReadWriteLock(zk, world.path(), { fair });
      const [first, second, unlocked] = [gate(), gate(), gate()];
      const steps: unknown[] = [];
      await Task.run(() =>
        Promise.all([
          lockAround(rw.readLock(), () => (first.open(), second.opened)).then(() => unlocked.open()),
          first.opened.then(async () => {
            await using hold = await rw.readLock().lock();
            second.open();
            await unlocked.opened;
            await untilQueued(rw, 1);
            steps.push(hold.isValid());
          }),
          second.opened.then(() => lockAround(rw.writeLock(), () => steps.push('written'))),
        ]),
      );
      expect(steps).toEqual([true, 'written']);
    });

    test('handlers of a server started in a Task exclude each other and the Task, and cannot re-enter', async () => {
      const { zk, lock, steps } = await setUp();
      const visit = () =>
        lockAround(lock, async () => {
          steps.push('in');
          await roundTrips(zk);
          const again = await lock.tryLock();
          if (again) await lock.unlock();
          steps.push('out');
          return again;
        });
      const server = createServer((_, response) => void visit().then((again) => response.end(`${again}`)));
      const request = async () => {
        const { port } = server.address() as AddressInfo;
        const [response] = await once(get({ host: '127.0.0.1', port, agent: false }), 'response');
        return (await response.toArray()).join('');
      };
      const answers = await Task.run(async () => {
        await once(server.listen(0, '127.0.0.1'), 'listening');
        await lock.lock();
        const requests = Promise.all([request(), request(), request()]);
        await untilQueued(lock, 3);
        await lock.unlock();
        await until(() => steps.length > 0);
        return [await visit(), ...(await requests)];
      }).finally(() => server.close());
      expect(answers).toEqual([true, 'false', 'false', 'false']);
      expect(steps).toEqual(turns(4));
    });

    test('a lock() that its Task did not await can be unlocked after the Task has ended', async () => {
      const { lock } = await setUp();
      const [held, finish] = [gate(), gate()];
      let handler;
      await Task.run(async () => {
        handler = track(lockAround(lock, () => (held.open(), finish.opened)));
        await held.opened;
      });
      finish.open('unlocked');
      expect([await handler.outcome, await lock.isLocked()]).toEqual(['unlocked', false]);
    });
  });
});
