/** When a holder stops believing in its hold, and when it must not. */
import { afterEach, describe, expect, test, vi } from 'vitest';
import { BlockingQueue, HoldLostError, ReentrantLock, Semaphore } from 'zookeeper-concurrent';
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import { runtimeOf } from '../../src/client/runtime.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { Machine } from '../../src/testing/explore/machine.js';
import { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import { SimulatedEnsemble } from '../../src/testing/simulation/ensemble.js';
import { record } from '../support/recording.js';
import { track } from '../support/waiting.js';
import { until, useMemoryWorld, useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';

afterEach(() => void vi.useRealTimers());

describe('on a clock that the test moves', () => {
  const world = useMemoryWorld();
  const T = 10_000;
  const turn = () => new Promise((resolve) => setImmediate(resolve));
  const advance = async (ms: number) => {
    for (let passed = 0; passed < ms; passed += 50) {
      vi.advanceTimersByTime(50);
      for (let i = 0; i < 3; i++) await turn();
    }
  };

  async function holding(toFake: ('setTimeout' | 'clearTimeout' | 'performance' | 'Date')[] = []) {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', ...toFake] });
    const zk = await world.connect({ sessionTimeout: T });
    return { zk, hold: await new ReentrantLock(zk, world.path()).lock() };
  }

  async function finish(zk: { close(): Promise<void> }) {
    vi.useRealTimers();
    await zk.close();
  }

  test('the lease runs from the beat before the last that was answered', async () => {
    const { zk, hold } = await holding();
    // Beats go out at 2.5 and 5 s, so the lease ends 9 s after the first of them.
    await advance(5500);
    world.partition(zk);
    await advance(5500);
    expect(hold.isValid()).toBe(true);
    await advance(1000);
    expect([hold.isValid(), hold.signal.aborted]).toEqual([false, true]);
    world.heal(zk);
    await finish(zk);
  });

  test.each([0.95 * T, 1.5 * T, 3600_000])(
    'a step of the wall clock by %i ms loses nothing',
    async (stepMs) => {
      const { zk, hold } = await holding(['Date']);
      vi.setSystemTime(Date.now() + stepMs);
      expect(hold.isValid()).toBe(false);
      // A session that has outlived two timeouts was not suspended, so one answer is enough.
      await advance(stepMs > 2 * T ? 50 : 0.6 * T);
      expect([hold.isValid(), hold.signal.aborted, zk.state]).toEqual([true, false, 'connected']);
      await hold.release();
      await finish(zk);
    },
  );

  test('a machine that wakes from suspension holds nothing, and its release says so', async () => {
    const { zk, hold } = await holding(['Date']);
    world.partition(zk);
    world.ensemble.endpointOf(zk).expire();
    vi.setSystemTime(Date.now() + 3600_000);
    expect(hold.isValid()).toBe(false);
    const released = track(hold.release());
    world.heal(zk);
    await advance(100);
    expect(await released.outcome).toBeInstanceOf(HoldLostError);
    await finish(zk);
  });
});

describe('when the lease lapses and the session survives', () => {
  const world = useMemoryWorld();

  test('a lost node is not handed to the next local caller', async () => {
    const zk = await world.connect();
    vi.useFakeTimers({ toFake: ['performance'] });
    const path = world.path();
    const first = await new ReentrantLock(zk, path).lock();
    const next = new ReentrantLock(zk, path).lock();
    runtimeOf(zk).session.lease.lapse();
    await zk.exists('/');
    await expect(first.release()).rejects.toThrow(HoldLostError);
    await using hold = await next;
    expect(hold.isValid()).toBe(true);
  });

  test('an item whose worker was told to stop goes back, although the worker returns', async () => {
    const zk = await world.connect();
    const queue = new BlockingQueue(zk, world.path());
    await queue.put('job');
    const worked = queue.withItem(async (_, signal) => {
      runtimeOf(zk).session.lease.lapse();
      await zk.exists('/');
      return signal.aborted ? 'stopped early' : 'done';
    });
    await expect(worked).rejects.toThrow(HoldLostError);
    expect(await queue.poll()).toBe('job');
  });
});

test("a client's own backlog costs it no hold", async () => {
  const time = new VirtualTime(new Dice(1));
  const served = new WeakSet<object>();
  const ensemble = new SimulatedEnsemble(new Machine(time), {
    servers: 1,
    latencyMs: () => 0.1,
    // Two thousand requests a second.
    intercept(transit) {
      if (transit.direction === 'toClient' || served.has(transit.message)) return;
      served.add(transit.message);
      transit.delay(0.5);
    },
  });
  const work = async (machine = new Machine(time)) => {
    const settings = readSettings({ sessionTimeout: 3000 }, '', machine);
    await using zk = await openClient(ensemble.endpoint(machine).connector, settings, ensemble.addresses);
    using states = record(zk.state$);
    const path = await zk.create('/data');
    await new Semaphore(zk, '/permit', 1).withPermits(1, () => repeat(7000, () => zk.setData(path, 'x')));
    return { states: [...states.values], hasOutlastedSession: time.nowMs > 3000 };
  };
  const run = track(work());
  const errors: unknown[] = [];
  await time.run(
    60_000,
    () => run.settled,
    (error) => errors.push(error),
  );
  expect([run.settled, errors]).toEqual([true, []]);
  expect(await run.outcome).toEqual({ states: ['connected'], hasOutlastedSession: true });
});

describe('on a slow link', () => {
  const world = useRealWorld();

  test.each(['up', 'down'])(
    'a large value that takes over a fifth of the timeout to go %s is no silence',
    async (way) => {
      const zk = await world.connect({ sessionTimeout: 3000 });
      const data = Buffer.alloc(300_000);
      const path = await zk.create(world.path(), data, { parents: true });
      const proxy = world.proxyOf(zk);
      proxy.clearLog();
      // Just before a heartbeat, which then has to wait behind it.
      await until(() => proxy.requests.length > 0);
      proxy.limit({ bytesPerSecond: 200_000 });
      await (way === 'up' ? zk.setData(path, data) : zk.getData(path));
      expect(proxy.requests.filter(({ op }) => op === 'connect')).toEqual([]);
    },
  );
});
