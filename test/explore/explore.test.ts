/** The contract of `explore` itself: runs, seeds, time, and what it does about code that it cannot simulate. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { stat } from 'node:fs/promises';
import { setImmediate as turn, setTimeout as delay } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CountDownLatch, Mutex, TimeUnit, type Client } from 'zookeeper-concurrent';
import { explore, type Fault, type World } from 'zookeeper-concurrent/testing';
import { FAULTS } from '../../src/testing/explore/blows.js';
import { failureOf, lockOrder, pair, slowIncrement } from './programs.js';

const ONCE = { runs: 1 };
const REAL = /real timers or I\/O\. Only the library's calls and world\.sleep are simulated/;

describe('runs', () => {
  test('there are 100, each on a new ensemble, whose clients are closed afterwards', async () => {
    const clients: Client[] = [];
    await explore(async (world) => {
      clients.push(await world.connect());
      await clients.at(-1)!.create('/only-once');
    });
    expect(clients.map(({ state }) => state)).toEqual(Array(100).fill('closed'));
  });

  test('they differ in their order of delivery', async () => {
    const winners = new Set<string>();
    const scenario = async (world: World) => {
      winners.add(
        await Promise.any((await pair(world)).map((zk) => zk.create('/prize').then(() => zk.name))),
      );
    };
    await explore(scenario, { runs: 20 });
    expect(winners).toEqual(new Set(['client-1', 'client-2']));
  });

  test('the first that throws is the last, and what it threw is the cause', async () => {
    let runs = 0;
    const error = await failureOf(() => (++runs === 3 ? Promise.reject('no error') : undefined));
    expect([runs, error.seed, error.cause]).toEqual([3, 3, 'no error']);
  });

  test('a seed replays one run exactly, however the faults are listed and whatever else is exploring', async () => {
    const { seed, message } = await failureOf(slowIncrement(false), { faults: ['expire', 'cut', 'lag'] });
    let runs = 0;
    const counted = (world: World) => (runs++, slowIncrement(false)(world));
    const replay = () => failureOf(counted, { seed, runs: 500, faults: ['lag', 'cut', 'expire'] });

    const [first, second] = await Promise.all([replay(), replay(), failureOf(lockOrder)]);
    expect([first.message, second.message, runs]).toEqual([message, message, 2]);
    expect(message).toContain(`Replay it with { seed: ${seed}, faults: ['cut', 'expire', 'lag'] }.`);
  });

  test('nothing of the real process is stored, so a seed replays in another', async () => {
    const { cause } = await failureOf(async (world) => {
      const [a, b] = await pair(world);
      await new Mutex(a, '/lock').lock();
      await new Mutex(b, '/lock').lock({ timeout: 100 });
    });
    expect(cause).toMatchObject({ holders: [{ name: 'client-1', host: 'simulated', pid: 1 }] });
  });

  test('faults stop after four, and each kind is in the trace', async () => {
    const scenario = async (world: World) => {
      const lock = new Mutex(await world.connect(), '/lock');
      for (let i = 0; i < 15; i++) await lock.withLock(() => world.sleep(1)).catch(() => {});
      throw new Error('enough');
    };
    const countOf = async (seed: number, fault: Fault) =>
      (await failureOf(scenario, { seed, faults: [fault] })).message.match(/^ {2}at [\d.]+ ms, /gm)?.length ??
      0;

    const cuts = await Promise.all(Array.from({ length: 20 }, (_, seed) => countOf(seed, 'cut')));
    expect(Math.max(...cuts)).toBe(4);
    for (const fault of FAULTS) expect(await countOf(cuts.indexOf(4), fault)).toBeGreaterThan(0);
  });

  test('none strikes inside withoutFaults, and those before it have passed', async () => {
    const scenario = async (world: World) => {
      const zk = await world.connect();
      for (let i = 0; i < 10; i++) await zk.exists('/').catch(() => {});
      await world.withoutFaults(async () => {
        for (let i = 0; i < 10; i++) await zk.create(`/node-${i}`);
      });
    };
    const faults = FAULTS.filter((fault) => fault !== 'crash');
    await expect(explore(scenario, { runs: 30, faults })).resolves.toBeUndefined();
  });

  test('a run that a crash keeps from its checks fails, although other runs get past theirs', async () => {
    const scenario = async (world: World) => {
      const [a, b] = (await pair(world)).map((zk) => new Mutex(zk, `/${zk.name}`));
      await Promise.all([
        a.withLock(() => world.sleep(10)),
        b.withLock(() => world.sleep(10)).catch(() => {}),
      ]);
    };
    const { seed, cause, message } = await failureOf(scenario, { faults: ['crash'] });
    expect(cause).toMatchObject({ name: 'ClosedError' });
    expect(message).toMatch(/That client had crashed\. .*allSettled.*withoutFaults, through a new client/);
    expect((await failureOf(scenario, { seed, faults: ['crash'] })).message).toBe(message);
  });

  test('setting up that a fault spoils is pointed to withoutFaults, and no other error is', async () => {
    const setUp = async (world: World) => {
      const zk = await world.connect();
      for (let i = 0; i < 10; i++) await zk.create(`/node-${i}`);
    };
    const { seed, message } = await failureOf(setUp, { faults: ['cut'] });
    expect(message).toMatch(/threw OutcomeUnknownError.*\n\nA fault can make a call fail\. .*withoutFaults/);

    const own = (world: World) => setUp(world).catch(() => Promise.reject(new Error('mine')));
    const twice = (world: World) => setUp(world).then(() => setUp(world));
    for (const other of [await failureOf(own, { seed, faults: ['cut'] }), await failureOf(twice)])
      expect(other.message).not.toContain('withoutFaults');
  });

  test("the scenario sees its caller's async context", async () => {
    const storage = new AsyncLocalStorage<string>();
    let seen: string | undefined;
    await storage.run('mine', () =>
      explore((world) => world.sleep(1).then(() => (seen = storage.getStore())), ONCE),
    );
    expect(seen).toBe('mine');
  });

  test('a line of the scenario is in the trace, as text', async () => {
    const { message } = await failureOf((world) => (world.log('one\ntwo'), Promise.reject(new Error())));
    expect(message).toMatch(/scenario {2}one\\ntwo$/);
  });
});

describe('time', () => {
  test('sleeps and timeouts are virtual, and no long one is taken for a hang', async () => {
    const times: number[] = [];
    await explore(async (world) => {
      await world.sleep(1000);
      await TimeUnit.MINUTES.sleep(1);
      times.push(world.now());
      await new CountDownLatch(await world.connect(), '/never', 1).await(58, TimeUnit.MINUTES);
      times.push(Math.round(world.now() / 60_000));
    }, ONCE);
    expect(times).toEqual([61_000, 59]);
  });

  test('an hour is a hang', async () => {
    const { message } = await failureOf((world) => world.sleep(3_600_001));
    expect(message).toMatch(/hangs: .* an hour of virtual time\n[^]*the scenario sleeps until 3600001.0 ms$/);
  });

  test('an idle hang is not simulated to the end of its hour', async () => {
    let clock = () => 0;
    const { message } = await failureOf(async (world) => {
      clock = world.now;
      await new CountDownLatch(await world.connect({ sessionTimeout: 500 }), '/never', 1).await();
    });
    expect(message).toMatch(/hangs[^]*client-1 is in CountDownLatch \/never await\(\)/);
    expect(message).not.toMatch(REAL);
    expect(clock()).toBeLessThan(120_000);
  });

  test('real timers, the clock and Math.random are left alone', async () => {
    const globals = () => [
      setTimeout,
      setImmediate,
      Date,
      Date.now,
      Math.random,
      process.listeners('unhandledRejection'),
    ];
    const before = globals();
    let inside: unknown[] = [];
    let isExploring = true;
    const beside = TimeUnit.MILLISECONDS.sleep(1).then(() => (isExploring = false));
    await explore(async (world) => {
      inside = globals();
      await world.sleep(1);
    });
    await beside;
    expect([inside.slice(0, -1), globals(), isExploring]).toEqual([before.slice(0, -1), before, false]);
  });

  test.each<[string, (world: World) => unknown, RegExp]>([
    [
      'reads the clock',
      (world) => {
        while (world.now() < 1);
      },
      /busy loop/,
    ],
    [
      'sleeps for ever',
      async (world) => {
        for (;;) await world.sleep(0);
      },
      /within 200000 messages and sleeps/,
    ],
    [
      'retries on a closed client',
      async (world) => {
        const zk = await world.connect();
        await zk.close();
        for (;;) await zk.exists('/').catch(() => {});
      },
      /busy loop: client-1 was called 1000 times with no time passing after it was closed/,
    ],
  ])('a loop that %s is ended', async (_, scenario, message) => {
    expect((await failureOf(scenario)).message).toMatch(message);
  });
});

describe('what is not simulated', () => {
  test.each<[string, () => Promise<unknown>]>([
    ['a timer', () => delay(1)],
    ['an immediate', () => turn()],
    ['a file', () => stat('.')],
  ])('a run that awaits %s fails, and is shown where', async (_, wait) => {
    const { message, seed } = await failureOf(async (world) => {
      await Promise.all((await pair(world)).map((zk) => new Mutex(zk, '/lock').withLock(wait)));
    });
    expect([seed, message]).toEqual([1, expect.stringMatching(REAL)]);
    expect(message).toMatch(/It started .*explore\.test\.ts:\d+/);
  });

  test('so does one whose timer is far off', async () => {
    const over = new AbortController();
    onTestFinished(() => over.abort());
    const { message } = await failureOf(() => delay(600_000, undefined, over));
    expect(message).toMatch(/seems to await real timers[^]*It started a timer/);
  });

  test('a timeout that passes while a holder awaits a real timer is explained', async () => {
    const over = new AbortController();
    onTestFinished(() => over.abort());
    const { message } = await failureOf(async (world) => {
      const hold = (zk: Client) =>
        new Mutex(zk, '/lock').withLock(() => delay(600_000, undefined, over), { timeout: 1000 });
      await Promise.all((await pair(world)).map(hold));
    });
    expect(message).toMatch(/threw TimeoutError[^]*It may also await real timers/);
  });

  test('a promise from elsewhere is suspected of it', async () => {
    const { message } = await failureOf(async (world) => {
      await new Mutex(await world.connect(), '/lock').withLock(() => new Promise(() => {}));
    });
    expect(message).toMatch(/hangs: .* a promise that nothing settles, or else real timers or I\/O/);
  });

  test('a timer that is not awaited neither fails a run nor hides a deadlock', async () => {
    const timers: NodeJS.Timeout[] = [];
    onTestFinished(() => timers.forEach(clearTimeout));
    const start = () =>
      timers.push(
        setTimeout(() => {}, 0),
        setTimeout(() => {}, 600_000),
      );

    await explore((world) => (start(), slowIncrement(true)(world)), { runs: 3 });
    const { message } = await failureOf((world) => (start(), lockOrder(world)));
    expect(message).toContain('deadlock');
    expect(message).not.toMatch(REAL);
  });

  test('logging is not taken for I/O that is awaited', async () => {
    const { message } = await failureOf(async (world) => {
      console.log('a line from a scenario');
      await new CountDownLatch(await world.connect(), '/never', 1).await();
    });
    expect(message).toMatch(/^The run with seed 1 hangs: /);
    expect(message).not.toMatch(REAL);
  });

  test("another exploration's timer is not blamed on this one", async () => {
    const stuck = async (world: World) => new CountDownLatch(await world.connect(), '/never', 1).await();
    const [hang, real] = await Promise.all([failureOf(stuck), failureOf(() => delay(1))]);
    expect([REAL.test(hang.message), REAL.test(real.message)]).toEqual([false, true]);
  });
});

describe('what a run leaves behind', () => {
  test('an unhandled rejection fails it', async () => {
    const stray = new Error('stray');
    expect((await failureOf(() => void Promise.reject(stray))).cause).toBe(stray);
  });

  test('waits, loops and clients that are still connecting are dropped', async () => {
    let late: Promise<Client> | undefined;
    const scenario = async (world: World) => {
      const lock = new Mutex(await world.connect(), '/lock');
      await lock.lock();
      void lock.lock();
      void (async () => {
        for (;;) await lock.withLock(() => {}).catch(() => {});
      })();
      void world.sleep(10).then(() => expect.unreachable());
      late = world.connect();
    };
    await explore(scenario, ONCE);
    expect((await late)!.state).toBe('closed');
  });

  test('its world is of no use afterwards', async () => {
    let kept: World | undefined;
    await explore((world) => (kept = world), ONCE);
    await expect(kept!.sleep(1)).rejects.toThrow('the run that this world belongs to has ended');
  });
});

describe('bad input', () => {
  test.each<[unknown, ErrorConstructor, string]>([
    [{ run: 5 }, TypeError, "there is no option 'run'"],
    [{ runs: 0 }, RangeError, 'runs must be an integer from 1'],
    [{ runs: '5' }, TypeError, 'runs must be an integer'],
    [{ seed: 1.5 }, RangeError, 'seed must be an integer from 0'],
    [{ faults: 'cut' }, TypeError, 'faults must be an array'],
    [{ faults: ['cut', 'fire'] }, TypeError, "election, but got 'fire'"],
  ])('%j is refused before any run', async (options, kind, message) => {
    const error = await explore(() => expect.unreachable(), options as never).catch((thrown) => thrown);
    expect([error.constructor, error.message]).toEqual([kind, expect.stringContaining(message)]);
  });

  test('so is a scenario that is no function', async () => {
    await expect(explore({} as never)).rejects.toThrow('scenario must be a function');
  });

  test.each<[(world: World) => unknown, string]>([
    [(world) => world.sleep(-1), 'ms must be 0 or more'],
    [(world) => world.sleep('1' as never), 'ms must be a number'],
    [(world) => world.connect({ nmae: 'a' } as never), "there is no option 'nmae'"],
    [(world) => world.withoutFaults(1 as never), 'fn must be a function'],
    [(world) => world.log(1 as never), 'text must be a string'],
  ])('a bad argument to the world fails its run: %#', async (scenario, message) => {
    expect((await failureOf(scenario)).message).toContain(message);
  });
});
