/** An `unlock()` or `release(n)` on a shared object never ends another caller's Hold. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { HoldLostError, ReadWriteLock, Semaphore, Task } from 'zookeeper-concurrent';
import { onBothEnsembles, SHORT_SESSION, until, useMemoryWorld } from '../support/world.js';
import { MODES } from '../support/waiting.js';

const KINDS = [
  {
    kind: 'read lock',
    make: (zk, path, fair) => {
      const rw = new ReadWriteLock(zk, path, { fair });
      const read = rw.readLock();
      return {
        take: () => read.lock(),
        attempt: () => read.tryLock(),
        tryHold: () => read.tryHold(),
        giveBack: () => read.unlock(),
        countHeld: () => rw.getReadLockCount(),
      };
    },
  },
  {
    kind: 'semaphore',
    make: (zk, path, fair) => {
      const semaphore = new Semaphore(zk, path, 9, { fair });
      return {
        take: (permits = 1) => semaphore.acquire(permits),
        attempt: (permits = 1) => semaphore.tryAcquire(permits),
        tryHold: () => semaphore.tryHold(),
        giveBack: (permits = 1) => semaphore.release(permits),
        countHeld: async () => 9 - (await semaphore.availablePermits()),
      };
    },
  },
];

const ORDERS = ['tryHold', 'take'].flatMap((a) =>
  ['take', 'attempt'].flatMap((b) => [true, false].map((isAFirst) => ({ a, b, isAFirst }))),
);

onBothEnsembles((world) => {
  describe.each(MODES)('$mode', ({ fair }) => {
    describe.each(KINDS)('a $kind', ({ make }) => {
      const setUp = async (options?): Promise<any> => make(await world.connect(options), world.path(), fair);

      test.each(ORDERS)(
        "keeps A's hold from $a through B's $b and release (A first: $isAFirst)",
        async ({ a, b, isAFirst }) => {
          const it = await setUp();
          if (!isAFirst) await it[b]();
          const hold = await it[a]();
          if (isAFirst) await it[b]();
          await it.giveBack();
          expect([hold.isValid(), hold.signal.aborted, await it.countHeld()]).toEqual([true, false, 1]);
          await hold.release();
          expect([hold.isValid(), await it.countHeld()]).toEqual([false, 0]);
        },
      );

      test('keeps several holds while others come and go, and each release counts once', async () => {
        const it = await setUp();
        const holds = [await it.take(), await it.take()];
        for (let i = 0; i < 5; i++) await it.take().then(() => it.giveBack());
        await holds[0].release();
        await holds[0].release();
        expect([holds[0].isValid(), holds[1].isValid(), await it.countHeld()]).toEqual([false, true, 1]);
        await holds[1].release();
        expect(await it.countHeld()).toBe(0);
      });

      test('ends every hold with the last release, for good', async () => {
        const it = await setUp();
        const holds = [await it.take(), await it.take()];
        await it.giveBack();
        await it.giveBack();
        await using next = await it.take();
        expect(holds.map((hold) => hold.isValid())).toEqual([false, false]);
        for (const hold of holds) await hold.release();
        expect([next.isValid(), await it.countHeld()]).toEqual([true, 1]);
      });
    });

    test('a read hold that another has unlocked under can still run', async () => {
      const it = KINDS[0]!.make(await world.connect(), world.path(), fair);
      await using hold: any = await it.take();
      await it.take().then(() => it.giveBack());
      expect(await hold.run(() => it.countHeld())).toBe(2);
    });

    test.each([
      { b: 'take', taken: [2], given: [2] },
      { b: 'take', taken: [3], given: [3] },
      { b: 'take', taken: [1, 1], given: [2] },
      { b: 'attempt', taken: [3], given: [1, 1, 1] },
    ])("a hold of 2 permits outlasts B's $b of $taken and release of $given", async ({ b, taken, given }) => {
      const it = KINDS[1]!.make(await world.connect(), world.path(), fair);
      const hold = await it.take(2);
      for (const permits of taken) await it[b](permits);
      for (const permits of given) await it.giveBack(permits);
      expect([hold.isValid(), await it.countHeld()]).toEqual([true, 2]);
      await hold.release();
      expect(await it.countHeld()).toBe(0);
    });

    test("a Task's release ends its own only hold, whoever else has permits", async () => {
      const it = KINDS[1]!.make(await world.connect(), world.path(), fair);
      await using other = await it.take();
      await Task.run(async () => {
        await using own = await it.take();
        await it.giveBack();
        expect(own.isValid()).toBe(false);
      });
      expect([other.isValid(), await it.countHeld()]).toEqual([true, 1]);
    });
  });

  test("a hold that has outlasted another's release is still told when it is lost", async () => {
    const zk = await world.connect(SHORT_SESSION);
    const cases = await Promise.all(
      KINDS.map(async ({ make }) => {
        const it = make(zk, world.path(), true);
        const hold = await it.take();
        const { signal } = hold;
        await it.take().then(() => it.giveBack());
        return { it, hold, signal };
      }),
    );
    await world.expire(zk);
    for (const { it, hold, signal } of cases) {
      expect([hold.isValid(), signal.reason]).toEqual([false, expect.any(HoldLostError)]);
      await expect(hold.release()).rejects.toThrow(HoldLostError);
      await it.take().then(() => it.giveBack());
    }
  });
});

describe('an object that is never idle', () => {
  const world = useMemoryWorld();

  test.each(KINDS)('keeps no signal of those who have come and gone ($kind)', async ({ make }) => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    const it = make(await world.connect(), world.path(), false);
    const signals: WeakRef<AbortSignal>[] = [];
    const come = async () => void signals.push(new WeakRef((await it.take()).signal));
    await come();
    for (let i = 0; i < 20; i++) await come().then(() => it.giveBack());
    const countKept = () => (collect(), signals.filter((each) => each.deref()).length);
    await until(() => countKept() < 5);
    expect(await it.countHeld()).toBe(1);
    await it.giveBack();
  });
});
