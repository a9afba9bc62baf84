/** When a limiter's callers go, measured exactly in virtual time. */
import { describe, expect, test } from 'vitest';
import { RateLimiter, TimeUnit } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { excessOf } from '../history/check-rate.js';
import { upTo } from '../support/recording.js';
import { Laboratory } from './laboratory.js';

const { MILLISECONDS, SECONDS } = TimeUnit;
const HOUR_MS = 3_600_000;
/** What two messages, a rounded stamp and a rounded timer add. */
const JITTER_MS = 4;

async function fleetOf(lab: Laboratory, clients: number, rate: number, burst?: number) {
  const members = await repeat(clients, () => lab.connect());
  const limiters = members.map(({ zk }) => new RateLimiter(zk, '/limiter', rate, { burst }));
  for (const limiter of limiters) await limiter.getRate();
  /** When each caller has gone. */
  const times: number[] = [];
  const acquire = async (limiter: RateLimiter, permits?: number) => {
    const seconds = await limiter.acquire(permits);
    times.push(lab.nowMs);
    return seconds;
  };
  /** Has each client's tasks acquire, again and again. */
  const load = (tasks: number, lengthMs: number) => {
    const endMs = lab.nowMs + lengthMs;
    return repeat(clients * tasks, async (i) => {
      while (lab.nowMs < endMs) await acquire(limiters[i % clients]);
    });
  };
  return { limiters, machines: members.map(({ machine }) => machine), times, acquire, load };
}

/** The times since the first, in whole steps. */
const stepsOf = (times: number[], stepMs: number) =>
  times.map((atMs) => Math.round((atMs - times[0]) / stepMs));

describe('a RateLimiter', () => {
  test('spaces its permits evenly, after a burst that a quiet spell restores and does not raise', () =>
    Laboratory.run(async (lab) => {
      const { limiters, times, acquire } = await fleetOf(lab, 2, 10, 3);
      for (const _ of [1, 2]) {
        const waits = await repeat(6, (i) => acquire(limiters[i % 2]));
        expect(stepsOf(times.splice(0), 100)).toEqual([0, 0, 0, 1, 2, 3]);
        expect(waits.map((seconds) => seconds && seconds.toFixed(1)).toSorted((a, b) => +a - +b)).toEqual([
          0,
          0,
          0,
          '0.1',
          '0.2',
          '0.3',
        ]);
        await lab.sleep(60_000);
      }
    }));

  test('makes a large request wait for its own permits, and those behind it too', () =>
    Laboratory.run(async (lab) => {
      const { limiters, times, acquire } = await fleetOf(lab, 1, 10);
      await Promise.all([1, 5, 1].map((permits) => acquire(limiters[0], permits)));
      expect(stepsOf(times, 100)).toEqual([0, 5, 6]);
    }));

  test('keeps to its rate, and delivers it, however wrong the clocks of its clients are', () =>
    Laboratory.run(async (lab) => {
      const { machines, times, load } = await fleetOf(lab, 3, 50, 2);
      [machines[0].errorMs, machines[1].errorMs] = [HOUR_MS, -HOUR_MS];
      await Promise.all([load(4, 4000), lab.sleep(2000).then(() => (machines[2].errorMs = -60_000))]);
      expect(excessOf(times, 50, JITTER_MS)).toBeLessThanOrEqual(2);
      expect(times.length).toBeGreaterThanOrEqual(200);
    }));

  test.each([1, 10])(
    'delivers 1,000 a second to 4 clients of 64 tasks in few writes, at up to %i ms a message',
    (latencyMs) =>
      Laboratory.run(async (lab) => {
        lab.latencyMs = latencyMs;
        const { times, load } = await fleetOf(lab, 4, 1000);
        await load(64, 3000);
        expect(times.length / (times.at(-1)! - times[0])).toBeGreaterThan(0.95);
        expect(lab.writes / times.length).toBeLessThan(0.2);
        expect(excessOf(times, 1000, JITTER_MS + 2 * latencyMs)).toBeLessThanOrEqual(1);
      }),
  );

  test("lets one client's callers go in the order of their calls", () =>
    Laboratory.run(async (lab) => {
      lab.latencyMs = 10;
      const { limiters } = await fleetOf(lab, 1, 2000);
      const order: number[] = [];
      await repeat(600, async (i) => {
        await lab.sleep(i / 3);
        await (i % 7 ? limiters[0].acquire() : limiters[0].tryAcquire(1, i % 2 ? 1 : 60, SECONDS));
        order.push(i);
      });
      expect(order).toEqual(upTo(600));
    }));

  test('sends nothing while its callers sleep', () =>
    Laboratory.run(async (lab) => {
      const { limiters, acquire } = await fleetOf(lab, 1, 2);
      const all = repeat(20, () => acquire(limiters[0]));
      await lab.sleep(200);
      const { requests } = lab;
      await lab.sleep(9000);
      expect(lab.requests).toBe(requests);
      await all;
    }));

  test.each<[string, (lab: Laboratory, pause: () => void) => void]>([
    ['a slow request', (lab) => lab.strike('request', 2000)],
    ['a slow reply', (lab) => lab.strike('reply', 2000)],
    ['a lost request', (lab) => lab.strike('request', 'cut')],
    ['a lost reply', (lab) => lab.strike('reply', 'cut')],
    ['a pause', (lab, pause) => void lab.sleep(100).then(pause)],
  ])('lets no crowd go at once after %s', (_what, cause) =>
    Laboratory.run(async (lab) => {
      const { limiters, machines, times, acquire } = await fleetOf(lab, 2, 20);
      cause(lab, () => (machines[0].pausedUntilMs = lab.nowMs + 2000));
      await Promise.all([
        repeat(30, () => acquire(limiters[0])),
        lab.sleep(1500).then(() => repeat(30, () => acquire(limiters[1]))),
      ]);
      // A caller may be late by a quarter of a second, and by one permit.
      expect(excessOf(times, 20, 250 + JITTER_MS)).toBeLessThanOrEqual(2);
    }),
  );

  test('gives a whole burst to callers who each keep the process busy for a while', () =>
    Laboratory.run(async (lab) => {
      const { limiters, machines } = await fleetOf(lab, 1, 10, 1200);
      const answers = await repeat(1200, async () => {
        const isGranted = await limiters[0].tryAcquire();
        for (const machine of [machines[0], lab.leader]) machine.missedMs -= 2;
        return isGranted;
      });
      expect(answers.filter(Boolean)).toHaveLength(1200);
    }));

  test('keeps the order of a crowd that takes long to put to sleep, and wastes no turn', () =>
    Laboratory.run(async (lab) => {
      const { limiters, machines } = await fleetOf(lab, 1, 100);
      const sleep = machines[0].sleep.bind(machines[0]);
      machines[0].sleep = (...args) => {
        for (const machine of [machines[0], lab.leader]) machine.missedMs -= 0.2;
        return sleep(...args);
      };
      const order: number[] = [];
      await repeat(3000, (i) => limiters[0].acquire().then(() => order.push(i)));
      expect(order).toEqual(upTo(3000));
    }));

  test('lets in those behind a crowd that gives up before it has reserved', () =>
    Laboratory.run(async (lab) => {
      const { limiters } = await fleetOf(lab, 1, 10);
      const giveUp = new AbortController();
      const crowd = repeat(1200, () => limiters[0].acquire({ signal: giveUp.signal }).catch(() => 'left'));
      const patient = limiters[0].acquire();
      await lab.sleep(0);
      giveUp.abort();
      expect([new Set(await crowd), await patient]).toEqual([new Set(['left']), 0]);
    }));

  test('keeps the turns of a write whose reply is lost', () =>
    Laboratory.run(async (lab) => {
      const { limiters, times, acquire } = await fleetOf(lab, 2, 0.2);
      await acquire(limiters[1]);
      lab.strike('reply', 'cut');
      await Promise.all([
        repeat(2, () => acquire(limiters[0])),
        lab.sleep(5).then(() => acquire(limiters[1])),
      ]);
      expect(stepsOf(times, 1000)).toEqual([0, 5, 10, 15]);
    }));

  test('gets a caller through on a link that has become very slow', () =>
    Laboratory.run(async (lab) => {
      const { limiters, acquire } = await fleetOf(lab, 1, 1000);
      lab.latencyMs = 4000;
      expect(await acquire(limiters[0])).toBeGreaterThan(0);
    }));

  test.each([
    [1, [0, 1, 2, 12, 22]],
    [100, [0, 1, 2, 2.1, 2.2]],
  ])('leaves the reserved turns where they are when its rate goes from 10 to %i', (rate, tenths) =>
    Laboratory.run(async (lab) => {
      lab.latencyMs = 0.5;
      const { limiters, times, acquire } = await fleetOf(lab, 2, 10);
      const early = repeat(3, () => acquire(limiters[0]));
      await lab.sleep(50);
      await limiters[1].setRate(rate);
      await Promise.all([early, repeat(2, () => acquire(limiters[0]))]);
      expect(stepsOf(times, 10).map((steps) => steps / 10)).toEqual(tenths);
    }),
  );

  test('does not count the time before a change of rate at the new rate', () =>
    Laboratory.run(async (lab) => {
      const { limiters } = await fleetOf(lab, 1, 1, 10);
      await limiters[0].acquire(10);
      await lab.sleep(2000);
      await limiters[0].setRate(5);
      expect([await limiters[0].tryAcquire(3), await limiters[0].tryAcquire(2)]).toEqual([false, true]);
    }));

  test('answers a try by the time that has passed, on a client that has never written', () =>
    Laboratory.run(async (lab) => {
      const { limiters, machines } = await fleetOf(lab, 3, 1);
      [machines[1].errorMs, machines[2].errorMs] = [HOUR_MS, -HOUR_MS];
      await limiters[0].acquire();
      await lab.sleep(900);
      const startMs = lab.nowMs;
      expect([await limiters[1].tryAcquire(), await limiters[1].tryAcquire(50, MILLISECONDS)]).toEqual([
        false,
        false,
      ]);
      expect(lab.nowMs - startMs).toBeLessThan(20);
      await lab.sleep(100);
      expect(await limiters[2].tryAcquire()).toBe(true);
    }));

  test('is not misled by a client that has been suspended', () =>
    Laboratory.run(async (lab) => {
      const { limiters, machines, times, acquire } = await fleetOf(lab, 2, 10);
      await acquire(limiters[0]);
      await lab.sleep(5000);
      machines[0].missedMs = 5000;
      const others = repeat(10, () => acquire(limiters[1]));
      await lab.sleep(20);
      expect(await limiters[0].tryAcquire()).toBe(false);
      await Promise.all([others, repeat(10, () => acquire(limiters[0]))]);
      expect(stepsOf(times.slice(1), 100)).toEqual(upTo(20));
    }));

  test("goes on at its rate when the ensemble's clock is set back", () =>
    Laboratory.run(async (lab) => {
      const { times, load } = await fleetOf(lab, 2, 10);
      await Promise.all([load(3, 4000), lab.sleep(2010).then(() => (lab.leader.errorMs = -HOUR_MS))]);
      expect(excessOf(times, 10, JITTER_MS)).toBeLessThanOrEqual(1);
      expect(times.length).toBeGreaterThanOrEqual(40);
    }));

  test("lets tries succeed again after the ensemble's clock is set back", () =>
    Laboratory.run(async (lab) => {
      const { limiters } = await fleetOf(lab, 2, 1);
      await limiters[0].acquire();
      lab.leader.errorMs = -HOUR_MS;
      expect(await limiters[1].tryAcquire()).toBe(false);
      await lab.sleep(1010);
      expect(await limiters[1].tryAcquire()).toBe(true);
    }));
});
