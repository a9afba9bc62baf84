/** What needs no stopwatch. test/simulation/limiter.test.ts has the timing, in virtual time. */
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  DestroyedError,
  MismatchError,
  Mutex,
  RateLimiter,
  TimeUnit,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { record, untilWatches, upTo } from '../support/recording.js';
import { track } from '../support/waiting.js';
import { onBothEnsembles } from '../support/world.js';

const { MILLISECONDS, SECONDS, HOURS } = TimeUnit;
/** A permit every 1,000 s, so that none falls due during a test. */
const SLOW = 0.001;

const nextTurnOf = async (limiter: RateLimiter) => (await firstValueFrom(limiter.state$)).nextTurnAt;

onBothEnsembles((world) => {
  describe('a RateLimiter', () => {
    async function setUp(rate: number, options?) {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [limiter, remote] = [zk, other].map((client) => new RateLimiter(client, path, rate, options));
      return { zk, other, path, limiter, remote };
    }

    test('gives one permit at once, and no second', async () => {
      const { limiter, remote } = await setUp(SLOW);
      expect([await limiter.acquire(), await remote.tryAcquire(), await limiter.tryAcquire()]).toEqual([
        0,
        false,
        false,
      ]);
    });

    test('gives exactly its burst to a crowd of tries from two clients', async () => {
      const { limiter, remote } = await setUp(SLOW, { burst: 7 });
      expect([await limiter.tryAcquire(8), await remote.tryAcquire(2)]).toEqual([false, true]);
      const taken = await repeat(30, (i) => (i % 2 ? limiter : remote).tryAcquire());
      expect(taken.filter(Boolean)).toHaveLength(5);
    });

    test("lets nobody go before their turn by the ensemble's clock, and one client's callers in order", async () => {
      const { zk, path, limiter, remote } = await setUp(100);
      await limiter.getRate();
      const ensembleNow = async () => (await zk.setData(`${path}/now`, '')).mtime;
      await zk.create(`${path}/now`);
      const startMs = await ensembleNow();
      const order: number[][] = [[], []];
      const times = await repeat(20, async (i) => {
        await [limiter, remote][i % 2].acquire();
        order[i % 2].push(i >> 1);
        return ensembleNow();
      });
      expect(times.toSorted((a, b) => a - b).filter((atMs, i) => atMs < startMs + 10 * i - 1)).toEqual([]);
      expect(order).toEqual([upTo(10), upTo(10)]);
    });

    test('refuses a try whose turn is too far off without waiting, and reserves nothing for it', async () => {
      const { limiter, remote } = await setUp(SLOW);
      await limiter.acquire();
      const next = await nextTurnOf(limiter);
      expect([await remote.tryAcquire(900, SECONDS), await remote.tryAcquire(4, 1, HOURS)]).toEqual([
        false,
        false,
      ]);
      expect(await nextTurnOf(limiter)).toBe(next);
    });

    test('lets a try wait for a turn that comes in time, even just', async () => {
      const { limiter } = await setUp(20);
      await limiter.acquire();
      expect([await limiter.tryAcquire(1, 50, MILLISECONDS), await limiter.tryAcquire(3, 1, HOURS)]).toEqual([
        true,
        true,
      ]);
    });

    test('does not refund a turn that is given up, and takes none for a signal that has aborted already', async () => {
      const { limiter, remote } = await setUp(SLOW);
      await limiter.acquire();
      const next = await nextTurnOf(remote);
      const giveUp = new AbortController();
      const { signal } = giveUp;
      const quitters = [limiter.acquire(2, { signal }), limiter.tryAcquire(1, 1, HOURS, { signal })].map(
        track,
      );
      await expect.poll(async () => Math.round(((await nextTurnOf(remote)) - next) / 1e6)).toBe(3);
      giveUp.abort();
      for (const { outcome } of [...quitters, track(limiter.acquire({ signal }))])
        expect(await outcome).toBe(signal.reason);
      expect(Math.round(((await nextTurnOf(remote)) - next) / 1e6)).toBe(3);
    });

    test('follows a new rate everywhere, and shows it on state$', async () => {
      const { limiter, remote } = await setUp(SLOW);
      using states = record(remote.state$);
      await states.started();
      await remote.acquire();
      await limiter.setRate(1000);
      expect([await remote.getRate(), await remote.tryAcquire(1, 1, SECONDS)]).toEqual([1000, true]);
      expect(states.values[0]).toEqual({ permitsPerSecond: SLOW, burst: 1, nextTurnAt: 0 });
      await expect.poll(states.latest).toMatchObject({ permitsPerSecond: 1000, burst: 1 });
    });

    test('lets an object acquire only if it was made with the rate of now or the first, or has set the rate', async () => {
      const { zk, path, limiter } = await setUp(1000);
      await limiter.setRate(2000);
      const agreed = new RateLimiter(zk, path, 2000);
      await agreed.acquire();
      await limiter.setRate(3000);
      for (const each of [limiter, agreed, new RateLimiter(zk, path, 1000), new RateLimiter(zk, path, 3000)])
        await each.acquire();
      const stranger = new RateLimiter(zk, path, 2000);
      await expect(stranger.acquire()).rejects.toThrow('has a rate of 3000, not 2000; call setRate(2000)');
      await expect(stranger.tryAcquire()).rejects.toThrow(MismatchError);
      expect(await stranger.getRate()).toBe(3000);
      await stranger.setRate(4000);
      expect(await stranger.tryAcquire(1, SECONDS)).toBe(true);
      await expect(new RateLimiter(zk, path, 4000, { burst: 2 }).acquire()).rejects.toThrow(
        'a burst of 1, not 2',
      );
    });

    test('ends a long sleep when it is destroyed, or its client is closed', async () => {
      const { zk, other, path, limiter, remote } = await setUp(SLOW);
      await limiter.acquire();
      const [closed, destroyed] = [remote.acquire(), limiter.acquire()].map(track);
      await untilWatches(world, 2);
      await other.close();
      expect(await closed.outcome).toBeInstanceOf(ClosedError);
      const idle = new RateLimiter(await world.connect(), path, SLOW);
      await idle.getRate();
      await new RateLimiter(zk, path, 5, { burst: 5 }).destroy();
      expect(await destroyed.outcome).toBeInstanceOf(DestroyedError);
      for (const each of [limiter, idle]) await expect(each.tryAcquire()).rejects.toThrow(DestroyedError);
      expect(await new RateLimiter(zk, path, 5, { burst: 5 }).tryAcquire(5)).toBe(true);
    });

    test('answers a try during a drain, and refuses a call that may wait', async () => {
      const { zk, path, limiter } = await setUp(SLOW, { burst: 2 });
      const hold = await new Mutex(zk, `${path}/busy`).lock();
      const closed = zk.close({ drain: 60_000 });
      await expect(limiter.acquire()).rejects.toThrow(ClosedError);
      expect(await limiter.tryAcquire(2)).toBe(true);
      await hold.release();
      await closed;
    });

    test('stays readable at the ends of its ranges', async () => {
      const { limiter, remote } = await setUp(1e-6);
      const giveUp = new AbortController();
      const sleeper = track(limiter.acquire(2 ** 31 - 1, { signal: giveUp.signal }));
      await untilWatches(world, 1);
      await remote.setRate(1e9);
      expect([await remote.tryAcquire(), await remote.getRate(), sleeper.settled]).toEqual([
        false,
        1e9,
        false,
      ]);
      giveUp.abort();
    });

    test('refuses bad arguments', async () => {
      const { zk, path, limiter } = await setUp(1);
      for (const rate of [0, -1, NaN, Infinity]) {
        expect(() => new RateLimiter(zk, path, rate)).toThrow(RangeError);
        await expect(limiter.setRate(rate)).rejects.toThrow(RangeError);
      }
      for (const burst of [0, 1.5]) expect(() => new RateLimiter(zk, path, 1, { burst })).toThrow(RangeError);
      expect(() => new RateLimiter(zk, path, '1' as any)).toThrow(TypeError);
      expect(() => new RateLimiter(zk, path, 1, { bust: 2 } as any)).toThrow(TypeError);
      for (const permits of [0, -1, 0.5]) await expect(limiter.acquire(permits)).rejects.toThrow(RangeError);
      await expect(limiter.tryAcquire(1, 5 as any)).rejects.toThrow(TypeError);
      expect(await zk.exists(path)).toBeNull();
    });
  });
});
