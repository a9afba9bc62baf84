/** What each operation costs, counted in the requests that reach a real server. */
import { describe, expect, test } from 'vitest';
import {
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
  Task,
} from 'zookeeper-concurrent';
import { PUBLISH_AFTER_MS } from '../../src/synchronizer/line/tenure.js';
import { stopClock } from '../support/clock.js';
import { lineAt, MODES, roundTrips, track, untilInLine, untilQueued } from '../support/waiting.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const noop = () => undefined;

/** A path whose node exists and stays, so that no count includes making it. */
async function standingPath(zk) {
  return zk.create(world.path(), '', { parents: true });
}

/** The traffic of these clients during `work`, and until all that it set off has been sent. */
async function costOf(clients, work) {
  const proxies = clients.map((zk) => world.proxyOf(zk));
  await world.untilQuiet();
  for (const proxy of proxies) proxy.clearLog();
  await work();
  await world.untilQuiet();
  const requests = proxies.flatMap((proxy) => proxy.operations);
  return {
    requests: requests.length,
    writes: requests.filter(({ write }) => write).length,
    events: proxies.flatMap((proxy) => proxy.events).length,
  };
}

/** Waits until the holder at the head of a line has written its notice. */
async function untilPublished(zk, path) {
  const [head] = (await lineAt(zk, path)).sort((a, b) => Number(a.slice(-10)) - Number(b.slice(-10)));
  await until(async () => (await zk.getData(`${path}/${head}`)).data.includes('heldMs'));
}

/** The writes per operation when `tasks` loops on each client do `rounds` operations each. */
async function writesPerOperation({ clients: count, tasks, rounds }, make, operate) {
  const clients = await world.clients(count);
  const path = await standingPath(clients[0]);
  const primitives = clients.map((zk) => make(zk, path));
  for (const primitive of primitives) await (primitive.getQueueLength ?? primitive.getCount).call(primitive);
  const loop = async (primitive, task) => {
    for (let round = 0; round < rounds; round++) await operate(primitive, task * rounds + round);
  };
  const all = () => Promise.all(primitives.flatMap((each) => times(tasks, (task) => loop(each, task))));
  return (await costOf(clients, all)).writes / (count * tasks * rounds);
}

type LockArgs = ConstructorParameters<typeof ReentrantLock>;

const LOCKS = [
  { kind: 'lock', make: (...args: LockArgs) => new ReentrantLock(...args) },
  { kind: 'read lock', make: (...args: LockArgs) => new ReentrantReadWriteLock(...args).readLock() },
  { kind: 'write lock', make: (...args: LockArgs) => new ReentrantReadWriteLock(...args).writeLock() },
].flatMap((each) => MODES.map((mode) => ({ ...each, ...mode })));

describe.each(LOCKS)('a free $kind that is $mode', ({ make, fair }) => {
  async function setUp() {
    // A hold that lasted would cost more.
    stopClock();
    const zk = await world.connect();
    return { zk, lock: make(zk, await standingPath(zk), { fair }), proxy: world.proxyOf(zk) };
  }

  test('is taken in one round trip, and released in another', async () => {
    const { lock, proxy } = await setUp();
    for (const [call, expected] of [
      [() => lock.lock(), ['create', 'getChildren']],
      [() => lock.unlock(), ['delete']],
    ] as const) {
      proxy.clearLog();
      const firstReply = proxy.holdReply(({ upkeep }) => !upkeep);
      const done = call();
      await expect.poll(() => proxy.operations.map(({ op }) => op)).toEqual(expected);
      firstReply.release();
      await done;
      expect(proxy.operations).toHaveLength(expected.length);
    }
  });

  test('costs 3 requests and 2 writes a cycle, the first time and in a loop', async () => {
    const { zk, lock } = await setUp();
    expect(await costOf([zk], () => lock.withLock(noop))).toEqual({ requests: 3, writes: 2, events: 0 });
    const loop = async () => {
      for (let i = 0; i < 10; i++) await lock.withLock(noop);
    };
    expect(await costOf([zk], loop)).toEqual({ requests: 30, writes: 20, events: 0 });
  });

  test('costs nothing to re-enter', async () => {
    const { zk, lock } = await setUp();
    await Task.run(async () => {
      await using _hold = await lock.lock();
      const { requests } = await costOf([zk], async () => {
        await lock.withLock(() => lock.withLock(noop));
        await lock.tryLock();
        await lock.unlock();
      });
      expect(requests).toBe(0);
    });
  });
});

test('a hold that lasts costs one write and one watch more, however long it lasts', async () => {
  const [zk, observer] = [await world.connect({ sessionTimeout: 1200 }), await world.connect()];
  const path = await standingPath(observer);
  const proxy = world.proxyOf(zk);
  const heartbeats = () => proxy.requests.filter(({ heartbeat }) => heartbeat).length;
  await new ReentrantLock(zk, path).withLock(async () => {
    await untilPublished(observer, path);
    const before = heartbeats();
    await until(() => heartbeats() >= before + 4);
  });
  await expect
    .poll(() => proxy.operations.map(({ op }) => op))
    .toEqual(['create', 'getChildren', 'exists', 'setData', 'delete', 'removeWatches']);
});

test('a read try pays one write to pass a writer, and none extra to be refused by one', async () => {
  using _clock = stopClock();
  const clients = await world.clients(2);
  const path = await standingPath(clients[0]);
  const [it, other] = clients.map((zk) => new ReentrantReadWriteLock(zk, path));
  const tried = () => costOf([clients[0]], () => it.readLock().tryLock());
  const first = await other.readLock().lock();
  const writer = other.writeLock().lock();
  await untilInLine(clients[0], path, 2);
  expect(await tried()).toMatchObject({ requests: 3, writes: 2 });
  await Promise.all([first.release(), it.readLock().unlock()]);
  await using _written = await writer;
  expect(await tried()).toMatchObject({ requests: 3, writes: 2 });
});

test('making a primitive costs nothing', async () => {
  const zk = await world.connect();
  const makeAll = () => [
    ...[ReentrantLock, ReentrantReadWriteLock].map((Kind) => new Kind(zk, world.path())),
    ...[Semaphore, CountDownLatch, CyclicBarrier].map((Kind) => new Kind(zk, world.path(), 2)),
  ];
  expect((await costOf([zk], makeAll)).requests).toBe(0);
});

test("every question asks a quorum before it reads, so that neither a follower's lag nor a deposed leader shows", async () => {
  const zk = await world.connect();
  const proxy = world.proxyOf(zk);
  for (const [subject, ...questions] of [
    [
      new ReentrantLock(zk, world.path()),
      'isLocked',
      'hasQueuedThreads',
      'getQueueLength',
      'getOwner',
      'getQueuedThreads',
    ],
    [new ReentrantReadWriteLock(zk, world.path()), 'isWriteLocked', 'getReadLockCount'],
    [new Semaphore(zk, world.path(), 1), 'availablePermits', 'getQueueLength', 'getQueuedThreads'],
    [new CountDownLatch(zk, world.path(), 1), 'getCount'],
    [new CyclicBarrier(zk, world.path(), 1), 'isBroken', 'getNumberWaiting'],
  ] as const) {
    await subject[questions[0]]();
    for (const question of questions) {
      proxy.clearLog();
      await subject[question]();
      expect(proxy.requests[0], question).toMatchObject({ op: 'multi', steps: [] });
    }
  }
});

test('nothing polls: waiters of every kind send only heartbeats', async () => {
  const [holder, zk] = [await world.connect(), await world.connect({ sessionTimeout: 2400 })];
  const paths = times(5, () => world.path());
  await new ReentrantLock(holder, paths[0]).lock();
  await new ReentrantReadWriteLock(holder, paths[1]).writeLock().lock();
  await new Semaphore(holder, paths[2], 1).acquire();
  const waiters = [
    new ReentrantLock(zk, paths[0]).lock(),
    new ReentrantReadWriteLock(zk, paths[1]).readLock().lock(),
    new Semaphore(zk, paths[2], 1).acquire(),
    new CountDownLatch(zk, paths[3], 1).await(),
    new CyclicBarrier(zk, paths[4], 2).await(),
  ].map(track);
  const proxy = world.proxyOf(zk);
  const heartbeats = (count) => {
    proxy.clearLog();
    return until(
      () => proxy.requests.filter(({ op, heartbeat }) => heartbeat && op === 'multi').length >= count,
    );
  };
  for (const path of paths.slice(0, 3)) await untilPublished(holder, path);
  await until(() => heartbeats(1).then(() => proxy.operations.length === 0));
  await heartbeats(2);
  expect(proxy.operations).toEqual([]);
  expect(waiters.filter(({ settled }) => settled)).toEqual([]);
  await Promise.all([zk.close(), holder.close()]);
});

describe('a hand-over', () => {
  /** The cost of one release with this many in line, each with a node and a watch of its own. */
  async function handOver(take, queued) {
    using clock = stopClock();
    const [holder, ...clients] = await world.clients(5);
    const path = await standingPath(holder);
    const hold = await take(holder, path);
    const waiters: ReturnType<typeof track>[] = [];
    while (waiters.length < queued) {
      const isFirst = waiters.length === 0;
      waiters.push(...clients.slice(0, queued - waiters.length).map((zk) => track(take(zk, path))));
      await Promise.all(clients.map((zk) => (isFirst ? roundTrips(zk) : zk.exists('/'))));
    }
    await untilInLine(holder, path, queued + 1);
    // The hold becomes a long one, and then those who look out for dead waiters get over the news of that.
    for (const ms of [PUBLISH_AFTER_MS, 5000]) {
      await world.untilQuiet();
      clock.advance(ms + 1);
    }
    await untilPublished(holder, path);
    const cost = await costOf([holder, ...clients], async () => {
      await hold.release();
      await Promise.race(waiters.map(({ outcome }) => outcome));
    });
    expect(waiters.filter(({ settled }) => settled)).toHaveLength(1);
    const ofLongHold = world.proxyOf(holder).operations.filter((request) => request.path.includes('~evict'));
    expect(ofLongHold).toMatchObject([{ op: 'removeWatches' }]);
    await Promise.all([holder, ...clients].map((zk) => zk.close()));
    return { ...cost, requests: cost.requests - ofLongHold.length };
  }

  test('of a lock wakes one waiter, and costs the same with 100 and 1,000 queued', async () => {
    const take = (zk, path) => new ReentrantLock(zk, path, { fair: true }).lock();
    for (const queued of [100, 1000]) {
      // The delete and the waiter's look. Then its client's next waiter sets the watch that it has done without so far.
      expect(await handOver(take, queued)).toEqual({ requests: 3, writes: 1, events: 1 });
    }
  });

  test.each([
    ['the write lock', (zk, path) => new ReentrantReadWriteLock(zk, path, { fair: true }).writeLock().lock()],
    ['a permit', (zk, path) => new Semaphore(zk, path, 1, { fair: true }).acquire()],
  ])('of %s costs the same with 10 and 100 queued', async (_, take) => {
    expect(await handOver(take, 100)).toEqual(await handOver(take, 10));
  });
});

describe('under load', () => {
  const lock = (zk, path) => new ReentrantLock(zk, path);
  const cycle = (each) => each.withLock(noop);
  const latch = (zk, path) => new CountDownLatch(zk, path, 1e6);
  const countDown = (each) => each.countDown();

  test('a lock that 8 clients contend for costs 2 writes a cycle', async () => {
    using _clock = stopClock();
    expect(await writesPerOperation({ clients: 8, tasks: 1, rounds: 15 }, lock, cycle)).toBe(2);
  });

  test('a lock with 64 tasks on each of 4 clients costs at most 0.2 writes a cycle', async () => {
    expect(await writesPerOperation({ clients: 4, tasks: 64, rounds: 8 }, lock, cycle)).toBeLessThanOrEqual(
      0.2,
    );
  });

  test('4 permits for 4 tasks on each of 8 clients cost at most 0.5 writes a cycle', async () => {
    const writes = await writesPerOperation(
      { clients: 8, tasks: 4, rounds: 64 },
      (zk, path) => new Semaphore(zk, path, 4),
      (each) => each.withPermits(1, noop),
    );
    expect(writes).toBeLessThanOrEqual(0.5);
  });

  test('90% reads by 16 tasks on each of 4 clients cost at most 0.5 writes a cycle', async () => {
    const writes = await writesPerOperation(
      { clients: 4, tasks: 16, rounds: 33 },
      (zk, path) => new ReentrantReadWriteLock(zk, path),
      (each, i) => cycle(i % 10 === 0 ? each.writeLock() : each.readLock()),
    );
    expect(writes).toBeLessThanOrEqual(0.5);
  });

  test('a barrier of 16 costs at most 2 writes a party, plus 2', async () => {
    const clients = await world.clients(16);
    const path = world.path();
    const barriers = clients.map((zk) => new CyclicBarrier(zk, path, 16));
    for (const barrier of barriers) await barrier.isBroken();
    const parties = () =>
      barriers.map(async (barrier) => {
        for (let i = 0; i < 5; i++) await barrier.await();
      });
    const { writes } = await costOf(clients, () => Promise.all(parties()));
    expect(writes / 5).toBeLessThanOrEqual(2 * 16 + 2);
  });

  test('1,000 count-downs at once from 8 clients cost at most 0.05 writes each', async () => {
    const writes = await writesPerOperation({ clients: 8, tasks: 125, rounds: 1 }, latch, countDown);
    expect(writes).toBeLessThanOrEqual(0.05);
  });

  test('count-downs one at a time from 8 clients cost at most 2 writes each', async () => {
    const writes = await writesPerOperation({ clients: 8, tasks: 1, rounds: 50 }, latch, countDown);
    expect(writes).toBeLessThanOrEqual(2);
  });

  test.each([
    ['lock', lock],
    ['write lock', (zk, path) => new ReentrantReadWriteLock(zk, path).writeLock()],
    ['semaphore', (zk, path) => new Semaphore(zk, path, 1)],
  ])('a client that hammers a %s makes a lone waiter wait for 64 grants at most', async (_, make) => {
    const path = world.path();
    const [busy, lone] = (await world.clients(2)).map((zk) => make(zk, path));
    const take = (each) => (each instanceof Semaphore ? each.acquire() : each.lock());
    const first = await take(busy);
    let grants = 1;
    let grantsBefore;
    const waiter = take(lone).then((hold) => {
      grantsBefore = grants;
      return hold.release();
    });
    await untilQueued(lone, 1);
    const hammers = times(64, async () => {
      while (grantsBefore === undefined && grants < 10_000) {
        await using _hold = await take(busy);
        grants++;
      }
    });
    await first.release();
    await Promise.all([waiter, ...hammers]);
    expect(grantsBefore).toBeLessThanOrEqual(64);
  });
});
