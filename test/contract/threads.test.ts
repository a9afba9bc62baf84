/** The queries that name Tasks, and `toString`. */
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  IllegalMonitorStateError,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  TimeUnit,
} from 'zookeeper-concurrent';
import { gate, lineAt, MODES, track, untilQueued } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const tasks = (...names: string[]) => names.map((name) => new Task(name));
const namesOf = (found: Task[]) => found.map(({ name }) => name!).sort();
const untilListed = (it, task) => until(async () => (await it.getQueuedThreads()).includes(task));

const LOCKS = [
  {
    kind: 'ReentrantLock',
    make: (zk, path, fair) => new ReentrantLock(zk, path, { fair }),
    side: (it) => it,
  },
  {
    kind: 'ReadWriteLock',
    make: (zk, path, fair) => new ReadWriteLock(zk, path, { fair }),
    side: (it) => it.writeLock(),
  },
].flatMap((each) => MODES.map((mode) => ({ ...each, ...mode })));

onBothEnsembles((world) => {
  test("an unfair lock's reader that comes after a writer was listed does not share an earlier reader's node", async () => {
    const [zk, elsewhere] = await world.clients(2);
    const path = world.path();
    const [it, other] = [zk, elsewhere].map((each) => new ReadWriteLock(each, path));
    const first = await other.writeLock().lock();
    const order: unknown[] = [];
    const calls: Promise<unknown>[] = [];
    for (const [name, side] of Object.entries({ a: it.readLock(), b: it.writeLock(), c: it.readLock() })) {
      const task = new Task();
      calls.push(task.run(() => side.withLock(() => order.push(name))));
      await untilListed(it, task);
    }
    await first.release();
    await Promise.all(calls);
    expect(order).toEqual(['a', 'b', 'c']);
  });

  describe.each(LOCKS)('a $kind that is $mode', ({ make, side, fair }) => {
    async function setUp(options = {}) {
      const [zk, elsewhere] = [await world.connect(options), await world.connect()];
      const path = world.path();
      const [it, twin, other] = [zk, zk, elsewhere].map((each) => make(each, path, fair));
      return { zk, elsewhere, path, it, twin, other, lock: side(it) };
    }

    test('has for its owner the very Task that holds it, in that client alone', async () => {
      const { it, twin, other, lock } = await setUp();
      const task = new Task();
      expect(await it.getOwner()).toBeUndefined();
      await task.run(async () => [await lock.lock(), await lock.lock()]);
      for (let left = 2; left > 0; left--) {
        expect(await twin.getOwner()).toBe(task);
        expect(await other.getOwner()).toBeUndefined();
        await task.run(() => lock.unlock());
      }
      expect(await it.getOwner()).toBeUndefined();
      expect(await task.run(() => lock.withLock(() => it.getOwner()))).toBe(task);
      expect(await lock.withLock(() => it.getOwner())).toBeUndefined();
    });

    test('has no owner once the hold is lost, or its node has gone', async () => {
      const { zk, elsewhere, path, it, lock } = await setUp(SHORT_SESSION);
      await Task.run(() => lock.lock());
      await world.expire(zk);
      expect([await it.getOwner(), String(lock)]).toEqual([undefined, expect.stringContaining('Unlocked')]);
      await Task.run(() => lock.lock());
      await elsewhere.delete(`${path}/${(await lineAt(elsewhere, path))[0]}`);
      expect(await it.getOwner()).toBeUndefined();
    });

    test.each(['this', 'another'])(
      'lists the Tasks that wait for %s client, until each leaves or holds',
      async (whose) => {
        const { it, twin, other, lock } = await setUp();
        const [quitter, next, last] = tasks('quitter', 'next', 'last');
        const first = await Task.run<any>(() => side(whose === 'this' ? it : other).lock());
        const giveUp = new AbortController();
        const calls: any[] = [];
        for (const task of [quitter, next, last]) {
          expect(await it.hasQueuedThread(task)).toBe(false);
          calls.push(track(task.run(() => lock.lock(task === quitter ? { signal: giveUp.signal } : {}))));
          while (!(await it.hasQueuedThread(task)));
          expect(await it.getQueueLength()).toBe(calls.length);
        }
        expect(namesOf(await twin.getQueuedThreads())).toEqual(['last', 'next', 'quitter']);
        expect([await other.getQueuedThreads(), await other.hasQueuedThread(next)]).toEqual([[], false]);

        giveUp.abort();
        await calls[0].outcome;
        expect(namesOf(await it.getQueuedThreads())).toEqual(['last', 'next']);
        const released = first.release();
        while (!calls[1].settled) expect(await it.hasQueuedThread(last)).toBe(true);
        await released;
        expect(await it.getOwner()).toBe(next);
        expect(namesOf(await it.getQueuedThreads())).toEqual(['last']);
        await next.run(() => lock.unlock());
        await calls[2].outcome;
        expect(await it.getOwner()).toBe(last);
        expect(await it.getQueuedThreads()).toEqual([]);
        await last.run(() => lock.unlock());
      },
    );

    test('never lists a Task that finds it free, or that only tries', async () => {
      const { it, lock } = await setUp();
      for (const call of [() => lock.lock(), () => lock.tryLock()]) {
        const made = track(Task.run(call));
        do expect(await it.getQueuedThreads()).toEqual([]);
        while (!made.settled);
      }
      await (await it.getOwner())!.run(() => lock.unlock());
    });

    test("moves a Task from a condition's waiters to the queue as it is signalled, and to the owner after", async () => {
      const { it, twin, other, lock } = await setUp();
      const [condition, unused] = [lock.newCondition('c'), lock.newCondition('unused')];
      const [first, second, main] = tasks('first', 'second', 'main');
      const waiting = () => main.run(() => lock.withLock(() => it.getWaitingThreads(condition)));
      const calls: Promise<unknown>[] = [];
      for (const task of [first, second]) {
        const wait = async () => (await condition.await(), [await it.getOwner(), String(it)]);
        calls.push(task.run(() => lock.withLock(() => lock.withLock(wait))));
        await until(async () => ((await waiting()) as Task[]).includes(task));
      }
      expect([await it.getOwner(), await it.getQueuedThreads()]).toEqual([undefined, []]);
      await side(other).withLock(async () => {
        const same = side(other).newCondition('c');
        expect([await other.getWaitingThreads(same), await other.getWaitQueueLength(same)]).toEqual([[], 2]);
      });

      await main.run(() =>
        lock.withLock(async () => {
          const both = async () =>
            [await twin.getWaitingThreads(condition), await it.getQueuedThreads()].map(namesOf);
          expect([await both(), await it.getWaitingThreads(unused)]).toEqual([[['first', 'second'], []], []]);
          await condition.signal();
          expect(await both()).toEqual([['second'], ['first']]);
          await condition.signalAll();
          expect(await both()).toEqual([[], ['first', 'second']]);
        }),
      );
      for (const [i, task] of [first, second].entries()) {
        const [owner, text] = (await calls[i]) as unknown[];
        expect(owner).toBe(task);
        expect(text).toContain(it === lock ? `Locked by Task '${task.name}'` : 'Write locks = 2');
      }
    });

    test('rejects what is no Task, no condition of its own, or asked without the lock', async () => {
      const { zk, it, lock } = await setUp();
      const foreign = new ReentrantLock(zk, world.path()).newCondition();
      for (const wrong of [undefined, null, 'task', {}]) {
        await expect(it.hasQueuedThread(wrong as never)).rejects.toThrow(/task must be a Task/);
        await expect(it.getWaitingThreads(wrong as never)).rejects.toThrow(TypeError);
      }
      await expect(it.getWaitingThreads(foreign)).rejects.toThrow(RangeError);
      await expect(it.getWaitingThreads(lock.newCondition())).rejects.toThrow(IllegalMonitorStateError);
      await zk.close();
      for (const call of [it.getOwner(), it.getQueuedThreads()].map(track))
        expect(await call.outcome).toBeInstanceOf(ClosedError);
    });

    test('says in its text who holds it in this client', async () => {
      const { path, it, twin, other, lock } = await setUp();
      const text = (state) =>
        `${it === lock ? 'ReentrantLock' : 'WriteLock'}(${path})[${state} in this client]`;
      const texts = () => [twin, other].map((each) => String(side(each)));
      expect(await lock.withLock(texts)).toEqual([text('Locked by a caller'), text('Unlocked')]);
      expect(await Task.run(() => lock.withLock(texts))).toContain(text('Locked by a Task'));
      expect(await new Task('a\nb').run(() => lock.withLock(texts))).toContain(
        text("Locked by Task 'a\\nb'"),
      );
      expect(String(lock)).toBe(text('Unlocked'));
    });
  });

  describe.each(MODES)('a ReadWriteLock that is $mode', ({ fair }) => {
    test('lists readers and writers alike, and apart', async () => {
      const it = new ReadWriteLock(await world.connect(), world.path(), { fair });
      const first = await Task.run(() => it.writeLock().lock());
      const calls: Promise<unknown>[] = [];
      for (const task of tasks('r1', 'w1', 'r2', 'w2')) {
        const side = task.name![0] === 'r' ? it.readLock() : it.writeLock();
        calls.push(task.run(() => side.withLock(async () => (await it.getOwner()) === task)));
        await untilListed(it, task);
      }
      const lists = [it.getQueuedThreads(), it.getQueuedReaderThreads(), it.getQueuedWriterThreads()];
      expect((await Promise.all(lists)).map(namesOf).map(String)).toEqual(['r1,r2,w1,w2', 'r1,r2', 'w1,w2']);
      await first.release();
      expect(await Promise.all(calls)).toEqual([false, true, false, true]);
    });

    test("counts this client's holds in its text, with re-entries", async () => {
      const path = world.path();
      const [it, other] = (await world.clients(2)).map((zk) => new ReadWriteLock(zk, path, { fair }));
      const [read, write] = [it.readLock(), it.writeLock()];
      const has = (writes, reads) =>
        expect([String(it), String(read)]).toEqual([
          `ReentrantReadWriteLock(${path})[Write locks = ${writes}, Read locks = ${reads} in this client]`,
          `ReadLock(${path})[Read locks = ${reads} in this client]`,
        ]);
      await other.readLock().withLock(() => has(0, 0));
      await Task.run(async () => {
        for (const side of [write, write, read, read]) await side.lock();
        has(2, 2);
        await write.unlock();
        has(1, 2);
        await write.unlock();
        await Task.run(() => read.withLock(() => has(0, 3)));
        await read.unlock();
        has(0, 1);
        await read.unlock();
      });
      has(0, 0);
    });
  });

  describe.each([true, false].flatMap((leased) => MODES.map((mode) => ({ leased, ...mode }))))(
    'a Semaphore that is $mode, with leased: $leased',
    ({ leased, fair }) => {
      async function setUp(permits) {
        const [zk, elsewhere] = await world.clients(2);
        const path = world.path();
        const [it, twin, other] = [zk, zk, elsewhere].map(
          (each) => new Semaphore(each, path, permits, { fair, leased }),
        );
        const text = (free) => `Semaphore(${path})[Permits = ${free}, as last seen]`;
        return { it, twin, other, text };
      }

      test('lists the Tasks that wait, the first of them too, until each leaves or is served', async () => {
        const { it, twin, other } = await setUp(1);
        const [quitter, next, last] = tasks('quitter', 'next', 'last');
        const free = track(Task.run(() => it.acquire()));
        do expect(await it.getQueuedThreads()).toEqual([]);
        while (!free.settled);
        const giveUp = new AbortController();
        const calls: any[] = [];
        for (const [task, call] of [
          [quitter, () => it.acquire({ signal: giveUp.signal })],
          [next, () => it.tryAcquire(1, TimeUnit.HOURS)],
          [last, () => it.acquireUninterruptibly()],
        ] as const) {
          calls.push(track(task.run<unknown>(call)));
          while (!(await it.getQueuedThreads()).includes(task));
          expect(await it.getQueueLength()).toBe(calls.length);
        }
        expect(namesOf(await twin.getQueuedThreads())).toEqual(['last', 'next', 'quitter']);
        expect(await other.getQueuedThreads()).toEqual([]);
        giveUp.abort();
        for (const [i, left] of [['last', 'next'], ['last'], []].entries()) {
          await calls[i].outcome;
          expect(namesOf(await it.getQueuedThreads())).toEqual(left);
          await it.release();
        }
      });

      test("has in its text the constructor's number, and then each change of its own", async () => {
        const { it, text } = await setUp(5);
        expect(String(it)).toBe(text(5));
        for (const [change, free] of [
          [() => it.acquire(3), 2],
          [() => it.release(), 3],
          [() => it.tryAcquire(2), 1],
          [() => it.reducePermits(3), -2],
          [() => it.release(4), 2],
          [() => it.setPermits(6), 6],
          [() => it.withPermits(2, () => expect(String(it)).toBe(text(4))), 6],
          [() => it.drainPermits(), 0],
          [() => Promise.all([it.release(1), it.release(2)]), 3],
          [() => it.release(3), 6],
        ] as const) {
          await change();
          expect(String(it), String(change)).toBe(text(free));
        }
      });

      test('has in its text what others do only once it has looked', async () => {
        const { it, other, text } = await setUp(3);
        await other.acquire();
        expect(String(it)).toBe(text(3));
        await it.availablePermits();
        await other.acquire();
        expect(String(it)).toBe(text(2));
        await firstValueFrom(it.state$);
        expect(String(it)).toBe(text(1));
        await other.release(2);
      });

      test('keeps its text right as permits pass among its callers', async () => {
        const { it, text } = await setUp(1);
        const { open, opened } = gate();
        const calls = [1, 2, 3].map(() => it.withPermits(1, () => opened.then(() => String(it))));
        await untilQueued(it, 2);
        open();
        expect([...(await Promise.all(calls)), String(it)]).toEqual([0, 0, 0, 1].map(text));
      });
    },
  );
});
