import { describe, expect, test } from 'vitest';
import {
  IllegalMonitorStateError,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeoutError,
  type ExclusiveHold,
  type ReentrantHold,
} from 'zookeeper-concurrent';
import { onBothEnsembles } from '../support/world.js';
import { gate, roundTrips, track } from '../support/waiting.js';
import { HOLDS, lockAround } from './holders.js';

onBothEnsembles((world) => {
  async function setUp() {
    const zk = await world.connect();
    return { zk, lock: new ReentrantLock(zk, world.path()) };
  }

  describe.each(HOLDS)('hold.run, on a hold from $how,', ({ holding }) => {
    test('is a nested scope, even from a context that has never seen the hold', async () => {
      const { lock } = await setUp();
      const [given, done] = [gate<ExclusiveHold & ReentrantHold>(), gate()];
      const elsewhere = given.opened.then((hold) =>
        Task.run(() =>
          hold.run(async (nested) => [
            nested.fencingToken === hold.fencingToken,
            await lockAround(lock, () => lock.getHoldCount()),
          ]),
        ),
      );
      await holding(
        lock,
        (hold) => (given.open(hold), void elsewhere.finally(() => done.open()), done.opened),
      );
      expect(await elsewhere).toEqual([true, 3]);
    });

    test('takes turns with its siblings, in order', async () => {
      const { zk, lock } = await setUp();
      const steps: unknown[] = [];
      const job = (name) => async () => {
        steps.push(name);
        await roundTrips(zk);
        steps.push(name);
      };
      await holding(lock, (hold) => Promise.all([1, 2, 3].map((name) => hold.run(job(name)))));
      expect(steps).toEqual([1, 1, 2, 2, 3, 3]);
    });

    test('keeps its place among siblings that have waited for longer or shorter', async () => {
      const { zk, lock } = await setUp();
      const names = Array.from({ length: 30 }, (_, index) => index);
      const [entered, first] = [[] as number[], gate()];
      await holding(lock, async (hold) => {
        const runs: Promise<unknown>[] = [hold.run(() => first.opened)];
        for (const name of names) {
          runs.push(hold.run(() => entered.push(name)));
          await roundTrips(zk);
        }
        first.open();
        await Promise.all(runs);
      });
      expect(entered).toEqual(names);
    });

    test('nests in a nested scope that awaits it', async () => {
      const { lock } = await setUp();
      const count = (hold) => hold.run(() => lock.withLock(() => hold.run(() => lock.getHoldCount())));
      expect(await holding(lock, count)).toBe(4);
    });

    test('keeps the lock once it has started, and is refused once the hold has ended', async () => {
      const { lock } = await setUp();
      const finish = gate();
      const [hold, running, waiting] = await holding(lock, (it) => [
        it,
        it.run((nested) => finish.opened.then(() => nested.isValid())),
        track(it.run(() => 'ran')),
      ]);
      expect(await waiting.outcome).toBeInstanceOf(IllegalMonitorStateError);
      await expect(hold.run(() => 'ran')).rejects.toThrow(IllegalMonitorStateError);
      expect(await lock.tryLock()).toBe(false);
      finish.open();
      expect([await running, await lock.isLocked()]).toEqual([true, false]);
    });

    test('takes a timeout, and checks its arguments', async () => {
      const { lock } = await setUp();
      await holding(lock, async (hold) => {
        const finish = gate();
        const first = hold.run(() => finish.opened);
        await expect(hold.run(() => 'ran', { timeout: 1 })).rejects.toThrow(TimeoutError);
        await expect(hold.run('job')).rejects.toThrow(TypeError);
        finish.open();
        await first;
      });
    });

    test('runs beside its siblings inside a read hold', async () => {
      const read = new ReadWriteLock(await world.connect(), world.path()).readLock();
      const { open, opened } = gate();
      const siblings = (hold) => Promise.all([hold.run(() => opened), hold.run(() => open('met'))]);
      expect(await holding(read, siblings)).toEqual(['met', undefined]);
    });
  });

  test('hold.run waits for a branch that has taken the lock with lock()', async () => {
    const { zk, lock } = await setUp();
    const [steps, held, done] = [[] as string[], gate(), gate()];
    await lock.withLock(async (hold) => {
      void held.opened.then(() => hold.run(() => steps.push('run'))).then(() => done.open());
      const branch = () =>
        lockAround(lock, () => (held.open(), roundTrips(zk).then(() => steps.push('branch'))));
      await Promise.all([branch(), done.opened]);
    });
    expect(steps).toEqual(['branch', 'run']);
  });

  test('only the holds of a reentrant lock have run, and none shows its insides', async () => {
    const { zk, lock } = await setUp();
    const inspect = (hold) => ['run' in hold, JSON.stringify(hold)];
    expect(await lock.withLock(inspect)).toEqual([true, '{}']);
    expect(await new Semaphore(zk, world.path(), 1).withPermits(1, inspect)).toEqual([false, '{}']);
    expect(await new LeaderElection(zk, world.path()).lead(inspect)).toEqual([false, '{}']);
  });
});
