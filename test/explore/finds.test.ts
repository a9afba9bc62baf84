/** What `explore` finds, how it says so, and that it blames no correct program. */
import assert from 'node:assert/strict';
import { describe, expect, test } from 'vitest';
import * as library from 'zookeeper-concurrent';
import { explore, type Fault, type World } from 'zookeeper-concurrent/testing';
import { FAULTS } from '../../src/testing/explore/blows.js';
import {
  failureOf,
  lockOrder,
  openAccounts,
  pair,
  readThenWrite,
  slowIncrement,
  total,
  transfer,
} from './programs.js';

const { AtomicLong, BlockingQueue, CompletableFuture, ConcurrentMap, CountDownLatch, CyclicBarrier } =
  library;
const { ExecutorService, LeaderElection, Mutex, Phaser, RateLimiter, ReadWriteLock, ReentrantLock } = library;
const { ScheduledExecutorService, Semaphore, TimeUnit } = library;

describe('with default runs it finds', () => {
  test('a lock-order deadlock, and says who waits for what', async () => {
    const { message, cause } = await failureOf(lockOrder);

    expect(message).toContain(
      'deadlock: client-1 holds /x and waits for /y; client-2 holds /y and waits for /x',
    );
    expect(message).toMatch(
      /Trace:[^]*client-1 {2}holds \/x[^]*Who waits for what:[^]*waits for \/x, held by client-1$/,
    );
    expect(message).not.toMatch(/real timers|evict/);
    expect(cause).toBeInstanceOf(Error);
  });

  test('a deadlock of holds that run no function', async () => {
    const { message } = await failureOf(async (world) => {
      const [a, b] = await pair(world);
      await Promise.all([new Mutex(a, '/x').lock(), new Mutex(b, '/y').lock()]);
      await Promise.all([new Mutex(a, '/y').lock(), new Mutex(b, '/x').lock()]);
    });
    expect(message).toMatch(/deadlock: .*client-2 holds \/y and waits for \/x/);
  });

  test.each([
    ['Mutex', (zk, path, fn) => new Mutex(zk, path).withLock(fn)],
    ['ReentrantLock', (zk, path, fn) => new ReentrantLock(zk, path).withLock(fn)],
  ])('a deadlock within one client, on a %s, and takes no mere queue for one', async (_, under) => {
    const scenario = (isCrossed: boolean) => async (world: World) => {
      const zk = await world.connect();
      const then = (next: () => unknown) => () => world.sleep(100).then(next);
      const never = () => new CountDownLatch(zk, '/never', 1).await();
      await Promise.all([
        under(zk, '/x', then(isCrossed ? () => under(zk, '/y', () => {}) : never)),
        under(
          zk,
          '/y',
          then(() => under(zk, '/x', () => {})),
        ),
      ]);
    };
    const { message } = await failureOf(scenario(true));
    expect(message).toMatch(/deadlock: .*client-1 holds \/x and waits for \/y/);
    expect((await failureOf(scenario(false))).message).not.toContain('deadlock');
  });

  test('a deadlock between permits and a lock', async () => {
    const { message } = await failureOf(async (world) => {
      const [a, b] = await pair(world);
      const permit = (zk, fn) =>
        new Semaphore(zk, '/pool', 1).withPermits(1, () => world.sleep(100).then(fn));
      const lock = (zk, fn) => new Mutex(zk, '/lock').withLock(() => world.sleep(100).then(fn));
      await Promise.all([permit(a, () => lock(a, () => {})), lock(b, () => permit(b, () => {}))]);
    });
    expect(message).toMatch(/deadlock: .*client-1 holds \/pool and waits for \/lock/);
  });

  test('a read and then a write, with no lock', async () => {
    const error = await failureOf(readThenWrite);

    expect(error).toMatchObject({
      name: 'ExplorationError',
      code: 'EXPLORATION_FAILED',
      cause: { actual: 1n },
    });
    expect(error.message).toMatch(/client-2 {2}AtomicLong \/count get\(\) returns[^]*set\(…\) returns/);
  });

  test.each(['expire', 'pause'] as const)('a write after a hold was lost to %s', async (fault) => {
    const { message } = await failureOf(slowIncrement(false), { faults: [fault] });
    expect(message).toMatch(/2 increments made 1[^]*Faults:[^]*has lost \/lock[^]*set\(…, …\) returns/);
  });

  test('two long jobs that overlap after a partition', async () => {
    const scenario = (heedsSignal: boolean) => async (world: World) => {
      let [running, most] = [0, 0];
      const job = async ({ signal }: library.Hold) => {
        most = Math.max(most, ++running);
        await TimeUnit.MINUTES.sleep(1, heedsSignal ? { signal } : {}).finally(() => running--);
      };
      await Promise.allSettled((await pair(world)).map((zk) => new Mutex(zk, '/lock').withLock(job)));
      assert.equal(most, 1);
    };
    const { seed, cause } = await failureOf(scenario(false), { faults: ['partition'] });
    expect(cause).toMatchObject({ actual: 2 });
    await explore(scenario(true), { seed, faults: ['partition'] });
  });

  test('a write that is repeated after its reply was lost', async () => {
    const scenario = async (world: World) => {
      const zk = await world.connect();
      const add = () => zk.create('/order-', '', { mode: 'persistentSequential' });
      await add().catch(() => world.withoutFaults(add));
      assert.equal((await zk.getChildren('/')).filter((name) => name.startsWith('order-')).length, 1);
    };
    expect((await failureOf(scenario, { faults: ['cut'] })).message).toContain('throws OutcomeUnknownError');
  });

  test('work that a crash leaves half done', async () => {
    const scenario = async (world: World) => {
      const accounts = { x: 50, y: 50 };
      const move = async () => {
        accounts.x -= 10;
        await world.sleep(10);
        accounts.y += 10;
      };
      await new Mutex(await world.connect(), '/lock').withLock(move).catch(() => {});
      assert.equal(accounts.x + accounts.y, 100);
    };
    expect((await failureOf(scenario, { faults: ['crash'] })).cause).toMatchObject({ actual: 90 });
    await explore(scenario, { faults: ['pause', 'expire'], runs: 20 });
  });

  test('a wait for a process that has crashed', async () => {
    const scenario = async (world: World) => {
      const [waiter, worker] = (await pair(world)).map((zk) => new CountDownLatch(zk, '/done', 1));
      await Promise.allSettled([waiter.await(), worker.countDown()]);
    };
    const { message } = await failureOf(scenario, { faults: ['crash'] });
    expect(message).toMatch(/client-1 is in CountDownLatch \/done await\(\).*\n {2}client-2 has crashed$/);
  });

  test('a stale read, but only where a server may lag', async () => {
    const scenario = async (world: World) => {
      const [a, b] = await pair(world);
      let seen = '';
      library.watchData(b, '/flag').subscribe((node) => (seen = String(node?.data)));
      for (const value of ['1', '2', '3']) {
        await a.setData('/flag', value, { create: true });
        await world.sleep(100);
        assert.equal(seen, value);
      }
    };
    expect((await failureOf(scenario, { faults: ['lag'] })).message).toMatch(
      /FAULT: the server of client-. (falls behind|passes on no write)|FAULT: no write commits/,
    );
    await explore(scenario, { runs: 20 });
  });

  test('a write that is taken for granted although a quota is full', async () => {
    const scenario = async (world: World) => {
      const zk = await world.connect();
      for (let i = 0; i < 10; i++) await zk.create(`/node-${i}`);
    };
    expect((await failureOf(scenario, { faults: ['refuse'] })).cause).toMatchObject({
      code: 'QUOTA_EXCEEDED',
    });
  });
});

describe('its trace', () => {
  const traceOf = async (seed: number, faults: Fault[]) => {
    const scenario = async (world: World) => {
      const clients = await pair(world);
      await world.withoutFaults(() => clients[0].create('/n'));
      const rewrite = async (zk: library.Client) => {
        for (let i = 0; i < 3; i++) await zk.getData('/n').then(() => zk.setData('/n', ''));
      };
      await Promise.allSettled(clients.map(rewrite));
      await clients[0].getData('/n');
      throw new Error('enough');
    };
    return (await failureOf(scenario, { seed, faults })).message.split('Trace:')[1];
  };

  test('shows no version before the write that made it, even if its reply was lost', async () => {
    const traces = await Promise.all(Array.from({ length: 30 }, (_, seed) => traceOf(seed, ['cut'])));
    for (const trace of traces) {
      const steps = [...trace.matchAll(/(get|set)Data \/n -> version (\d+)/g)];
      let version = Number(steps[0][2]);
      for (const [, verb, shown] of steps.slice(1))
        expect(Number(shown), trace).toBe(verb === 'set' ? ++version : version);
      expect(trace.split('FAULT')[0]).not.toContain('CONNECTION_LOSS');
    }
    expect(traces.join()).toMatch(
      /(client-.) +setData \/n -> version \d\n.*\1 +FAULT: its link is cut\n(.*\n){0,4}.*\1 +gets CONNECTION_LOSS for setData \/n\n/,
    );
  });

  test('shows a request that a server turned away', async () => {
    const traces = await Promise.all(Array.from({ length: 10 }, (_, seed) => traceOf(seed, ['throttle'])));
    expect(traces.join()).toMatch(/gets THROTTLED for [gs]etData \/n\n/);
  });
});

describe('it passes', () => {
  test('transfers under withLocks, with cuts and expiries', async () => {
    const scenario = async (world: World) => {
      const [a, b] = await pair(world);
      await openAccounts(world, a);
      await Promise.allSettled([transfer(a, 'x', 'y'), transfer(b, 'y', 'x')]);
      assert.equal(await total(a), 100);
    };
    await expect(explore(scenario, { runs: runsOr(25), faults: ['cut', 'expire'] })).resolves.toBeUndefined();
  });

  test('the same with every fault', async () => {
    const scenario = async (world: World) => {
      const [a, b] = await pair(world);
      await openAccounts(world, a);
      await Promise.allSettled([transfer(a, 'x', 'y'), transfer(b, 'y', 'x')]);
      assert.equal(await world.withoutFaults(async () => total(await world.connect())), 100);
    };
    await expect(explore(scenario, { runs: runsOr(25), faults: FAULTS })).resolves.toBeUndefined();
  });

  test('a write that needs its hold, with every fault', async () => {
    await expect(explore(slowIncrement(true), { runs: runsOr(25), faults: FAULTS })).resolves.toBeUndefined();
  });

  /** Each gives what one of two clients does. None may hang, whichever calls fail. */
  const USES: Record<string, (zk: library.Client, world: World, i: number) => Promise<unknown>> = {
    ReentrantLock: (zk, world) => {
      const lock = new ReentrantLock(zk, '/p');
      return lock.withLock(async () => await lock.withLock(() => world.sleep(5)));
    },
    ReadWriteLock: (zk, world, i) =>
      new ReadWriteLock(zk, '/p')[i ? 'readLock' : 'writeLock']().withLock(() => world.sleep(5)),
    Semaphore: (zk, world) => new Semaphore(zk, '/p', 3).withPermits(2, () => world.sleep(5)),
    CountDownLatch: async (zk) => {
      const latch = new CountDownLatch(zk, '/p', 2);
      await latch.countDown();
      await latch.await(1, TimeUnit.MINUTES);
    },
    CyclicBarrier: (zk) => new CyclicBarrier(zk, '/p', 2).await(1, TimeUnit.MINUTES),
    Phaser: async (zk) => {
      const phaser = new Phaser(zk, '/p', 2);
      await phaser.awaitAdvanceInterruptibly(await phaser.arrive(), 1, TimeUnit.MINUTES);
    },
    AtomicLong: (zk) => new AtomicLong(zk, '/p').incrementAndGet(),
    BlockingQueue: (zk, _, i) => {
      const queue = new BlockingQueue(zk, '/p');
      return i ? queue.put(1) : queue.poll(1, TimeUnit.MINUTES);
    },
    ConcurrentMap: (zk, world) =>
      new ConcurrentMap(zk, '/p').computeIfAbsent('k', () => world.sleep(5).then(() => 1)),
    CompletableFuture: (zk, _, i) => {
      const future = new CompletableFuture(zk, '/p');
      return i ? future.complete(1) : future.get(1, TimeUnit.MINUTES);
    },
    RateLimiter: (zk) => new RateLimiter(zk, '/p', 1).acquire(),
    LeaderElection: (zk, world) => new LeaderElection(zk, '/p').lead(() => world.sleep(5)),
    ExecutorService: async (zk, world, i) => {
      const jobs = new ExecutorService<number, number>(zk, '/p');
      void jobs.work((n) => world.sleep(5).then(() => 2 * n)).catch(() => {});
      assert.equal(await (await jobs.submit(i, { attempts: 9 })).get(5, TimeUnit.MINUTES), 2 * i);
    },
    ScheduledExecutorService: async (zk, world) => {
      const scheduler = new ScheduledExecutorService(zk, '/p');
      const options = { onError: () => {} };
      await scheduler.scheduleAtFixedRate('tick', () => world.sleep(5), 0, 10, TimeUnit.SECONDS, options);
      await world.sleep(25_000);
    },
  };

  test.each(Object.entries(USES))('%s, with every fault', async (_, use) => {
    const scenario = (mayFail: boolean) => async (world: World) => {
      const outcomes = await Promise.allSettled((await pair(world)).map((zk, i) => use(zk, world, i)));
      for (const outcome of outcomes)
        if (
          outcome.status === 'rejected' &&
          !(mayFail && outcome.reason instanceof library.CoordinationError)
        )
          throw outcome.reason;
    };
    const harmless: Fault[] = ['cut', 'drift'];
    await explore(scenario(false), { runs: runsOr(2), faults: harmless });
    await expect(explore(scenario(true), { runs: runsOr(4), faults: FAULTS })).resolves.toBeUndefined();
  });
});

/** EXPLORE_RUNS makes a longer trial. */
function runsOr(usual: number): number {
  return Number(process.env.EXPLORE_RUNS ?? usual);
}
