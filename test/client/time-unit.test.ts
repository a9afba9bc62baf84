import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TimeUnit } from 'zookeeper-concurrent';

const { NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS } = TimeUnit;

const UNITS = [
  { unit: NANOSECONDS, method: 'toNanos', nanos: 1n },
  { unit: MICROSECONDS, method: 'toMicros', nanos: 1000n },
  { unit: MILLISECONDS, method: 'toMillis', nanos: 10n ** 6n },
  { unit: SECONDS, method: 'toSeconds', nanos: 10n ** 9n },
  { unit: MINUTES, method: 'toMinutes', nanos: 60n * 10n ** 9n },
  { unit: HOURS, method: 'toHours', nanos: 3600n * 10n ** 9n },
  { unit: DAYS, method: 'toDays', nanos: 86_400n * 10n ** 9n },
] as const;

describe('conversions', () => {
  test('agree with integer arithmetic whenever the argument and the result are safe', () => {
    const magnitudes = fc
      .tuple(fc.maxSafeInteger(), fc.nat(52))
      .map(([n, bits]) => Math.trunc(n / 2 ** bits));
    const edges = [0, -0, 1, -1, 999, -1001, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER];
    const durations = [...edges, ...fc.sample(magnitudes, { seed: 1, numRuns: 200 })];
    for (const from of UNITS) {
      for (const to of UNITS) {
        const exact = (duration: number) => Number((BigInt(duration) * from.nanos) / to.nanos);
        const safe = durations.filter((duration) => Number.isSafeInteger(exact(duration)));
        expect(safe.map((duration) => to.unit.convert(duration, from.unit))).toEqual(safe.map(exact));
        expect(safe.map((duration) => from.unit[to.method](duration))).toEqual(safe.map(exact));
      }
    }
  });

  test('take fractions and infinities', () => {
    const results = [SECONDS.toMillis(1.5), SECONDS.toSeconds(-0.5), SECONDS.toMinutes(119.9)];
    expect(results).toEqual([1500, 0, 1]);
    expect([DAYS.toNanos(Infinity), NANOSECONDS.toDays(-Infinity)]).toEqual([Infinity, -Infinity]);
  });

  test('lose nothing of a decimal fraction that a double cannot hold', () => {
    const all = Array.from({ length: 10_001 }, (_, i) => i - 5000);
    expect(all.filter((ms) => SECONDS.toMillis(ms / 1000) !== ms)).toEqual([]);
    expect([TimeUnit.MINUTES.toSeconds(4.1), SECONDS.toMillis(2.0099)]).toEqual([246, 2009]);
  });

  test('refuse what is no number or no unit', () => {
    expect(() => SECONDS.toMillis('1' as never)).toThrow(TypeError);
    expect(() => SECONDS.toDays(NaN)).toThrow(RangeError);
    expect(() => SECONDS.convert(1, 'DAYS' as never)).toThrow('from must be a TimeUnit');
  });
});

describe('sleep', () => {
  test('never ends early, and leaves no listener', async () => {
    const { signal } = new AbortController();
    const start = performance.now();
    await MICROSECONDS.sleep(12_500, { signal });
    expect(performance.now() - start).toBeGreaterThanOrEqual(12.5);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test.each([30, Infinity])(
    'for %d days, which is more than a timer takes, lasts until the abort',
    async (days) => {
      const abort = new AbortController();
      const sleeping = DAYS.sleep(days, { signal: abort.signal });
      await MILLISECONDS.sleep(5);
      abort.abort('woken');
      await expect(sleeping).rejects.toBe('woken');
    },
  );

  test('heeds a signal that is aborted already, unless there is no time to sleep', async () => {
    const signal = AbortSignal.abort('stop');
    await expect(NANOSECONDS.sleep(1, { signal })).rejects.toBe('stop');
    for (const days of [0, -1, -Infinity]) expect(await DAYS.sleep(days, { signal })).toBeUndefined();
  });

  test('rejects bad arguments', async () => {
    await expect(SECONDS.sleep(NaN)).rejects.toBeInstanceOf(RangeError);
    await expect(SECONDS.sleep(undefined as never)).rejects.toBeInstanceOf(TypeError);
    await expect(SECONDS.sleep(0, { signal: 1 as never })).rejects.toBeInstanceOf(TypeError);
  });
});
