/** `Condition.await` gives the lock up only when no code of its owner would run on without it. */
import { describe, expect, test } from 'vitest';
import { IllegalMonitorStateError, ReentrantLock, Task, TimeUnit } from 'zookeeper-concurrent';
import { onBothEnsembles, until } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';
import { HOLDS, lockAround, OWNERS } from './holders.js';

onBothEnsembles((world) => {
  describe.each(MODES)('$mode', ({ fair }) => {
    async function setUp() {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [lock, rival] = [zk, other].map((each) => new ReentrantLock(each, path, { fair }));
      const [condition, theirs] = [lock, rival].map((each) => each.newCondition('ready'));
      const signalFromRival = (then: () => Promise<unknown> = () => Promise.resolve()) =>
        until(() =>
          rival.withLock(async () => {
            if (!(await rival.hasWaiters(theirs))) return false;
            await theirs.signal();
            await then();
            return true;
          }),
        );
      return { zk, lock, rival, condition, signalFromRival };
    }

    describe.each(OWNERS)('inside $how', ({ holding }) => {
      test.each([
        ['directly', (_, wait) => wait()],
        ['in a nested scope', (lock, wait) => lock.withLock(() => lock.withLock(wait))],
        ['in a nested lock()', (lock, wait) => lockAround(lock, wait)],
      ])('a wait under a Promise.all, %s, is refused with the lock kept', async (_, nest) => {
        const { lock, rival, condition } = await setUp();
        await holding(lock, async (hold) => {
          const { fencingToken } = hold;
          const [refused, sibling] = await Promise.all([
            nest(lock, () => condition.await()).catch((error) => error),
            rival.tryLock().then((wasFree) => lock.withLock(() => wasFree)),
          ]);
          expect(refused).toBeInstanceOf(IllegalMonitorStateError);
          expect([sibling, hold.isValid(), hold.fencingToken]).toEqual([false, true, fencingToken]);
        });
      });

      test('a wait gives the lock up only once it is awaited', async () => {
        const { zk, lock, rival, condition, signalFromRival } = await setUp();
        const awaited = gate();
        const holder = holding(lock, async () => {
          const woken = condition.await();
          await roundTrips(zk);
          awaited.open(await rival.tryLock());
          await woken;
        });
        expect(await awaited.opened).toBe(false);
        await signalFromRival();
        await holder;
      });

      test('a wait that is never awaited times out, or fails when the hold ends', async () => {
        const { lock, condition } = await setUp();
        const { outcome } = await holding(lock, async (hold) => {
          const { fencingToken } = hold;
          const timed = track(condition.await(1, TimeUnit.MILLISECONDS));
          const untimed = track(condition.await());
          await until(() => timed.settled);
          expect([await timed.outcome, hold.fencingToken]).toEqual([false, fencingToken]);
          return untimed;
        });
        expect(await outcome).toBeInstanceOf(IllegalMonitorStateError);
      });

      test.each([
        ['withLock', (lock, _, fn) => lock.withLock(fn)],
        ['lock()', (lock, _, fn) => lockAround(lock, fn)],
      ])('a timer that waits in %s gets the lock during a wait, and can signal', async (_, take) => {
        const { lock, condition } = await setUp();
        let timer: Promise<unknown> | undefined;
        await holding(lock, async (hold) => {
          setTimeout(() => (timer = take(lock, hold, () => condition.signal().then(() => hold.isValid()))));
          await untilQueued(lock, 1);
          await condition.await();
          expect(lock.getHoldCount()).toBe(1);
        });
        expect(await timer).toBe(false);
      });

      test('a call that queued during a wait re-enters when the holder, back again, awaits it', async () => {
        const { lock, condition, signalFromRival } = await setUp();
        const [signalled, queued] = [gate(), gate()];
        const holder = holding(lock, async () => {
          const late = signalled.opened.then(() => lock.withLock(() => lock.getHoldCount()));
          await condition.await();
          return await late;
        });
        void signalled.opened.then(() => untilQueued(lock, 2)).then(() => queued.open());
        await signalFromRival(() => (signalled.open(), queued.opened));
        expect(await holder).toBe(2);
      });

      test('a nested scope that has lost a race keeps the lock until the outer one has ended', async () => {
        const { zk, lock, rival, condition, signalFromRival } = await setUp();
        const [entered, lost] = [gate(), gate()];
        let nested!: Promise<unknown>;
        await holding(lock, async () => {
          nested = lock.withLock(() => (entered.open(), lost.opened.then(() => condition.await())));
          await Promise.race([nested, entered.opened]);
          lost.open();
          await roundTrips(zk);
          expect(await rival.tryLock()).toBe(false);
        });
        await signalFromRival();
        await nested;
      });
    });

    test.each(HOLDS)(
      'hold.run on a hold from $how can wait, and its sibling can signal',
      async ({ holding }) => {
        const { lock, condition } = await setUp();
        const woken = gate();
        await holding(lock, (hold) => {
          setTimeout(() => {
            void hold.run(() => condition.await()).then(() => woken.open(hold.isValid()));
            void hold.run(() => condition.signal());
          });
          return woken.opened;
        });
        expect(await woken.opened).toBe(true);
      },
    );

    test('branches of a Task that each take the lock can wait for each other', async () => {
      const { lock, condition } = await setUp();
      const turns: number[] = [];
      const play = (player) =>
        lockAround(lock, async () => {
          while (turns.length !== player) await condition.await();
          turns.push(player);
          await condition.signalAll();
        });
      await Task.run(() => Promise.all([2, 1, 0].map(play)));
      expect(turns).toEqual([0, 1, 2]);
    });
  });
});
