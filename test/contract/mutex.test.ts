import { afterEach, expect, test, vi } from 'vitest';
import { HoldLostError, Mutex, ReentrantLock, Task, TimeoutError } from 'zookeeper-concurrent';
import { Gauge, repeat } from '../faults/calls.js';
import { record } from '../support/recording.js';
import { MODES, roundTrips, track, untilInLine, warningsAbout } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

afterEach(() => void vi.useRealTimers());

onBothEnsembles((world) => {
  test.each(MODES)(
    'a $mode Mutex and a ReentrantLock exclude each other, with rising tokens',
    async ({ fair }) => {
      const clients = await world.clients(2);
      const path = world.path();
      const gauge = new Gauge(clients[0]);
      const locks = clients.flatMap((zk) => [
        new Mutex(zk, path, { fair }),
        new ReentrantLock(zk, path, { fair }),
      ]);
      const tokens: bigint[] = [];
      await repeat(40, (i) => locks[i % 4].withLock((hold) => (tokens.push(hold.fencingToken), gauge.use())));
      expect([gauge.peak, tokens.filter((token, i) => token > (tokens[i - 1] ?? 0n)).length]).toEqual([
        1, 40,
      ]);
    },
  );

  test('a Mutex re-enters neither its own withLock nor a Task, nor a ReentrantLock', async () => {
    const zk = await world.connect();
    const path = world.path();
    const [mutex, reentrant] = [new Mutex(zk, path), new ReentrantLock(zk, path)];
    await mutex.withLock(async () => {
      expect([await mutex.tryHold(), await reentrant.tryLock(), await mutex.isLocked()]).toEqual([
        null,
        false,
        true,
      ]);
      await expect(mutex.withLock(() => 'ran', { timeout: 5 })).rejects.toThrow(TimeoutError);
    });
    await reentrant.withLock(async () => expect(await mutex.tryHold()).toBeNull());
    await Task.run(async () => {
      await using _hold = await mutex.lock();
      await expect(mutex.lock({ timeout: 5 })).rejects.toThrow(TimeoutError);
    });
    expect(await mutex.isLocked()).toBe(false);
  });

  test('a Mutex shows its line, and a waiter that aborts leaves it', async () => {
    const [a, b] = await world.clients(2);
    const path = world.path();
    using state = record(new Mutex(a, path).state$);
    await using _hold = await new Mutex(a, path).lock();
    const abort = new AbortController();
    const waiter = track(new Mutex(b, path).lock({ signal: abort.signal }));
    await expect.poll(state.latest).toMatchObject({ holders: [{ name: 'c0' }], waiters: [{ name: 'c1' }] });
    abort.abort();
    expect(await waiter.outcome).toBe(abort.signal.reason);
    await untilInLine(a, path, 1);
  });

  test("a Mutex's body that lost its hold is no success", async () => {
    const zk = await world.connect(SHORT_SESSION);
    await expect(new Mutex(zk, world.path()).withLock(() => world.expire(zk))).rejects.toThrow(HoldLostError);
  });

  test("a call that has waited 5 s inside a Mutex's own withLock gets one warning", async () => {
    const zk = await world.connect();
    const path = world.path();
    const warnings = warningsAbout(path);
    const mutex = new Mutex(zk, path);
    const [inside, outside] = await mutex.withLock(async () => {
      vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
      const calls = [mutex.withLock(() => 'inside'), Task.run(() => mutex.withLock(() => 'outside'))];
      const now = performance.now.bind(performance);
      using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 5000);
      vi.advanceTimersByTime(5000);
      vi.useRealTimers();
      await until(() => warnings.length > 0);
      await roundTrips(zk);
      return calls;
    });
    expect([await inside, await outside, warnings.length]).toEqual(['inside', 'outside', 1]);
  });

  test('a Mutex refuses bad input', async () => {
    const zk = await world.connect();
    expect(() => new Mutex(zk, 'relative')).toThrow(RangeError);
    expect(() => new Mutex(zk, '/a', { fiar: true } as never)).toThrow(TypeError);
    await expect(new Mutex(zk, '/a').withLock('work' as never)).rejects.toThrow(TypeError);
    await expect(new Mutex(zk, '/a').lock({ timeOut: 5 } as never)).rejects.toThrow(TypeError);
  });
});
