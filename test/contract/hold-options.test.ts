/** `label` and `maxHold`, and what errors say about a hold. */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as library from 'zookeeper-concurrent';
import {
  ConnectionError,
  HoldLostError,
  IllegalMonitorStateError,
  Mutex,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeoutError,
  UnsupportedOperationError,
  type LockState,
} from 'zookeeper-concurrent';
import { stopClock } from '../support/clock.js';
import { untilWatching } from '../support/recording.js';
import { gate, lineAt, roundTrips, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import { aborted, forEveryKind, hang } from './scoped.js';

const stateOf = ({ state$ }) => firstValueFrom<LockState>(state$);

onBothEnsembles((world) => {
  test('a label shows for holders and waiters, also of one client, with the host and pid', async () => {
    const [zk, observer] = await world.clients(2);
    await forEveryKind(world, async ({ make, rival, path }) => {
      const done = gate();
      const first = make(zk, path).run(() => done.opened, { label: 'nightly "report"\n' });
      await untilInLine(observer, path, 1);
      const second = rival(zk, path).run(() => undefined, { label: 'backfill' });
      await untilInLine(observer, path, 2);
      const where = { name: 'c0', host: hostname(), pid: process.pid };
      expect(await stateOf(rival(observer, path).primitive)).toMatchObject({
        holders: [{ ...where, label: 'nightly "report"\n' }],
        waiters: [{ ...where, label: 'backfill' }],
      });
      done.open();
      await Promise.all([first, second]);
    });
  });

  test("no caller holds under another's label, whichever way it came by its node", async () => {
    const [zk, observer] = await world.clients(2);
    const labels = async (primitive) => (await stateOf(primitive)).holders.map(({ label }) => label);
    const [lockPath, permitsPath, bothPath] = [world.path(), world.path(), world.path()];
    const [lock, seen] = [zk, observer].map((each) => new ReentrantLock(each, lockPath));
    const wanted = ['a', 'a', undefined, 'b', undefined];
    expect(await Promise.all(wanted.map((label) => lock.withLock(() => labels(seen), { label })))).toEqual(
      wanted.map((label) => [label]),
    );
    await lock.withLock(
      async () => {
        await lock.newCondition().awaitNanos(1);
        expect(await labels(seen)).toEqual(['regained']);
      },
      { label: 'regained' },
    );
    const semaphore = new Semaphore(zk, permitsPath, 3);
    await using _tried = await semaphore.tryHold(2, { label: 'tried' });
    await semaphore.release(1);
    expect(await labels(semaphore)).toEqual(['tried']);
    const both = new ReadWriteLock(zk, bothPath);
    const downgrade = () => both.readLock().withLock(() => labels(both));
    expect(await both.writeLock().withLock(downgrade, { label: 'w' })).toEqual(['w', 'w']);
  });

  test('maxHold aborts first, and hands on when the function has settled', async () => {
    const [zk, other] = await world.clients(2);
    await forEveryKind(world, async ({ make, rival, path }) => {
      const events: unknown[] = [];
      let next;
      const job = async (hold) => {
        next = rival(other, path).run(() => events.push('next'));
        await aborted(hold.signal);
        events.push(hold.isValid(), hold.signal.reason.body);
        await roundTrips(other);
        events.push('stopped');
        return 'late';
      };
      const error = await track(make(zk, path).run(job, { maxHold: 30 })).outcome;
      await next;
      expect(events).toEqual([false, 'running', 'stopped', 'next']);
      expect(error).toBeInstanceOf(HoldLostError);
      expect(error).toMatchObject({
        body: 'finished',
        result: 'late',
        message: expect.stringMatching(/maxHold of 30 ms/),
      });
      expect(inspect(error)).not.toContain("'late'");
    });
  });

  test('a write that needs the hold is refused from the moment of its maxHold, while its node still stands', async () => {
    const zk = await world.connect();
    await forEveryKind(world, async ({ make, path }) => {
      const job = async (hold) => {
        await aborted(hold.signal);
        const { code } = await track(zk.create(`${path}/late`, '', { ifHeld: hold })).outcome;
        return [code, (await zk.getChildren(path)).length];
      };
      await expect(make(zk, path).run(job, { maxHold: 1 })).rejects.toMatchObject({
        result: ['HOLD_LOST', 1],
      });
    });
  });

  test('maxHold rejects with HoldLostError although the function throws as it stops', async () => {
    const zk = await world.connect();
    await forEveryKind(world, async ({ make, path }) => {
      const call = make(zk, path).run(({ signal }) => sleep(60_000, null, { signal }), { maxHold: 5 });
      await expect(call).rejects.toMatchObject({
        code: 'HOLD_LOST',
        body: 'running',
        cause: { name: 'AbortError' },
      });
    });
  });

  test('a job that hangs is left behind a second after its maxHold, and the same object goes on', async () => {
    const zk = await world.connect();
    const scoped = forEveryKind(world, async ({ make, path }) => {
      const { run } = make(zk, path);
      let abortedAtMs = NaN;
      const job = ({ signal }) => aborted(signal).then(() => ((abortedAtMs = performance.now()), hang()));
      await expect(run(job, { maxHold: 5 })).rejects.toMatchObject({ code: 'HOLD_LOST', body: 'running' });
      expect(await run(() => performance.now() - abortedAtMs > 900)).toBe(true);
    });
    const plain = [
      new Mutex(zk, world.path()),
      new ReentrantLock(zk, world.path()),
      new Semaphore(zk, world.path(), 1),
    ].map(async (each: { tryHold(options): Promise<library.Hold | null> }) => {
      const startMs = performance.now();
      const stuck = (await each.tryHold({ maxHold: 5 }))!;
      await using next = (await each.tryHold({ timeout: 20_000 }))!;
      expect(performance.now() - startMs).toBeGreaterThan(1000);
      await expect(stuck.release()).rejects.toThrow(/maxHold/);
      expect([stuck.isValid(), next.isValid(), await each.tryHold({})]).toEqual([false, true, null]);
    });
    const lapsed = async (path = world.path()) => {
      const mutex = new Mutex(zk, path);
      const deletesItself = async () => (await zk.delete(`${path}/${(await lineAt(zk, path))[0]}`), hang());
      await expect(mutex.withLock(deletesItself, { maxHold: 100 })).rejects.toThrow(HoldLostError);
    };
    await Promise.all([scoped, ...plain, lapsed()]);
  });

  test('a late release after maxHold does not free the node that other readers share', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const [first, second] = [1, 2].map(() => new ReadWriteLock(zk, path).readLock());
    const heard = new Promise((resolve) => {
      subscribe('zookeeper-concurrent:release', resolve);
      onTestFinished(() => void unsubscribe('zookeeper-concurrent:release', resolve));
    });
    const [stuck, reader] = await Promise.all([
      first.tryHold({ timeout: 20_000, maxHold: 1 }),
      second.lock(),
    ]);
    expect([await heard, (await lineAt(other, path)).length]).toMatchObject([{ path }, 1]);
    await expect(stuck!.release()).rejects.toThrow(/maxHold/);
    expect([reader.isValid(), await new ReadWriteLock(other, path).writeLock().tryLock()]).toEqual([
      true,
      false,
    ]);
    await reader.release();
  });

  test('a late unlock() after maxHold never ends the hold that came after', async () => {
    const lock = new ReentrantLock(await world.connect(), world.path());
    const stuck = (await lock.tryHold({ maxHold: 1 }))!;
    await using next = (await lock.tryHold({ timeout: 20_000 }))!;
    await expect(lock.unlock()).rejects.toBe(stuck.signal.reason);
    expect(next.isValid()).toBe(true);
  });

  describe.each([
    ['permits', (zk, path) => new Semaphore(zk, path, 2), 'acquire', 'release'],
    ['a read lock', (zk, path) => new ReadWriteLock(zk, path).readLock(), 'lock', 'unlock'],
  ] as const)('beside a hold of %s that has a maxHold', (_name, make, take, give) => {
    test("another caller's release leaves the limit in force", async () => {
      const shared: any = make(await world.connect(), world.path());
      using clock = stopClock();
      const limited = await shared.tryHold({ maxHold: 30 });
      const other = await shared[take]();
      await shared[give]();
      expect([other.isValid(), limited.isValid()]).toEqual([false, true]);
      clock.resume();
      await aborted(limited.signal);
      await expect(limited.release()).rejects.toThrow(/maxHold/);
    });

    test("another caller's release ends its own hold, although that one hangs", async () => {
      const [zk, path] = [await world.connect(), world.path()];
      const shared: any = make(zk, path);
      await shared[take]();
      const hung = await shared.tryHold({ maxHold: 1 });
      await aborted(hung.signal);
      await shared[give]();
      await expect(shared[give]()).rejects.toThrow(IllegalMonitorStateError);
      await untilInLine(zk, path, 0);
    });
  });

  test('maxHold counts from the grant, ends with the release, and spares those who share the node', async () => {
    const zk = await world.connect();
    const mutex = new Mutex(zk, world.path());
    const quick = await mutex.withLock((hold) => hold, { maxHold: 200 });
    const calls = [mutex.withLock(() => sleep(250)), mutex.withLock(() => 'in time', { maxHold: 200 })];
    expect([(await Promise.all(calls))[1], quick.signal.aborted]).toEqual(['in time', false]);
    const reads = new ReadWriteLock(zk, world.path()).readLock();
    const limited = track(reads.withLock(({ signal }) => aborted(signal), { maxHold: 5 }));
    expect(await reads.withLock((hold) => limited.outcome.then(() => hold.isValid()))).toBe(true);
  });

  test("a nested call's maxHold loses the whole hold, and each call says what became of its own function", async () => {
    const zk = await world.connect();
    const both = new ReadWriteLock(zk, world.path());
    for (const inner of [both.writeLock(), both.readLock()]) {
      const seen: unknown[] = [];
      const outer = both.writeLock().withLock(async (hold) => {
        const nested = inner.withLock(({ signal }) => aborted(signal).then(() => 'inner'), { maxHold: 5 });
        const error = await nested.catch((thrown) => thrown);
        seen.push(error.body, hold.isValid());
        seen.push(
          await both
            .writeLock()
            .withLock(() => 'ran')
            .catch(({ body }) => body),
        );
        throw error;
      });
      await expect(outer).rejects.toMatchObject({ code: 'HOLD_LOST', body: 'running' });
      expect([seen, await both.isWriteLocked()]).toEqual([['finished', false, 'not-started'], false]);
    }
  });

  test('maxHold ends a wait on a condition, which does not regain the lock', async () => {
    const lock = new ReentrantLock(await world.connect(), world.path());
    const waits = async () => await lock.newCondition().await();
    await expect(lock.withLock(waits, { maxHold: 100 })).rejects.toThrow(/maxHold/);
    expect(await lock.withLock(() => 'free')).toBe('free');
  });

  test('a function that outlives its session has its value in the error, and its own error wins', async () => {
    const zk = await world.connect(SHORT_SESSION);
    const [lost, own] = [gate(), new Error('mine')];
    const queue = new library.BlockingQueue(zk, world.path());
    await queue.put(1);
    let running = 0;
    const job = (outcome) => () => (running++, lost.opened.then(outcome));
    const calls = [
      new Mutex(zk, world.path()).withLock(job(() => 'paid')),
      queue.withItem(job(() => 'paid')),
      new Mutex(zk, world.path()).withLock(job(() => Promise.reject(own))),
    ].map(track);
    await until(() => running === 3);
    await world.expire(zk);
    lost.open();
    const finished = { body: 'finished', result: 'paid', message: expect.not.stringContaining('stall') };
    expect(await Promise.all(calls.map(({ outcome }) => outcome))).toMatchObject([finished, finished, own]);
  });

  test('a lease that ran out in a stall says so, and for how long', async () => {
    const zk = await world.connect(SHORT_SESSION);
    const stall = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    const { message } = await track(new Mutex(zk, world.path()).withLock(stall)).outcome;
    expect(Number(/this process stalled for about (\d+) ms/.exec(message)?.[1])).toBeGreaterThanOrEqual(1200);
  });

  test('no function starts under a hold that ran out while another stalled the process', async () => {
    const reads = new ReadWriteLock(await world.connect(SHORT_SESSION), world.path()).readLock();
    const stall = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    expect(await Promise.allSettled([reads.withLock(stall), reads.withLock(() => 'ran')])).toMatchObject([
      { reason: { code: 'HOLD_LOST', body: 'finished' } },
      { reason: { code: 'HOLD_LOST', body: 'not-started' } },
    ]);
  });

  test('a TimeoutError names the holders, and its stack the caller', async () => {
    const [zk, other] = await world.clients(2);
    await forEveryKind(world, ({ make, rival, path }) =>
      rival(other, path).run(
        async () => {
          for (const [client, timeout] of [
            [zk, 10],
            [zk, 0],
            [other, 10],
          ] as const) {
            const chargeCustomer = () => make(client, path).run(hang, { timeout });
            const error = await track(Task.run(() => chargeCustomer())).outcome;
            expect(error).toBeInstanceOf(TimeoutError);
            expect(error).toMatchObject({
              path,
              holders: [{ name: 'c1', label: 'audit', pid: process.pid }],
            });
            expect(error.message).toMatch(new RegExp(`after ${timeout} ms; held by 'c1' .* for 'audit'$`));
            expect(error.stack).toMatch(/^TimeoutError: .*held by[^]*chargeCustomer/);
          }
        },
        { label: 'audit' },
      ),
    );
  });

  test('in a flood of calls, the stack of a TimeoutError still names those who await', async () => {
    const mutex = new Mutex(await world.connect(), world.path());
    await using _hold = await mutex.lock();
    const chargeCustomer = async () => await mutex.withLock(hang, { timeout: 1 });
    const errors = await Promise.all(Array.from({ length: 2000 }, () => track(chargeCustomer()).outcome));
    expect(errors.filter(({ stack }) => !stack.includes('chargeCustomer'))).toEqual([]);
  });

  test('a TimeoutError has at most 100 holders, and names five', async () => {
    const semaphore = new Semaphore(await world.connect({ name: 'me' }), world.path(), 110);
    await Promise.all(Array.from({ length: 110 }, () => semaphore.acquire()));
    const { holders, message } = await track(semaphore.withPermits(1, hang, { timeout: 1 })).outcome;
    expect([holders.length, message.match(/'me'/g).length, message.endsWith('and others')]).toEqual([
      100,
      5,
      true,
    ]);
    await semaphore.release(110);
  });

  test('a timeout while the link is down has no holders, and a ConnectionError for its cause', async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    await using _hold = await new Mutex(other, path).lock();
    using clock = stopClock();
    const queued = track(new Mutex(zk, path).lock({ timeout: 5 }));
    await untilWatching(world);
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    clock.resume();
    const later = track(new Semaphore(zk, world.path(), 1).withPermits(1, hang, { timeout: 5 }));
    for (const { outcome } of [queued, later])
      expect(await outcome).toMatchObject({
        code: 'TIMEOUT',
        holders: [],
        cause: expect.any(ConnectionError),
      });
    world.heal(zk);
  });

  test('bad options of a hold are refused before anything is taken', async () => {
    const zk = await world.connect();
    await forEveryKind(world, async ({ make, path }) => {
      const { run } = make(zk, path);
      for (const options of [{ label: 5 }, { label: null }, { maxHold: '5' }, { maxhold: 5 }])
        await expect(run(hang, options)).rejects.toThrow(TypeError);
      for (const options of [{ label: '' }, { label: 'x'.repeat(257) }, { maxHold: 0 }, { maxHold: NaN }])
        await expect(run(hang, options)).rejects.toThrow(RangeError);
      expect([await zk.exists(path), await run(() => 'ran', { maxHold: Infinity })]).toEqual([null, 'ran']);
    });
    const ownerless = new Semaphore(zk, world.path(), 1, { leased: false });
    await expect(ownerless.withPermits(1, hang, { maxHold: 5 })).rejects.toThrow(UnsupportedOperationError);
  });

  test('console.log shows the kind and path of a primitive', async () => {
    const zk = await world.connect();
    const both = new ReadWriteLock(zk, '/a');
    const shown = {
      Mutex: new Mutex(zk, '/a'),
      ReentrantLock: new ReentrantLock(zk, '/a'),
      ReentrantReadWriteLock: both,
      ReadLock: both.readLock(),
      WriteLock: both.writeLock(),
      Condition: both.writeLock().newCondition(),
      Semaphore: new Semaphore(zk, '/a', 1),
      BlockingQueue: new library.BlockingQueue(zk, '/a'),
      Group: new library.Group(zk, '/a'),
      LeaderElection: new library.LeaderElection(zk, '/a'),
      CountDownLatch: new library.CountDownLatch(zk, '/a', 1),
      CyclicBarrier: new library.CyclicBarrier(zk, '/a', 1),
      AtomicLong: new library.AtomicLong(zk, '/a'),
      AtomicReference: new library.AtomicReference(zk, '/a', 1),
      Topic: new library.Topic(zk, '/a'),
    };
    for (const [kind, primitive] of Object.entries(shown))
      expect(inspect(primitive)).toBe(`${kind} { path: '/a' }`);
  });
});
