import { hostname } from 'node:os';
import { firstValueFrom, map, type Observable } from 'rxjs';
import { expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  Group,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Topic,
  type Client,
  type LockState,
} from 'zookeeper-concurrent';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import {
  duringCut,
  duringExpiry,
  ownerAndStranger,
  record,
  untilWatches,
  untilWatching,
  upTo,
} from '../support/recording.js';

type Stream = (zk: Client, path: string) => Observable<unknown>;

const NOBODY = { holders: [], waiters: [] };
/** Each stream of state, and what it starts with on a new path. */
const STATES: [string, Stream, unknown][] = [
  ['ReentrantLock.state$', (zk, path) => new ReentrantLock(zk, path).state$, NOBODY],
  ['ReadWriteLock.state$', (zk, path) => new ReadWriteLock(zk, path).state$, NOBODY],
  [
    'Semaphore.state$',
    (zk, path) => new Semaphore(zk, path, 2).state$,
    { ...NOBODY, permits: 2, available: 2 },
  ],
  [
    'ownerless Semaphore.state$',
    (zk, path) => new Semaphore(zk, path, 2, { leased: false }).state$,
    { ...NOBODY, permits: 2, available: 2 },
  ],
  ['CountDownLatch.count$', (zk, path) => new CountDownLatch(zk, path, 3).count$, 3],
  [
    'CyclicBarrier.state$',
    (zk, path) => new CyclicBarrier(zk, path, 2).state$,
    { parties: 2, waiting: 0, broken: false, generation: 0 },
  ],
  ['AtomicLong.value$', (zk, path) => new AtomicLong(zk, path, 7n).value$, 7n],
  ['AtomicReference.value$', (zk, path) => new AtomicReference(zk, path, 'a').value$, 'a'],
  ['LeaderElection.leader$', (zk, path) => new LeaderElection(zk, path).leader$, null],
  ['Group.members$', (zk, path) => new Group(zk, path).members$, []],
];
const ALL: [string, Stream][] = [
  ...STATES.map(([name, stream]): [string, Stream] => [name, stream]),
  ['CyclicBarrier.trips$', (zk, path) => new CyclicBarrier(zk, path, 2).trips$],
  ['Topic.messages$', (zk, path) => new Topic(zk, path).messages$],
];

const names = (state$: Observable<LockState>) =>
  state$.pipe(map(({ holders, waiters }) => [holders, waiters].map((each) => each.map(({ name }) => name))));

onBothEnsembles((world) => {
  test.each(STATES)(
    '%s gives the current state to early and late subscribers',
    async (_, stream, initial) => {
      const zk = await world.connect();
      const path = world.path();
      using early = record(stream(zk, path));
      await expect.poll(() => early.values).toEqual([initial]);
      await world.untilQuiet();
      const { watches } = await world.leftovers();
      using late = record(stream(zk, path));
      await expect.poll(() => late.values).toEqual([initial]);
      await world.untilQuiet();
      expect(await world.leftovers()).toMatchObject({ watches });
    },
  );

  test.each(ALL)('%s is lazy, and completes when the client closes', async (_, stream) => {
    const zk = await world.connect();
    const path = world.path();
    const lazy = stream(zk, path);
    expect([await zk.exists(path), (await world.leftovers()).watches]).toEqual([null, 0]);
    const before = record(lazy);
    await untilWatching(world);
    await zk.close();
    const after = record(stream(zk, path));
    await expect.poll(() => [before.completed, after.completed]).toEqual([true, true]);
  });

  test.each(ALL)('%s fails when the read is denied', async (_, stream) => {
    const [owner, stranger] = await ownerAndStranger(world);
    const path = await owner.create(world.path(), '', { parents: true });
    await expect(firstValueFrom(stream(stranger, path))).rejects.toMatchObject({ code: 'NO_AUTH' });
  });

  test('no stream lends its subscriber the owner who subscribed', async () => {
    const zk = await world.connect();
    const lock = new ReentrantLock(zk, world.path());
    const counts = await lock.withLock(() =>
      Promise.all(
        STATES.map(([, stream]) =>
          firstValueFrom(stream(zk, world.path()).pipe(map(() => lock.getHoldCount()))),
        ),
      ),
    );
    expect(counts).toEqual(STATES.map(() => 0));
  });

  test("a lock's state$ says who holds and who waits, and since when", async () => {
    const [observer, ...clients] = await world.clients(4);
    const path = world.path();
    const { state$ } = new ReentrantLock(observer!, path);
    const [a, b, c] = clients.map((zk) => new ReentrantLock(zk, path));
    using seen = record(names(state$));
    const first = await a!.lock();
    const second = b!.lock();
    await expect.poll(seen.latest).toEqual([['c1'], ['c2']]);
    const third = c!.lock();
    await expect.poll(seen.latest).toEqual([['c1'], ['c2', 'c3']]);
    const { holders, waiters } = await firstValueFrom(state$);
    const stats = await Promise.all(
      (await observer!.getChildren(path)).map((n) => observer!.exists(`${path}/${n}`)),
    );
    const created = stats.map((stat) => stat!.ctime).sort((x, y) => x - y);
    expect([...holders, ...waiters]).toEqual(
      created.map((ms, i) => ({
        name: `c${i + 1}`,
        since: new Date(ms),
        mode: 'exclusive',
        host: hostname(),
        pid: process.pid,
      })),
    );

    await first.release();
    await expect.poll(seen.latest).toEqual([['c2'], ['c3']]);
    for (const next of [second, third]) await (await next).release();
    await expect.poll(seen.latest).toEqual([[], []]);

    await until(async () => !(await observer!.exists(path)));
    await using _again = await a!.lock();
    await expect.poll(seen.latest).toEqual([['c1'], []]);
  });

  test("Curator's and kazoo's contenders appear, and stray children do not", async () => {
    const [zk, foreign] = await Promise.all([world.connect(), world.connect()]);
    const path = await foreign.create(world.path(), '', { parents: true });
    using seen = record(names(new ReentrantLock(zk, path).state$));
    const mode = 'ephemeralSequential';
    await foreign.create(`${path}/notes`, 'not a contender');
    await foreign.create(`${path}/_c_${crypto.randomUUID()}-lock-`, 'java-host', { mode });
    await foreign.create(`${path}/${'a'.repeat(32)}__lock__`, 'python-worker', { mode });
    const nameless = await foreign.create(`${path}/${'b'.repeat(32)}__lock__`, '', { mode });
    await expect
      .poll(seen.latest)
      .toEqual([['java-host'], ['python-worker', nameless.slice(path.length + 1)]]);
    await foreign.close();
    await expect.poll(seen.latest).toEqual([[], []]);
  });

  test("a read-write lock's state$ shows readers together, Curator's too, and the writer behind them", async () => {
    const [reader, writer, foreign] = await world.clients(3);
    const path = world.path();
    const lock = new ReadWriteLock(reader!, path);
    using seen = record(lock.state$);
    const read = await lock.readLock().lock();
    await foreign!.create(`${path}/_c_${crypto.randomUUID()}-__READ__`, 'java', {
      mode: 'ephemeralSequential',
    });
    const written = new ReadWriteLock(writer!, path).writeLock().withLock(() => undefined);
    await expect.poll(seen.latest).toMatchObject({
      holders: ['c0', 'java'].map((name) => ({ name, mode: 'shared' })),
      waiters: [{ name: 'c1', mode: 'exclusive' }],
    });
    await Promise.all([read.release(), foreign!.close(), written]);
  });

  test("a semaphore's state$ shows weights, and follows a resize", async () => {
    const path = world.path();
    const [a, b] = (await world.clients(2)).map((zk) => new Semaphore(zk, path, 3));
    using seen = record(a!.state$);
    await using _two = await a!.acquire(2);
    const waiting = b!.acquire(2);
    await expect.poll(seen.latest).toMatchObject({
      permits: 3,
      holders: [{ name: 'c0', mode: 'permits', permits: 2 }],
      waiters: [{ name: 'c1', permits: 2 }],
    });
    await a!.setPermits(5);
    await using _twoMore = await waiting;
    await expect
      .poll(seen.latest)
      .toMatchObject({ permits: 5, available: 1, holders: [{ name: 'c0' }, { name: 'c1' }], waiters: [] });
  });

  test("an ownerless semaphore's state$ shows waiters and the count", async () => {
    const path = world.path();
    const [a, b] = (await world.clients(2)).map((zk) => new Semaphore(zk, path, 0, { leased: false }));
    using seen = record(a!.state$);
    const waiting = b!.acquire(2);
    await expect.poll(seen.latest).toMatchObject({ available: 0, waiters: [{ name: 'c1', permits: 2 }] });
    await a!.release(3);
    await waiting;
    await expect.poll(seen.latest).toMatchObject({ available: 1, ...NOBODY });
  });

  test('count$ only falls, through a cut and an expiry, and fails when the latch is destroyed', async () => {
    const [zk, worker] = await Promise.all([world.connect(SHORT_SESSION), world.connect()]);
    const path = world.path();
    const latch = new CountDownLatch(worker, path, 2);
    using seen = record(new CountDownLatch(zk, path, 2).count$);
    await seen.started();
    await duringCut(world, zk, () => latch.countDown());
    await expect.poll(seen.latest).toBe(1);
    await duringExpiry(world, zk, () => latch.countDown());
    await expect.poll(() => seen.values).toEqual([2, 1, 0]);
    await latch.destroy();
    await expect.poll(() => seen.error).toBeInstanceOf(DestroyedError);
  });

  test('trips$ gives a non-party every later generation, also those that tripped during a cut', async () => {
    const [zk, party] = await Promise.all([world.connect(), world.connect()]);
    const path = world.path();
    const barrier = new CyclicBarrier(party, path, 1);
    await barrier.await();
    await untilWatches(world, 0);
    using trips = record(new CyclicBarrier(zk, path, 1).trips$);
    await untilWatches(world, 1);
    await duringCut(world, zk, async () => {
      for (const _ of upTo(3)) await barrier.await();
    });
    await barrier.await();
    await expect.poll(() => trips.values).toEqual([2, 3, 4, 5]);
  });

  test("a barrier's state$ shows arrivals, a party's death, the reset and the trip", async () => {
    const clients = await world.clients(3);
    const path = world.path();
    const [a, b, dying] = clients.map((zk) => new CyclicBarrier(zk, path, 2));
    using seen = record(a!.state$);
    const doomed = dying!.await().catch(() => undefined);
    await expect.poll(seen.latest).toEqual({ parties: 2, waiting: 1, broken: false, generation: 0 });
    await Promise.all([clients[2]!.close(), doomed]);
    await expect.poll(seen.latest).toMatchObject({ waiting: 0, broken: true });
    await a!.reset();
    await expect.poll(seen.latest).toMatchObject({ broken: false });
    await Promise.all([a!.await(), b!.await()]);
    await expect.poll(seen.latest).toEqual({ parties: 2, waiting: 0, broken: false, generation: 1 });
  });
});
