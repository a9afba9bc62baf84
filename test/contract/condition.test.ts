import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  HoldLostError,
  IllegalMonitorStateError,
  ReentrantLock,
  ReentrantReadWriteLock,
  Task,
  TimeUnit,
} from 'zookeeper-concurrent';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import { gate, MODES, roundTrips, track, untilQueued } from '../support/waiting.js';
import { HOLDS } from './holders.js';

const { MILLISECONDS, MINUTES } = TimeUnit;

const LOCKS = [
  { kind: 'ReentrantLock', make: (zk, path, fair) => new ReentrantLock(zk, path, { fair }) },
  {
    kind: 'write lock',
    make: (zk, path, fair) => new ReentrantReadWriteLock(zk, path, { fair }).writeLock(),
  },
];

/** Starts `wait` in a scope, and resolves once it has given the lock up. */
async function startWaiting({ lock, condition }, wait = (it, _hold) => it.await()) {
  const entered = gate();
  const call = track(
    lock.withLock((hold) => {
      entered.open();
      return wait(condition, hold);
    }),
  );
  await entered.opened;
  await lock.withLock(() => {});
  return call;
}

const signal = ({ lock, condition }) => lock.withLock(() => condition.signal());
const countWaiters = ({ lock, condition }) => lock.withLock(() => lock.getWaitQueueLength(condition));

/** For a test that sits out a session timeout: the two modes do so together. */
const inBothModes = (run) => Promise.all(MODES.map(({ fair }) => run(fair)));

onBothEnsembles((world) => {
  /** One lock and its condition, as seen by a client for each of these options. */
  function monitorsIn(fair, options, make: any = LOCKS[0]!.make) {
    const path = world.path();
    return Promise.all(
      options.map(async (each) => {
        const zk = await world.connect(each);
        const lock = make(zk, path, fair);
        return { zk, path, lock, condition: lock.newCondition('ready') };
      }),
    );
  }

  describe.each(MODES)('$mode', ({ fair }) => {
    const monitors = monitorsIn.bind(undefined, fair);

    describe.each(LOCKS)('a condition of a $kind', ({ make }) => {
      test.each(HOLDS)('gives up a hold from $how, and renews its token', async ({ holding }) => {
        const [waiter, other] = await monitors([{}, {}], make);
        const tokens: bigint[] = [];
        const woken = holding(waiter.lock, async (hold) => {
          tokens.push(hold.fencingToken);
          await waiter.condition.await();
          tokens.push(hold.fencingToken);
          return [hold.isValid(), hold.signal.aborted, await other.lock.tryLock()];
        });
        await until(() => tokens.length === 1);
        await holding(other.lock, async (hold) => {
          tokens.push(hold.fencingToken);
          await other.condition.signal();
        });
        expect(await woken).toEqual([true, false, false]);
        expect([tokens[0]! < tokens[1]!, tokens[1]! < tokens[2]!]).toEqual([true, true]);
      });

      test.each(HOLDS)('passes turns between callers of one object that use $how', async ({ holding }) => {
        const [{ lock, condition }] = await monitors([{}], make);
        const turns: number[] = [];
        const play = async (player) => {
          for (let round = 0; round < 3; round++) {
            await holding(lock, async () => {
              while (turns.length % 3 !== player) await condition.await();
              turns.push(player);
              await condition.signalAll();
            });
          }
        };
        await Promise.all([2, 1, 0].map(play));
        expect(turns).toEqual([0, 1, 2, 0, 1, 2, 0, 1, 2]);
      });

      test('restores the counts of a Task and of nested scopes, and has none meanwhile', async () => {
        const [{ lock, condition }, other] = await monitors([{}, {}], make);
        const task = new Task();
        const outer = await task.run(() => lock.lock());
        const counted = task.run(() =>
          lock.withLock(() => lock.withLock(() => condition.await().then(() => lock.getHoldCount()))),
        );
        await other.lock.withLock(async () => {
          expect([outer.isValid(), await task.run(() => lock.getHoldCount())]).toEqual([false, 0]);
          await expect(task.run(() => lock.unlock())).rejects.toThrow(IllegalMonitorStateError);
          await other.condition.signal();
        });
        expect(await counted).toBe(3);
        expect(outer.isValid()).toBe(true);
        await outer.release();
      });

      test.each(['signal', 'signalAll'])('%s wakes waiters in order, across clients', async (method) => {
        const [a, b, signaller] = await monitors([{}, {}, {}], make);
        const order: number[] = [];
        const calls: any[] = [];
        for (const [index, each] of [a, b, b, signaller, a].entries())
          calls.push(await startWaiting(each, (it) => it.await().then(() => order.push(index))));
        await signaller.lock.withLock(async () => {
          for (let i = 0; i < (method === 'signal' ? 5 : 1); i++) await signaller.condition[method]();
        });
        await Promise.all(calls.map(({ outcome }) => outcome));
        expect(order).toEqual([0, 1, 2, 3, 4]);
      });
    });

    test('unnamed conditions match by creation order, and no name collides with them', async () => {
      const [a, b] = await monitors([{}, {}]);
      const [, second] = [a.lock.newCondition(), a.lock.newCondition()];
      const theirs = [undefined, undefined, '#2', '2', 'a/b'].map((name) => b.lock.newCondition(name));
      const call = await startWaiting({ lock: a.lock, condition: second });
      await b.lock.withLock(async () => {
        expect(await Promise.all(theirs.map((it) => b.lock.getWaitQueueLength(it)))).toEqual([0, 1, 0, 0, 0]);
        await theirs[1].signal();
      });
      expect(await call.outcome).toBeUndefined();
    });

    test('signals that overlap each wake a waiter of their own', async () => {
      const [a, signaller] = await monitors([{}, {}]);
      const calls = [await startWaiting(a), await startWaiting(a), await startWaiting(a)];
      await signaller.lock.withLock(() =>
        Promise.all([signaller.condition.signal(), signaller.condition.signal()]),
      );
      expect(await countWaiters(signaller)).toBe(1);
      await signal(signaller);
      await Promise.all(calls.map(({ outcome }) => outcome));
    });

    test('an abort that races a signal never swallows it, nor doubles it', async () => {
      const [a, b, signaller] = await monitors([{}, {}, {}]);
      for (let lead = 0; lead < 6; lead++) {
        const giveUp = new AbortController();
        const first = await startWaiting(a, (it) => it.await({ signal: giveUp.signal }));
        const second = await startWaiting(b);
        await signaller.lock.withLock(async () => {
          const signalled = signaller.condition.signal();
          for (let i = 0; i < lead; i++) await a.zk.exists('/');
          giveUp.abort();
          await signalled;
        });
        const outcome = await first.outcome;
        expect([outcome, await countWaiters(signaller)]).toEqual(
          outcome ? [giveUp.signal.reason, 0] : [undefined, 1],
        );
        await signal(signaller);
        await second.outcome;
      }
    });

    test('a timeout that races a signal never swallows it, nor doubles it', async () => {
      const [a, b, signaller] = await monitors([{}, {}, {}]);
      for (const timeoutMs of [0, 2, 4, 8, 16, 32]) {
        const held = await signaller.lock.lock();
        const first = a.lock.withLock(() => a.condition.await(timeoutMs, MILLISECONDS));
        await untilQueued(signaller.lock, 1);
        const second = b.lock.withLock(() => b.condition.await());
        await untilQueued(signaller.lock, 2);
        await held.release();
        await signal(signaller);
        const wasSignalled = await first;
        expect(await countWaiters(signaller)).toBe(wasSignalled ? 1 : 0);
        await signal(signaller);
        await second;
      }
    });

    test('awaitNanos counts the time that it took to regain the lock', async () => {
      const [a, signaller] = await monitors([{}, {}]);
      const timeout = MINUTES.toNanos(1);
      const call = await startWaiting(a, (it) => it.awaitNanos(timeout));
      const waitingSinceMs = performance.now();
      const waitedMs = await signaller.lock.withLock(async () => {
        await signaller.condition.signal();
        await roundTrips(signaller.zk);
        return performance.now() - waitingSinceMs;
      });
      expect(await call.outcome).toSatisfy(
        (left) => left > 0 && left < timeout - MILLISECONDS.toNanos(waitedMs),
      );
    });

    test('a signal reaches a waiter that is cut off for a moment, and nobody else', async () => {
      const [away, patient, signaller] = await monitors([{}, {}, {}]);
      const first = await startWaiting(away, (it) => it.await(1, MINUTES));
      const second = await startWaiting(patient);
      await signaller.lock.withLock(async () => {
        world.partition(away.zk);
        const signalled = track(signaller.condition.signal());
        await roundTrips(signaller.zk);
        expect(signalled.settled).toBe(false);
        world.heal(away.zk);
        expect(await signalled.outcome).toBeUndefined();
      });
      expect([await first.outcome, await countWaiters(signaller)]).toEqual([true, 1]);
      await signal(signaller);
      await second.outcome;
    });

    test('close() rejects those who wait for a signal and those who wait to regain the lock', async () => {
      const [closing, signaller] = await monitors([{}, {}]);
      const calls = [
        await startWaiting(closing),
        await startWaiting(closing, (it) => it.awaitUninterruptibly()),
      ];
      await signaller.lock.withLock(async () => {
        await signaller.condition.signal();
        await closing.zk.close();
        for (const { outcome } of calls) expect(await outcome).toBeInstanceOf(ClosedError);
        expect(await signaller.lock.hasWaiters(signaller.condition)).toBe(false);
      });
    });

    test('a wait is refused while a nested scope of its owner runs', async () => {
      const [{ lock, condition }] = await monitors([{}]);
      await lock.withLock(async (hold) => {
        const finish = gate();
        const nested = hold.run(() => finish.opened);
        await expect(condition.await()).rejects.toThrow(IllegalMonitorStateError);
        finish.open();
        await nested;
      });
    });

    test('a bad argument is refused with the lock still held', async () => {
      const [{ lock, condition }] = await monitors([{}]);
      expect(() => lock.newCondition(7)).toThrow(TypeError);
      await lock.withLock(async (hold) => {
        const token = hold.fencingToken;
        await expect(condition.await(5)).rejects.toThrow(TypeError);
        await expect(condition.await({ timeout: 5 })).rejects.toThrow(TypeError);
        await expect(condition.awaitNanos('5')).rejects.toThrow(TypeError);
        await expect(condition.awaitUntil(Date.now())).rejects.toThrow(TypeError);
        await expect(condition.awaitUntil(new Date(NaN))).rejects.toThrow(RangeError);
        expect([hold.isValid(), hold.fencingToken]).toEqual([true, token]);
      });
    });
  });

  test('a waiter that has died does not swallow a signal', () =>
    inBothModes(async (fair) => {
      const [dead, alive, signaller] = await monitorsIn(fair, [SHORT_SESSION, {}, {}]);
      const doomed = await startWaiting(dead);
      const next = await startWaiting(alive);
      world.partition(dead.zk);
      await signal(signaller);
      expect(await next.outcome).toBeUndefined();
      await dead.zk.close();
      expect(await doomed.outcome).toBeInstanceOf(ClosedError);
    }));

  test('a waiter whose session expires wakes with the lock, and leaves the signal to the next', () =>
    inBothModes(async (fair) => {
      const [expiring, patient, signaller] = await monitorsIn(fair, [SHORT_SESSION, {}, {}]);
      const first = await startWaiting(expiring, (it, hold) => it.await().then(() => hold.isValid()));
      const second = await startWaiting(patient);
      await world.expire(expiring.zk);
      expect(await first.outcome).toBe(true);
      expect(await countWaiters(signaller)).toBe(1);
      await signal(signaller);
      expect(await second.outcome).toBeUndefined();
    }));

  test('with the ensemble unreachable, waits that give up and a signal fail with HoldLostError', () =>
    inBothModes(async (fair) => {
      const [a] = await monitorsIn(fair, [SHORT_SESSION]);
      const giveUp = new AbortController();
      const aborted = await startWaiting(a, (it) => it.await({ signal: giveUp.signal }));
      const elsewhere = new ReentrantLock(a.zk, world.path(), { fair });
      const held = await elsewhere.lock();
      const timedOut = track(
        a.lock.withLock(() => {
          world.partition(a.zk);
          return a.condition.await(10, MILLISECONDS);
        }),
      );
      await until(() => a.zk.state !== 'connected');
      giveUp.abort();
      await expect(elsewhere.newCondition().signal()).rejects.toThrow(HoldLostError);
      expect(await aborted.outcome).toBeInstanceOf(HoldLostError);
      expect(await timedOut.outcome).toBeInstanceOf(HoldLostError);
      world.heal(a.zk);
      await expect(held.release()).rejects.toThrow(HoldLostError);
      // The abandoned wait's node is removed in the background.
      await expect.poll(() => countWaiters(a)).toBe(0);
    }));
});
