/** `computeIfAbsent` runs its function once in the fleet. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import {
  ClosedError,
  ConcurrentMap,
  DestroyedError,
  HoldLostError,
  IllegalStateError,
  Mutex,
  Task,
  TimeoutError,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { folderOf, sharedMap, untilComputing } from '../support/map-nodes.js';
import { upTo } from '../support/recording.js';
import { gate, roundTrips, track, warningsAbout } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until, useMemoryWorld } from '../support/world.js';

const never = () => expect.unreachable();

/** Starts a call whose function gives what `finish` is given, and resolves once that is running. */
async function computing(map: ConcurrentMap<any>, options?) {
  const [begun, result] = [gate<AbortSignal>(), gate()];
  const call = track(map.computeIfAbsent('k', (_, signal) => (begun.open(signal), result.opened), options));
  return { call, finish: result.open, signal: await begun.opened };
}

describe('in memory a burst of calls for different keys', () => {
  const world = useMemoryWorld();

  test('may have more keys than a client may have nodes', async () => {
    const map = new ConcurrentMap(await world.connect(), world.path() + `/${'p'.repeat(250)}`.repeat(5));
    const keyOf = (i) => String(i).padStart(250, '-');
    expect(await repeat(1000, (i) => map.computeIfAbsent(keyOf(i), () => i))).toEqual(upTo(1000));
  });

  test('is held up neither by the functions that run nor by the callers that wait', async () => {
    const { maps } = await sharedMap(world, 2);
    const go = gate();
    let begun = 0;
    const running = repeat(200, (i) => maps[0].computeIfAbsent(String(i), () => (begun++, go.opened)));
    await until(() => begun === 200);
    const waiting = repeat(200, (i) => maps[1].computeIfAbsent(String(i), never));
    go.open(await maps[1].computeIfAbsent('last', () => 'value'));
    expect(new Set([...(await running), ...(await waiting)])).toEqual(new Set(['value']));
  });
});

onBothEnsembles((world) => {
  /** The first client runs the function. Each has waiters, whose function is `next`. */
  async function crowd(next: () => unknown = never, options = {}) {
    const shared = await sharedMap(world, 3, options);
    const { clients, path, maps } = shared;
    const runner = await computing(maps[0]);
    const waiters = track(repeat(9, (i) => maps[i % 3].computeIfAbsent('k', next)));
    await untilComputing(clients[1], path, 'k', 3);
    return { ...shared, runner, waiters };
  }

  test('one of many callers runs the function, and all get its value', async () => {
    const [clients, path] = [await world.clients(4), world.path()];
    const runs: string[] = [];
    const values = await repeat(60, (i) =>
      new ConcurrentMap<number[]>(clients[i % 4], path).computeIfAbsent(`k${i % 3}`, async (key) => {
        runs.push(key);
        await roundTrips(clients[0]);
        return [i];
      }),
    );
    expect(runs.sort()).toEqual(['k0', 'k1', 'k2']);
    expect(values).toEqual(upTo(60).map((i) => values[i % 3]));
    expect(new Set(values).size).toBe(60);
  });

  test("the function runs in its caller's async context, and holds up no other key and no other call", async () => {
    const { maps } = await sharedMap(world, 2);
    const runner = await computing(maps[0]);
    const storage = new AsyncLocalStorage();
    expect(await storage.run('mine', () => maps[1].computeIfAbsent('other', () => storage.getStore()))).toBe(
      'mine',
    );
    expect([await maps[0].get('k'), await maps[1].remove('k'), await maps[1].size()]).toEqual([
      undefined,
      undefined,
      1,
    ]);
    runner.finish(1);
    expect([await runner.call.outcome, runner.signal.aborted]).toEqual([1, false]);
  });

  test('if it throws, that caller rejects and one other tries', async () => {
    let runs = 0;
    const { runner, waiters } = await crowd(() => ++runs);
    const error = new Error('no');
    runner.finish(Promise.reject(error));
    expect([await runner.call.outcome, await waiters.outcome]).toEqual([error, Array(9).fill(1)]);
  });

  test('if every run throws, each caller gets its own error, and the runs never overlap', async () => {
    const { clients, maps } = await sharedMap(world, 3);
    let running = 0;
    const failing = (i: number) => async () => {
      const others = running++;
      await clients[0].exists('/');
      running--;
      throw new Error(`${i} beside ${others}`);
    };
    const errors = await repeat(9, (i) =>
      maps[i % 3].computeIfAbsent('k', failing(i)).catch(({ message }) => message),
    );
    expect(errors).toEqual(upTo(9).map((i) => `${i} beside 0`));
  });

  test.each([
    [undefined, /return a value/],
    [new Date(), /survive JSON/],
  ])('a result of %s is a TypeError, and nothing is stored', async (result, message) => {
    const { maps } = await sharedMap(world, 1);
    const error = await track(maps[0].computeIfAbsent('k', async () => result)).outcome;
    expect([error.constructor, error.message]).toEqual([TypeError, expect.stringMatching(message)]);
    expect(await maps[0].computeIfAbsent('k', () => 'next')).toBe('next');
  });

  test('a concurrent put wins: the waiters get it at once, and the runner when it has finished', async () => {
    const { maps, runner, waiters } = await crowd();
    await maps[2].put('k', 'put');
    expect([await waiters.outcome, runner.call.settled]).toEqual([Array(9).fill('put'), false]);
    runner.finish('computed');
    expect([await runner.call.outcome, await maps[1].get('k')]).toEqual(['put', 'put']);
  });

  test('a key that has been removed is computed again', async () => {
    const [map] = (await sharedMap(world, 1)).maps;
    await map.computeIfAbsent('k', () => 1);
    expect(await Promise.all([map.remove('k'), map.computeIfAbsent('k', () => 2)])).toEqual([1, 2]);
  });

  test('if the runner is cut off, it is told first, another runs, and its late result is not stored', async () => {
    const { clients, path, maps } = await sharedMap(world, 1, SHORT_SESSION);
    const runner = await computing(maps[0]);
    const other = await world.connect();
    const next = gate();
    const second = track(new ConcurrentMap(other, path).computeIfAbsent('k', () => next.opened));
    await untilComputing(other, path, 'k', 2);
    await world.expire(clients[0]);
    expect(runner.signal.reason).toBeInstanceOf(HoldLostError);
    runner.finish('late');
    expect(await runner.call.outcome).toMatchObject({ code: 'HOLD_LOST', body: 'finished', result: 'late' });
    expect(await maps[0].get('k')).toBeUndefined();
    next.open('second');
    expect([await second.outcome, await maps[0].get('k')]).toEqual(['second', 'second']);
  });

  test('a result is not stored if the runner has lost its place and has yet to notice', async () => {
    const { clients, path, maps } = await sharedMap(world, 2);
    const runner = await computing(maps[0]);
    const line = `${await folderOf(clients[1], path)}/computing-k`;
    await clients[1].delete(`${line}/${(await clients[1].getChildren(line))[0]}`);
    expect(runner.signal.aborted).toBe(false);
    runner.finish('late');
    expect([(await runner.call.outcome).code, await maps[1].get('k')]).toEqual(['HOLD_LOST', undefined]);
    expect(await runner.call.outcome).toMatchObject({
      message: `${path}: the hold was lost: its node was deleted by someone else`,
      body: 'finished',
      result: 'late',
    });
  });

  describe('a timeout or a signal', () => {
    test.each([0, 20])(
      'of %i ms ends the wait, names who computes, and does not bound the function',
      async (timeout) => {
        const { maps } = await sharedMap(world, 2);
        const runner = await computing(maps[0], { timeout });
        for (const map of maps) {
          const error = await track(map.computeIfAbsent('k', never, { timeout })).outcome;
          expect([error.constructor, error.holders]).toMatchObject([TimeoutError, [{ name: 'c0' }]]);
        }
        runner.finish('slow');
        expect([await runner.call.outcome, runner.signal.aborted]).toEqual(['slow', false]);
        expect(await maps[1].computeIfAbsent('k', never, { timeout })).toBe('slow');
      },
    );

    test('ends a wait with its reason, and blocks nobody behind', async () => {
      const { clients, path, maps } = await sharedMap(world, 3);
      const runner = await computing(maps[0]);
      const abort = new AbortController();
      const quitter = track(maps[1].computeIfAbsent('k', never, { signal: abort.signal }));
      await untilComputing(clients[0], path, 'k', 2);
      const patient = maps[2].computeIfAbsent('k', () => 'patient');
      await untilComputing(clients[0], path, 'k', 3);
      abort.abort('enough');
      expect(await quitter.outcome).toBe('enough');
      await expect(maps[1].computeIfAbsent('other', never, { signal: abort.signal })).rejects.toBe('enough');
      runner.finish(Promise.reject(new Error('no')));
      expect(await patient).toBe('patient');
    });

    test('reaches a running function, whose value is stored if it gives one all the same', async () => {
      const [map] = (await sharedMap(world, 1)).maps;
      const abort = new AbortController();
      const runner = await computing(map, { signal: abort.signal });
      abort.abort('enough');
      runner.finish('done');
      expect([runner.signal.reason, await runner.call.outcome, await map.get('k')]).toEqual([
        'enough',
        'done',
        'done',
      ]);
    });
  });

  describe('inside the function', () => {
    test('the same key is an IllegalStateError, from any object or client, and other calls work', async () => {
      const { maps } = await sharedMap(world, 2);
      const value = await maps[0].computeIfAbsent('k', async () => {
        for (const map of maps)
          await expect(map.computeIfAbsent('k', never)).rejects.toThrow(IllegalStateError);
        return maps[0].computeIfAbsent('inner', async () => {
          await expect(maps[0].computeIfAbsent('k', never)).rejects.toThrow(/would wait for itself/);
          return 'inner';
        });
      });
      expect([value, await maps[1].size()]).toEqual(['inner', 2]);
    });

    test('a call for the same key that it only starts waits for the value, in any client', async () => {
      const { clients, path, maps } = await sharedMap(world, 2);
      let started;
      await maps[0].computeIfAbsent('k', async () => {
        started = maps.map((map) => track(map.computeIfAbsent('k', never)).outcome);
        await untilComputing(clients[0], path, 'k', 2);
        return 'computed';
      });
      expect(await Promise.all(started)).toEqual(['computed', 'computed']);
    });

    test('a call for the same key is refused when the function comes to await it, and leaves no node', async () => {
      const { clients, path, maps } = await sharedMap(world, 2);
      const call = maps[0].computeIfAbsent('k', async () => {
        const started = maps[1].computeIfAbsent('k', never);
        await untilComputing(clients[0], path, 'k', 2);
        return await started;
      });
      await expect(call).rejects.toThrow(IllegalStateError);
      expect(await maps[1].computeIfAbsent('k', () => 'next')).toBe('next');
    });

    test('a call for the same key that is not seen to be awaited gets one warning after 5 s', async () => {
      const { clients, path, maps } = await sharedMap(world, 2);
      const warnings = warningsAbout(path);
      let started;
      await maps[0].computeIfAbsent('k', async () => {
        vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
        started = maps[1].computeIfAbsent('k', never);
        await untilComputing(clients[0], path, 'k', 2);
        const now = performance.now.bind(performance);
        using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 5000);
        vi.advanceTimersByTime(5000);
        vi.useRealTimers();
        await until(() => warnings.length > 0);
        return 'computed';
      });
      expect([await started, warnings.length]).toEqual(['computed', 1]);
    });

    test('a Task may wait for the value, and a put of the key wins', async () => {
      const [map] = (await sharedMap(world, 1)).maps;
      let started;
      const value = await map.computeIfAbsent('k', async () => {
        started = Task.run(() => map.computeIfAbsent('k', never));
        await map.put('k', 'put');
        return 'computed';
      });
      expect([value, await started]).toEqual(['put', 'put']);
    });
  });

  test('under ifHeld the function does not start, or is told to stop, once that hold is gone', async () => {
    const { clients, path, maps } = await sharedMap(world, 2);
    const mutex = new Mutex(clients[1], `${path}/lock`);
    const runner = await computing(maps[0]);
    const released = await mutex.lock();
    const waiter = track(maps[1].computeIfAbsent('k', never, { ifHeld: released }));
    await untilComputing(clients[0], path, 'k', 2);
    await released.release();
    runner.finish(Promise.reject(new Error('no')));
    expect(await waiter.outcome).toBeInstanceOf(HoldLostError);

    const ifHeld = await mutex.lock();
    const guarded = await computing(maps[1], { ifHeld });
    await clients[0].delete(`${path}/lock/${(await clients[0].getChildren(`${path}/lock`))[0]}`);
    await expect(maps[1].put('other', 1, { ifHeld })).rejects.toThrow(HoldLostError);
    guarded.finish('late');
    expect([guarded.signal.aborted, (await guarded.call.outcome).code, await maps[0].size()]).toEqual([
      true,
      'HOLD_LOST',
      0,
    ]);
    await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
  });

  test('destroy fails the waiters at once, and the result reaches no later map', async () => {
    const { clients, path, maps, runner } = await crowd();
    const waiters = maps.map((map) => track(map.computeIfAbsent('k', never)));
    await maps[2].destroy();
    for (const { outcome } of waiters) expect(await outcome).toBeInstanceOf(DestroyedError);
    const next = new ConcurrentMap(clients[0], path);
    await next.put('other', 1);
    runner.finish('late');
    expect([(await runner.call.outcome).code, await next.keySet()]).toEqual([
      'DESTROYED',
      new Set(['other']),
    ]);
  });

  test('a drain waits for the function and stores its value, and refuses the calls that wait', async () => {
    const { clients, maps } = await sharedMap(world, 2);
    const [begun, go] = [gate(), gate()];
    const running = maps[0].computeIfAbsent('k', async (_, signal) => {
      begun.open();
      await go.opened;
      return [await maps[0].computeIfAbsent('inner', () => 'inner'), signal.aborted];
    });
    await begun.opened;
    const waiter = track(maps[0].computeIfAbsent('k', never));
    const closed = track(clients[0].close({ drain: 60_000 }));
    expect(await waiter.outcome).toBeInstanceOf(ClosedError);
    await expect(maps[0].computeIfAbsent('new', never)).rejects.toThrow(ClosedError);
    expect([await maps[0].put('other', 1), closed.settled]).toEqual([undefined, false]);
    go.open();
    await closed.outcome;
    expect([await running, await maps[1].get('k')]).toEqual([
      ['inner', false],
      ['inner', false],
    ]);
  });

  test('close aborts the signal, and the next runs only when the function has stopped', async () => {
    const { clients, path, maps } = await sharedMap(world, 2);
    const events: string[] = [];
    const begun = gate();
    const first = track(
      maps[0].computeIfAbsent('k', async (_, signal) => {
        begun.open();
        await once(signal, 'abort');
        await roundTrips(clients[1]);
        return events.push('stopped');
      }),
    );
    await begun.opened;
    const second = maps[1].computeIfAbsent('k', () => events.push('next'));
    await untilComputing(clients[1], path, 'k', 2);
    await clients[0].close();
    expect([(await first.outcome).code, await second, events]).toEqual(['HOLD_LOST', 2, ['stopped', 'next']]);
  });
});
