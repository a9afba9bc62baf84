import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  HoldLostError,
  IllegalMonitorStateError,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { onBothEnsembles, RealWorld, SHORT_SESSION, until, useMemoryWorld } from '../support/world.js';
import { HOLDABLES } from './holdables.js';
import { lineAt, roundTrips, track, untilInLine, untilQueued } from '../support/waiting.js';

const { DAYS, MILLISECONDS, NANOSECONDS, SECONDS } = TimeUnit;

onBothEnsembles((world) => {
  describe.each(HOLDABLES)('a $name', ({ make, makeRival, fair, exclusive }) => {
    async function setUp() {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      return { zk, other, path, mine: make(zk, path), rival: makeRival(other, path) };
    }

    test('makes a waiter wait until the rival lets go, and shows both in its queries and state$', async () => {
      const { mine, rival } = await setUp();
      expect(mine.primitive.isFair()).toBe(fair);
      expect(await mine.primitive.hasQueuedThreads()).toBe(false);
      using states = record(mine.primitive.state$);
      await rival.take();
      const waiter = track(mine.take());
      await untilQueued(rival.primitive, 1);
      expect(await rival.primitive.hasQueuedThreads()).toBe(true);
      await expect
        .poll(() => states.values.at(-1))
        .toMatchObject({ holders: [{ name: 'c1', since: expect.any(Date) }], waiters: [{ name: 'c0' }] });
      expect(waiter.settled).toBe(false);

      await rival.giveBack();
      expect((await waiter.outcome).isValid()).toBe(true);
      await mine.giveBack();
      await expect.poll(() => states.values.at(-1)).toMatchObject({ holders: [], waiters: [] });
    });

    test('gives up when its time is up, and no sooner, leaving no node', async () => {
      const { zk, path, mine, rival } = await setUp();
      await using _held = await rival.take();
      expect(await mine.attempt()).toBe(false);
      expect(await mine.attempt(0, SECONDS)).toBe(false);
      expect(await mine.attempt(-5, DAYS)).toBe(false);
      expect(await mine.tryHold()).toBeNull();
      expect(await mine.tryHold({ timeout: 1 })).toBeNull();
      const started = performance.now();
      expect(await mine.attempt(15, MILLISECONDS)).toBe(false);
      expect(performance.now() - started).toBeGreaterThanOrEqual(15);
      const error = await track(mine.scoped(() => 'ran', { timeout: 1 })).outcome;
      expect(error).toBeInstanceOf(TimeoutError);
      expect(error).toMatchObject({ code: 'TIMEOUT', path });
      expect(await lineAt(zk, path)).toHaveLength(1);
    });

    test('waits out a timeout above 2^31 ms', async () => {
      const { zk, mine, rival } = await setUp();
      await rival.take();
      const waiter = track(mine.attempt(2 ** 31 + 1, MILLISECONDS));
      await untilQueued(rival.primitive, 1);
      await roundTrips(zk);
      await rival.giveBack();
      expect(await waiter.outcome).toBe(true);
      await mine.giveBack();
    });

    test('refuses a signal that has already aborted, even when free', async () => {
      const { zk, path, mine } = await setUp();
      const signal = AbortSignal.abort(new Error('too late'));
      for (const call of [
        () => mine.take({ signal }),
        () => mine.attempt({ signal }),
        () => mine.attempt(1, SECONDS, { signal }),
        () => mine.tryHold({ signal }),
        () => mine.scoped(() => 'ran', { signal }),
      ]) {
        await expect(call()).rejects.toBe(signal.reason);
      }
      expect(await lineAt(zk, path)).toEqual([]);
    });

    test('lets a waiter abort without blocking the one behind it', async () => {
      const { zk, other, path, mine, rival } = await setUp();
      await rival.take();
      const giveUp = new AbortController();
      const quitter = track(mine.take({ signal: giveUp.signal }));
      await untilInLine(zk, path, 2);
      const patient = track(make(other, path).take());
      await untilQueued(rival.primitive, 2);

      giveUp.abort('any value');
      expect(await quitter.outcome).toBe('any value');
      await roundTrips(other);
      expect(patient.settled).toBe(false);
      await rival.giveBack();
      await (await patient.outcome).release();
    });

    test('forgets the signal once it is granted', async () => {
      const { mine, rival } = await setUp();
      const late = new AbortController();
      await using hold = await mine.take({ signal: late.signal });
      expect(getEventListeners(late.signal, 'abort')).toEqual([]);
      late.abort();
      expect(await rival.attempt()).toBe(false);
      expect([hold.isValid(), hold.signal.aborted]).toEqual([true, false]);
    });

    test('is released when its scope returns or throws', async () => {
      const { zk, path, mine, rival } = await setUp();
      expect(await mine.scoped(async (hold) => [hold.isValid(), await rival.attempt()])).toEqual([
        true,
        false,
      ]);
      const failure = new Error('the body failed');
      await expect(mine.scoped(() => Promise.reject(failure))).rejects.toBe(failure);
      await expect(
        mine.scoped(() => {
          throw failure;
        }),
      ).rejects.toBe(failure);
      expect(await lineAt(zk, path)).toEqual([]);
    });

    test('ends a hold at once, and only once, however it is released', async () => {
      const { mine, rival } = await setUp();
      const first = await mine.take();
      const released = first.release();
      expect(first.isValid()).toBe(false);
      await released;
      expect(first.signal.aborted).toBe(false);
      await expect(mine.giveBack()).rejects.toThrow(IllegalMonitorStateError);
      {
        await using second = await mine.tryHold();
        await first.release();
        expect([second.isValid(), await rival.attempt()]).toEqual([true, false]);
      }
      expect(await rival.attempt()).toBe(true);
      await rival.giveBack();
    });

    test('on close() aborts its hold, gives it up, and rejects waiters and later calls', async () => {
      const { zk, path, mine, rival } = await setUp();
      const hold = await mine.take();
      const next = track(rival.take());
      await untilInLine(zk, path, 2);
      const waiter = track(makeRival(zk, path).take());
      await untilQueued(mine.primitive, 2);

      await zk.close();
      expect(hold.signal.reason).toBeInstanceOf(HoldLostError);
      expect(hold.isValid()).toBe(false);
      expect(await waiter.outcome).toBeInstanceOf(ClosedError);
      await expect(mine.attempt()).rejects.toThrow(ClosedError);
      await expect(mine.primitive.getQueueLength()).rejects.toThrow(ClosedError);
      await (await next.outcome).release();
    });

    if (!exclusive) return;

    test('admits one caller at a time, of this client or another', async () => {
      const { other, path, mine } = await setUp();
      const theirs = make(other, path);
      const inside: number[] = [];
      let count = 0;
      const work = async () => {
        inside.push(++count);
        await other.exists('/');
        count--;
      };
      await Promise.all([mine, theirs].flatMap((each) => [1, 2, 3, 4].map(() => each.scoped(work))));
      expect(inside).toEqual(Array(8).fill(1));
    });

    if (!fair) return;

    test('serves callers in the order they came, across clients', async () => {
      const { other, path, mine } = await setUp();
      const theirs = make(other, path);
      await mine.take();
      const served: number[] = [];
      const calls: Promise<unknown>[] = [];
      for (const [i, caller] of [mine, theirs, mine, mine, theirs].entries()) {
        calls.push(caller.scoped(() => served.push(i)));
        await untilQueued(theirs.primitive, i + 1);
      }
      await mine.giveBack();
      await Promise.all(calls);
      expect(served).toEqual([0, 1, 2, 3, 4]);
    });
  });

  // An outage or an expiry is slow on a real server, so all kinds go through one together.
  describe('every kind of hold', () => {
    async function forEachKind(zk, other, step) {
      const cases = HOLDABLES.map(({ name, make, makeRival }) => {
        const path = world.path();
        return { name, path, mine: make(zk, path), rival: makeRival(other, path) };
      });
      return Promise.all(cases.map(async (each) => ({ ...each, ...(await step(each)) })));
    }

    test('is granted when free, however short the timeout and slow the link', async () => {
      const [zk, other] = await world.clients(2);
      if (world instanceof RealWorld) world.proxyOf(zk).delay(20);
      await forEachKind(zk, other, async ({ name, mine }) => {
        for (const timeout of [1, 0, -1]) {
          expect(await mine.attempt(timeout, NANOSECONDS), name).toBe(true);
          await mine.giveBack();
        }
        expect(await mine.scoped(() => 'ran', { timeout: 0.001 }), name).toBe('ran');
      });
    });

    test('keeps its timeouts and aborts while the ensemble is unreachable', async () => {
      const [zk, other] = await world.clients(2);
      world.partition(zk);
      await until(() => zk.state === 'suspended');
      await forEachKind(zk, other, async ({ name, mine }) => {
        expect(await mine.attempt(0, MILLISECONDS), name).toBe(false);
        expect(await mine.attempt(5, MILLISECONDS), name).toBe(false);
        await expect(mine.scoped(() => 'ran', { timeout: 5 })).rejects.toThrow(TimeoutError);
        const signal = AbortSignal.timeout(5);
        expect(await track(mine.take({ signal })).outcome, name).toBe(signal.reason);
      });
      world.heal(zk);
      await roundTrips(zk);
    });

    test('survives a reconnect inside the lease, and can be released during an outage', async () => {
      const [zk, other] = await world.clients(2);
      const cases = await forEachKind(zk, other, async ({ mine }) => ({ hold: await mine.take() }));
      world.partition(zk);
      await until(() => zk.state === 'suspended');
      world.heal(zk);
      await roundTrips(zk);
      for (const { name, hold } of cases) expect(hold.isValid(), name).toBe(true);

      world.partition(zk);
      await Promise.all(cases.map(({ mine }) => mine.giveBack()));
      for (const { name, hold } of cases) expect(hold.isValid(), name).toBe(false);
      world.heal(zk);
      await Promise.all(cases.map(({ rival }) => rival.scoped(() => undefined)));
    });

    test('is lost for good with its session, before a rival is granted, while a waiter queues again', async () => {
      const zk = await world.connect(SHORT_SESSION);
      const other = await world.connect();
      const own = new Error('the body failed');
      const inScope = async ({ mine }, finish) => {
        let hold;
        const scope = track(
          mine.scoped((granted) => {
            hold = granted;
            return until(() => granted.signal.aborted).then(finish);
          }),
        );
        await until(() => hold);
        return { scope };
      };
      const [holders, waiters, returning, throwing] = await Promise.all([
        forEachKind(zk, other, async ({ path, mine, rival }) => {
          const hold = await mine.take();
          const { signal } = hold;
          const abortedFirst = rival.scoped(() => signal.aborted);
          await untilInLine(other, path, 2);
          return { hold, abortedFirst };
        }),
        forEachKind(zk, other, async ({ path, mine, rival }) => {
          await rival.take();
          const waiter = track(mine.take());
          await untilInLine(other, path, 2);
          return { waiter };
        }),
        forEachKind(zk, other, (each) => inScope(each, () => 'done')),
        forEachKind(zk, other, (each) => inScope(each, () => Promise.reject(own))),
      ]);

      await world.expire(zk);
      for (const { name, path, hold, abortedFirst } of holders) {
        expect(await abortedFirst, name).toBe(true);
        expect(hold.signal.reason, name).toMatchObject({ name: 'HoldLostError', code: 'HOLD_LOST', path });
        expect(hold.isValid(), name).toBe(false);
        await expect(hold.release(), name).rejects.toThrow(HoldLostError);
        await expect(hold.release(), name).resolves.toBeUndefined();
      }
      for (const { name, scope } of returning)
        expect(await scope.outcome, name).toBeInstanceOf(HoldLostError);
      for (const { name, scope } of throwing) expect(await scope.outcome, name).toBe(own);
      for (const { name, path, rival, waiter } of waiters) {
        await untilInLine(other, path, 2);
        expect(waiter.settled, name).toBe(false);
        await rival.giveBack();
        await (await waiter.outcome).release();
      }
    });

    test('grants nothing while a lost anonymous hold is unreleased, so a late release ends no other', async () => {
      const zk = await world.connect(SHORT_SESSION);
      const cases = await forEachKind(zk, zk, async ({ mine }) => ({ lost: await mine.take() }));
      await world.expire(zk);
      for (const { name, mine } of cases) {
        const next = track(mine.take());
        expect(await mine.attempt(), name).toBe(false);
        await roundTrips(zk);
        expect(next.settled, name).toBe(false);
        await expect(mine.giveBack(), name).rejects.toThrow(HoldLostError);
        expect((await next.outcome).isValid(), name).toBe(true);
        await mine.giveBack();
      }
    });
  });
});

describe('after a pause longer than the lease', () => {
  const world = useMemoryWorld();

  test('every kind of hold is invalid before any timer has run', async () => {
    const zk = await world.connect({ sessionTimeout: 500 });
    const holds = await Promise.all(HOLDABLES.map(({ make }) => make(zk, world.path()).take()));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    expect(holds.filter((hold) => hold.isValid())).toEqual([]);
    for (const hold of holds) await expect(hold.release()).rejects.toThrow(HoldLostError);
  });
});
