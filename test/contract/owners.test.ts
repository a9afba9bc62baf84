import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { IllegalMonitorStateError, ReentrantLock, Task, TimeoutError } from 'zookeeper-concurrent';
import { onBothEnsembles, until, useMemoryWorld } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued, warningsAbout } from '../support/waiting.js';

const ADVICE = /(?=.*Task\.run)(?=.*withLock)/;

onBothEnsembles((world) => {
  describe.each(MODES)('the owner of a lock that is $mode', ({ fair }) => {
    async function setUp() {
      const zk = await world.connect();
      const path = world.path();
      const [lock, twin] = [0, 1].map(() => new ReentrantLock(zk, path, { fair }));
      return { zk, path, lock, twin };
    }

    test('is per client and path, not per object', async () => {
      const { zk, path, lock, twin } = await setUp();
      const remote = new ReentrantLock(await world.connect(), path, { fair });
      await Task.run(async () => {
        await lock.lock();
        await twin.lock();
        expect([lock.getHoldCount(), twin.getHoldCount(), remote.getHoldCount()]).toEqual([2, 2, 0]);
        expect(new ReentrantLock(zk, `${path}/`).getHoldCount()).toBe(2);
        expect(new ReentrantLock(zk, world.path()).getHoldCount()).toBe(0);
        expect(await remote.tryLock()).toBe(false);
        await twin.unlock();
        await twin.unlock();
        expect(await lock.isLocked()).toBe(false);
      });
    });

    test("is that lock's nearest scope, even from inside another lock's", async () => {
      const { zk, lock, twin } = await setUp();
      const unrelated = new ReentrantLock(zk, world.path(), { fair });
      const counts = () => [lock.getHoldCount(), unrelated.getHoldCount()];
      expect(await lock.withLock(() => unrelated.withLock(() => twin.withLock(counts)))).toEqual([2, 1]);
    });

    test('can re-enter with withLock what its Task took with lock()', async () => {
      const { lock } = await setUp();
      await Task.run(async () => {
        await using _hold = await lock.lock();
        expect(await lock.withLock(() => lock.getHoldCount())).toBe(2);
        expect(lock.getHoldCount()).toBe(1);
      });
    });

    test.each([
      ['with no owner', (_, fn) => fn()],
      ['in one Task', (_, fn) => Task.run(fn)],
      ['in a scope', (lock, fn) => lock.withLock(fn)],
      [
        "in a Task's hold",
        (lock, fn) =>
          Task.run(() =>
            lock
              .lock()
              .then(fn)
              .then(() => lock.unlock()),
          ),
      ],
    ])('has sibling scopes take turns %s', async (_, enclose) => {
      const { zk, lock } = await setUp();
      const steps: string[] = [];
      const sibling = () =>
        lock.withLock(async () => {
          steps.push('in');
          await lock.withLock(() => zk.exists('/'));
          steps.push('out');
        });
      await enclose(lock, () => Promise.all([sibling(), sibling(), sibling()]));
      expect(steps).toEqual(['in', 'out', 'in', 'out', 'in', 'out']);
    });

    test('can time out or abort while it waits for a sibling scope', async () => {
      const { lock } = await setUp();
      await lock.withLock(async (hold) => {
        const { open, opened } = gate();
        const first = hold.run(() => opened);
        await expect(lock.withLock(() => 'ran', { timeout: 1 })).rejects.toThrow(TimeoutError);
        const signal = AbortSignal.timeout(1);
        expect(await track(lock.withLock(() => 'ran', { signal })).outcome).toBe(signal.reason);
        open();
        await first;
        expect(await lock.withLock(() => lock.getHoldCount())).toBe(2);
      });
    });

    test('keeps the lock for a nested scope that outlives the outer one', async () => {
      const { lock, twin } = await setUp();
      const [entered, finished] = [gate(), gate()];
      let nested: Promise<unknown> | undefined;
      await lock.withLock(async () => {
        nested = lock.withLock(async (hold) => {
          entered.open();
          await finished.opened;
          return hold.isValid();
        });
        await Promise.race([nested, entered.opened]);
      });
      expect(await twin.tryLock()).toBe(false);
      finished.open();
      expect(await nested).toBe(true);
      expect(await lock.isLocked()).toBe(false);
    });

    test('is a stranger in whatever an ended scope left behind', async () => {
      const { lock, twin } = await setUp();
      const { open, opened } = gate();
      let later;
      await lock.withLock(() => {
        later = track(opened.then(() => lock.withLock(() => lock.getHoldCount())));
      });
      await twin.lock();
      open();
      await untilQueued(lock, 1);
      expect(later.settled).toBe(false);
      await twin.unlock();
      expect(await later.outcome).toBe(1);
    });

    test("can lock and unlock inside a scope, but cannot remove the scope's own count", async () => {
      const { lock } = await setUp();
      await lock.withLock(async (hold) => {
        await lock.lock();
        expect(lock.getHoldCount()).toBe(2);
        await lock.unlock();
        await expect(lock.unlock()).rejects.toThrow(IllegalMonitorStateError);
        expect([lock.getHoldCount(), hold.isValid()]).toEqual([1, true]);
      });
    });

    test('keeps in its Task what lock() took inside a scope, as a thread would', async () => {
      const { lock } = await setUp();
      await Task.run(async () => {
        await lock.withLock(() => lock.lock());
        expect([lock.getHoldCount(), await lock.isLocked()]).toEqual([1, true]);
        await lock.unlock();
      });
    });

    test('passes nothing on to Task.run', async () => {
      const { lock } = await setUp();
      const asChild = () =>
        Task.run(async () => {
          expect([lock.isHeldByCurrentThread(), await lock.tryLock()]).toEqual([false, false]);
          await expect(lock.unlock()).rejects.toThrow(IllegalMonitorStateError);
        });
      await lock.withLock(asChild);
      await Task.run(async () => {
        await using _hold = await lock.lock();
        await asChild();
      });
    });

    test('is a Task only while one of its runs is pending, and keeps its holds between them', async () => {
      const { lock } = await setUp();
      const task = new Task('session');
      const { open, opened } = gate();
      let leftBehind: Promise<unknown> | undefined;
      await task.run(async () => {
        await lock.lock();
        leftBehind = opened.then(() => lock.tryLock());
      });
      open();
      expect(await leftBehind).toBe(false);
      await expect(lock.unlock()).rejects.toThrow(IllegalMonitorStateError);
      expect(await task.run(() => lock.getHoldCount())).toBe(1);
      await task.run(() => lock.unlock());
      expect(await lock.isLocked()).toBe(false);
    });

    test('is itself again after waiting, not the one who handed the lock over', async () => {
      const { lock } = await setUp();
      const cycle = (depth) =>
        Task.run(async () => {
          for (let i = 0; i < depth; i++) await lock.lock();
          const count = lock.getHoldCount();
          for (let i = 0; i < depth; i++) await lock.unlock();
          return [count, lock.getHoldCount()];
        });
      expect((await Promise.all([3, 1, 2].map(cycle))).flat()).toEqual([3, 0, 1, 0, 2, 0]);
    });

    test('is new for each anonymous lock(), which unlock() on that object alone releases', async () => {
      const { zk, lock, twin } = await setUp();
      const first = await lock.lock();
      expect(await lock.tryLock()).toBe(false);
      const second = track(lock.lock());
      await roundTrips(zk);
      expect(second.settled).toBe(false);
      await expect(twin.unlock()).rejects.toThrow(IllegalMonitorStateError);

      await lock.unlock();
      expect([first.isValid(), (await second.outcome).isValid()]).toEqual([false, true]);
      await lock.unlock();
    });

    test('cannot be asked about while anonymous, and the error says what to use', async () => {
      const { lock } = await setUp();
      await lock.lock();
      for (const ask of [() => lock.getHoldCount(), () => lock.isHeldByCurrentThread()]) {
        expect(ask).toThrow(IllegalMonitorStateError);
        expect(ask).toThrow(ADVICE);
      }
      await lock.unlock();
      expect([lock.getHoldCount(), lock.isHeldByCurrentThread()]).toEqual([0, false]);
    });

    test('is nobody in an emission or an abort listener', async () => {
      const { zk, lock } = await setUp();
      const seen = new Map();
      const ask = (where) => () => {
        if (!seen.has(where)) seen.set(where, track(lock.tryLock()).outcome);
      };
      const scope = lock.withLock(async (hold) => {
        const subscriptions = [lock.state$.subscribe(ask('lock')), zk.state$.subscribe(ask('client'))];
        await until(() => seen.size === 2);
        expect(await Promise.all(seen.values())).toEqual([false, false]);
        for (const subscription of subscriptions) subscription.unsubscribe();

        let unlocked: Promise<unknown> | undefined;
        hold.signal.addEventListener('abort', () => (unlocked = track(lock.unlock()).outcome));
        await lock.lock();
        await zk.close();
        expect(await unlocked).toBeInstanceOf(IllegalMonitorStateError);
      });
      await expect(scope).rejects.toMatchObject({ code: 'HOLD_LOST' });
    });
  });
});

describe('a wait of 5 s', () => {
  const world = useMemoryWorld();

  test.each(MODES)(
    'warns once behind an anonymous hold, and never behind an owned one ($mode)',
    async ({ fair }) => {
      vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
      onTestFinished(() => void vi.useRealTimers());
      const finish = async (promise) => {
        const call = track(promise);
        while (!call.settled) await vi.advanceTimersByTimeAsync(1);
        return promise;
      };
      const zk = await finish(world.connect());
      const paths = [world.path(), world.path()];
      const [anonymous, owned] = paths.map((path) => new ReentrantLock(zk, path, { fair }));
      const [warnings, falseAlarms] = paths.map(warningsAbout);
      const holds = await finish(Promise.all([anonymous.lock(), Task.run(() => owned.lock())]));
      const waiters = [anonymous, anonymous, owned].map((lock) => lock.withLock(() => undefined));

      await vi.advanceTimersByTimeAsync(4900);
      expect(warnings).toEqual([]);
      await vi.advanceTimersByTimeAsync(200);
      expect(warnings).toEqual([expect.stringMatching(ADVICE)]);
      await vi.advanceTimersByTimeAsync(20_000);
      expect([warnings.length, falseAlarms.length]).toEqual([1, 0]);
      await finish(Promise.all([...holds.map((hold) => hold.release()), ...waiters]));
      await finish(zk.close());
      vi.useRealTimers();
    },
  );
});
