/** What `close()` waits for, with a drain and without. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  ClosedError,
  CountDownLatch,
  CyclicBarrier,
  HoldLostError,
  LeaderElection,
  Mutex,
  ReentrantLock,
  Semaphore,
  Task,
  TimeUnit,
  withLocks,
} from 'zookeeper-concurrent';
import { gate, lineAt, roundTrips, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, RealWorld, SHORT_SESSION, until } from '../support/world.js';
import { aborted, forEveryKind, hang } from './scoped.js';

/** Longer than a test may take, so a drain that ends has not run out of time. */
const LONG = { drain: 600_000 };

/** Resolves once the function is running, with the call. */
async function running(start, fn) {
  const began = gate();
  const call = track(start((...args) => (began.open(), fn(...args))));
  await began.opened;
  return call;
}

onBothEnsembles((world) => {
  test('a drain hands nothing over until its function has ended, and then closes', async () => {
    const other = await world.connect();
    await forEveryKind(world, async ({ make, rival, path }) => {
      const zk = await world.connect();
      const done = gate();
      const job = await running(make(zk, path).run, (hold) => done.opened.then(() => hold.isValid()));
      const next = track(rival(other, path).run(() => 'next'));
      await untilInLine(other, path, 2);
      const closing = track(zk.close(LONG));
      await roundTrips(other);
      expect([closing.settled, next.settled, zk.state]).toEqual([false, false, 'connected']);
      done.open();
      await closing.outcome;
      expect([await job.outcome, await next.outcome, zk.state]).toEqual([true, 'next', 'closed']);
    });
  });

  test('a drain waits for a hold with no function, which may still re-enter, but not for one that is lost', async () => {
    const zk = await world.connect(SHORT_SESSION);
    const lostPath = world.path();
    const lost = await new Mutex(zk, lostPath).lock();
    await zk.delete(`${lostPath}/${(await lineAt(zk, lostPath))[0]}`);
    await aborted(lost.signal);
    const [lock, task] = [new ReentrantLock(zk, world.path()), new Task()];
    await task.run(() => lock.lock());
    const permit = await new Semaphore(zk, world.path(), 1).acquire();
    const closing = track(zk.close(LONG));
    expect(await task.run(async () => await lock.withLock(() => 're-entered'))).toBe('re-entered');
    await task.run(() => lock.unlock());
    await roundTrips(zk);
    expect([closing.settled, permit.isValid()]).toEqual([false, true]);
    await permit.release();
    await closing.outcome;
  });

  test('other waits get ClosedError at once, and calls that do not wait work', async () => {
    const [zk, other] = await world.clients(2);
    const root = world.path();
    await using _blocker = await new Mutex(other, `${root}/b`).lock();
    const keeper = await new Mutex(zk, world.path()).lock();
    const [free, full] = [new Mutex(zk, `${root}/a`), new BlockingQueue(zk, world.path(), { capacity: 1 })];
    const waits = () => [
      new Mutex(zk, `${root}/b`).withLock(hang),
      new ReentrantLock(zk, `${root}/b`).tryLock(1, TimeUnit.HOURS),
      withLocks([free, new Mutex(zk, `${root}/b`)], hang, { label: 'both' }),
      new Semaphore(zk, world.path(), 0).acquire(),
      new CountDownLatch(zk, world.path(), 1).await(),
      new BlockingQueue(zk, world.path()).take(),
      full.put('more'),
    ];
    await full.put('one');
    const before = waits().map(track);
    await untilInLine(other, `${root}/b`, 3);
    const closing = zk.close(LONG);
    for (const { outcome } of [...before, ...[...waits(), free.withLock(hang), full.take()].map(track)])
      expect(await outcome).toBeInstanceOf(ClosedError);

    expect([await full.poll(), await full.put('again'), await free.isLocked()]).toEqual([
      'one',
      undefined,
      false,
    ]);
    expect(await new AtomicLong(zk, world.path()).incrementAndGet()).toBe(1n);
    await (await free.tryHold())!.release();
    await keeper.release();
    await closing;
    await expect(free.isLocked()).rejects.toThrow(ClosedError);
  });

  test('calls from inside a running function work, waits included', async () => {
    const other = await world.connect();
    const withItem = async (zk, fn) => {
      const queue = new BlockingQueue(zk, world.path());
      return queue.put(1).then(() => queue.withItem(fn));
    };
    const check = async (start) => {
      const [zk, path] = [await world.connect(), world.path()];
      const blocker = await new Mutex(other, path).lock();
      const draining = gate();
      const take = () => new Mutex(zk, path, { fair: true }).withLock(() => 1);
      let got;
      const job = await running(
        (fn) => start(zk, fn),
        async () => (got = await Promise.all([take(), draining.opened.then(() => Task.run(take))])),
      );
      await untilInLine(other, path, 2);
      const closing = zk.close(LONG);
      draining.open();
      await untilInLine(other, path, 3);
      await blocker.release();
      await closing;
      expect(await job.outcome).not.toBeInstanceOf(Error);
      expect(got).toEqual([1, 1]);
    };
    await Promise.all([
      forEveryKind(world, ({ make, path }) => check((zk, fn) => make(zk, path).run(fn))),
      check(withItem),
      check((zk, fn) => new Semaphore(zk, world.path(), 1, { leased: false }).withPermits(1, fn)),
      check((zk, fn) => new CyclicBarrier(zk, world.path(), 1, fn).await()),
    ]);
  });

  test('a wait that its function left behind does not keep a drain going', async () => {
    const zk = await world.connect();
    const done = gate();
    let orphan;
    const leaves = () => ((orphan = track(new Semaphore(zk, world.path(), 0).acquire())), done.opened);
    await running((fn) => new Mutex(zk, world.path()).withLock(fn), leaves);
    const closing = zk.close(LONG);
    done.open();
    await closing;
    expect(await orphan.outcome).toBeInstanceOf(ClosedError);
  });

  test('a drain sees an item, ownerless permits and a barrier action through', async () => {
    const [zk, other] = await world.clients(2);
    const [items, permits, barrier] = [world.path(), world.path(), world.path()];
    const done = gate();
    const job = () => done.opened;
    await new BlockingQueue(other, items).put('job');
    const party = new CyclicBarrier(other, barrier, 2, job);
    const first = party.await();
    await until(async () => (await party.getNumberWaiting()) === 1);
    const calls = [
      await running((fn) => new BlockingQueue(zk, items).withItem(fn), job),
      await running((fn) => new Semaphore(zk, permits, 1, { leased: false }).withPermits(1, fn), job),
      await running((fn) => new CyclicBarrier(zk, barrier, 2, fn).await(), job),
    ];
    const closing = zk.close(LONG);
    await roundTrips(other);
    done.open('done');
    await closing;
    expect(await Promise.all([...calls.map(({ outcome }) => outcome), first])).toEqual([
      'done',
      'done',
      0,
      1,
    ]);
    expect(await new BlockingQueue(other, items).size()).toBe(0);
    expect(await new Semaphore(other, permits, 1, { leased: false }).availablePermits()).toBe(1);
  });

  test('a drain waits for the writes under way, and a loop of calls does not keep it going', async () => {
    const [zk, other] = await world.clients(2);
    const [counter, queue, node] = [world.path(), world.path(), world.path()];
    const writes = Promise.all([
      new AtomicLong(zk, counter).incrementAndGet(),
      new BlockingQueue(zk, queue).put('last'),
      zk.create(node, '', { parents: true }),
    ]);
    const loop = async (call) => {
      for (;;) await call();
    };
    const busy = new AtomicLong(zk, world.path());
    const loops = [() => zk.exists('/'), () => zk.exists('/'), () => busy.incrementAndGet()].map((call) =>
      track(loop(call)),
    );
    await zk.close(LONG);
    expect(await writes).toEqual([1n, undefined, node]);
    expect(await new BlockingQueue(other, queue).poll()).toBe('last');
    for (const { outcome } of loops) expect(await outcome).toBeInstanceOf(ClosedError);
  });

  test('a drain sees a change of a semaphore through, although that takes several steps', async () => {
    const [other, path] = [await world.connect(), world.path()];
    const availableAfter = async (change) => {
      const zk = await world.connect();
      await Promise.all([change(new Semaphore(zk, path, 5)), zk.close(LONG)]);
      return new Semaphore(other, path, 5).availablePermits();
    };
    expect(await availableAfter((semaphore) => semaphore.setPermits(3))).toBe(3);
    expect(await availableAfter((semaphore) => semaphore.reducePermits(4))).toBe(-1);
    expect(await availableAfter((semaphore) => semaphore.drainPermits())).toBe(0);
    expect(await availableAfter((semaphore) => semaphore.destroy())).toBe(5);
  });

  if (world instanceof RealWorld) {
    test('a drain waits for the reply to a write that was sent during it', async () => {
      const zk = await world.connect();
      const keeper = await new Mutex(zk, world.path()).lock();
      const closing = track(zk.close(LONG));
      const proxy = world.proxyOf(zk);
      const [released, created] = [proxy.holdReply('delete'), proxy.holdReply('create')];
      const releasing = keeper.release();
      await released.reached;
      const write = zk.create('/sent-in-a-drain', '', { mode: 'ephemeral' });
      await created.reached;
      released.release();
      await releasing;
      expect(zk.state).toBe('connected');
      created.release();
      expect([await write, await closing.outcome]).toEqual(['/sent-in-a-drain', undefined]);
    });
  }

  test('a leader is told at once, and keeps its place until its function settles', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const election = new LeaderElection(zk, path);
    const done = gate();
    let hold;
    const leader = await running(
      (fn) => election.lead(fn),
      (own) => ((hold = own), done.opened),
    );
    const candidate = track(election.lead(hang));
    await untilInLine(other, path, 2);
    const successor = track(new LeaderElection(other, path).lead(() => 'elected'));
    const closing = zk.close(LONG);
    expect(hold.signal.reason).toBeInstanceOf(ClosedError);
    expect(await candidate.outcome).toBeInstanceOf(ClosedError);
    await expect(new LeaderElection(zk, world.path()).lead(hang, { timeout: 0 })).rejects.toThrow(
      ClosedError,
    );
    await roundTrips(other);
    expect([successor.settled, hold.isValid(), await election.getLeader()]).toEqual([false, true, 'c0']);
    await zk.create(`${path}/checkpoint`, '', { mode: 'ephemeral', ifHeld: hold });
    done.open('dropped');
    await closing;
    expect(await leader.outcome).toBeInstanceOf(ClosedError);
    expect(await successor.outcome).toBe('elected');
  });

  test.each([
    ['a plain close()', (zk) => zk.close()],
    ['a drain whose time is up', (zk) => Promise.all([zk.close({ drain: 5 }), zk.close(LONG)])],
    ['a plain close() during a drain', (zk) => Promise.all([zk.close(LONG), zk.close()])],
  ])('%s aborts first, and hands on when the function has settled', async (_, close) => {
    const other = await world.connect();
    const queue = (zk, path) => ({
      run: (fn) => new BlockingQueue(zk, path).withItem((_item, signal) => fn({ signal })),
    });
    const leader = (zk, path) => ({ run: (fn) => new LeaderElection(zk, path).lead(fn) });
    const check = async ({ make, rival, path }, error: unknown = HoldLostError) => {
      const zk = await world.connect();
      const events: string[] = [];
      const job = await running(make(zk, path).run, async ({ signal }) => {
        await aborted(signal);
        await sleep(50);
        await roundTrips(other);
        events.push('stopped');
      });
      await Promise.all([rival(other, path).run(() => events.push('next')), close(zk)]);
      expect(events).toEqual(['stopped', 'next']);
      expect(await job.outcome).toBeInstanceOf(error);
    };
    const items = world.path();
    await new BlockingQueue(other, items).put('job');
    await Promise.all([
      forEveryKind(world, check),
      check({ make: queue, rival: queue, path: items }),
      check({ make: leader, rival: leader, path: world.path() }, ClosedError),
    ]);
  });

  test("close() gives a function that hangs one second, and does not keep others' locks for it", async () => {
    const [zk, other] = await world.clients(2);
    const [stuck, quick] = [world.path(), world.path()];
    await running((fn) => new Mutex(zk, stuck).withLock(fn), hang);
    await running(
      (fn) => new Mutex(zk, quick).withLock(fn),
      ({ signal }) => aborted(signal),
    );
    const closing = track(zk.close());
    const state = zk.state;
    expect([state, await new Mutex(other, quick).withLock(() => closing.settled)]).toEqual(['closed', false]);
    await closing.outcome;
    expect(await new Mutex(other, stuck).isLocked()).toBe(false);
  });

  test('bad options close nothing, and an idle client drains at once', async () => {
    const zk = await world.connect();
    for (const options of [5000, { drain: '5' }, { drian: 5 }, { drain: null }])
      await expect(zk.close(options as never)).rejects.toThrow(TypeError);
    for (const drain of [-1, NaN]) await expect(zk.close({ drain })).rejects.toThrow(RangeError);
    expect(await new Mutex(zk, world.path()).withLock(() => zk.state)).toBe('connected');
    await zk.close({ drain: Infinity });
    await zk.close(LONG);
    expect(zk.state).toBe('closed');
  });
});
