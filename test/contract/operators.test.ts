/** What holders publish for the command line, and how they are asked to go. */
import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import {
  HoldLostError,
  LeaderElection,
  Mutex,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
  withLocks,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { evict } from '../../src/cli/eviction.js';
import { readStandings } from '../../src/cli/standing.js';
import { readWaitEdges } from '../../src/cli/wait-graph.js';
import { stopClock } from '../support/clock.js';
import { record } from '../support/recording.js';
import { gate, lineAt, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, until } from '../support/world.js';
import { aborted, forEveryKind, hang } from './scoped.js';

const siteAt = (zk, path) => ({ runtime: runtimeOf(zk), path });
const who = (zk, path) => readStandings(siteAt(zk, path), runtimeOf(zk).session);
const holderAt = async (zk, path) => (await who(zk, path))?.holders[0];
const ask = (zk, path, timeoutMs = 20_000, force = false) => evict(siteAt(zk, path), { timeoutMs }, force);
const edgesAt = async (zk, paths) =>
  (await readWaitEdges(runtimeOf(zk), runtimeOf(zk).session, paths)).map(({ from, to }) => [
    from.path,
    to.path,
  ]);

onBothEnsembles((world) => {
  test("a hold that has lasted publishes its grant, its Task's name and its local waiters", async () => {
    const [zk, earlier, observer] = await world.clients(3);
    const path = world.path();
    const lock = new ReentrantLock(zk, path);
    using state = record(new Mutex(observer, path).state$);
    const first = await new Mutex(earlier, path).lock();
    const held = new Task('editor').run(() => lock.lock());
    await untilInLine(observer, path, 2);
    const joined = (await who(observer, path))!.waiters[0]!.since.getTime();
    await until(() => Date.now() > joined + 300);
    using clock = stopClock();
    await first.release();
    const hold = await held;
    const grantedAt = Date.now();
    const quit = new AbortController();
    const waiters = [undefined, undefined, quit.signal].map((signal) =>
      track(lock.withLock(() => 1, { signal })),
    );
    expect(await holderAt(observer, path)).toMatchObject({
      grantedAt: undefined,
      host: hostname(),
      pid: process.pid,
    });

    clock.resume();
    await expect.poll(() => holderAt(observer, path)).toMatchObject({ label: 'editor', localWaiters: 3 });
    const published = (await holderAt(observer, path))!.grantedAt!.getTime();
    expect([published >= joined + 300, published < grantedAt + 900]).toEqual([true, true]);
    await expect.poll(() => state.latest()?.holders).toMatchObject([{ name: 'c0', label: 'editor' }]);
    quit.abort();
    await expect.poll(() => holderAt(observer, path)).toMatchObject({ localWaiters: 2 });
    await hold.release();
    await Promise.all(waiters.map(({ outcome }) => outcome));
    expect(await who(observer, path)).toBeUndefined();
  });

  test("other libraries' contenders and damaged notices are read, and never written to", async () => {
    const [zk, foreign] = await world.clients(2);
    const path = await foreign.create(world.path(), '', { parents: true });
    const mode = 'ephemeralSequential';
    const java = await foreign.create(`${path}/_c_${crypto.randomUUID()}-lock-`, '10.0.0.1', { mode });
    const damaged = {
      kind: 'ReentrantLock',
      name: 'odd',
      label: 5,
      heldMs: 1,
      waitsFor: [null, { path: 1 }],
    };
    await foreign.create(`${path}/${'a'.repeat(32)}__lock__`, JSON.stringify(damaged), { mode });
    const line = (await who(zk, path))!;
    expect(line).toMatchObject({
      holders: [{ name: '10.0.0.1', node: java, grantedAt: undefined }],
      waiters: [{ name: 'odd', waitsFor: [], localWaiters: 0 }],
    });
    expect(line.waiters[0]).not.toHaveProperty('label');

    expect(await ask(zk, path, 50)).toMatchObject({ asked: [{ node: java }], stayed: [{ node: java }] });
    expect([(await zk.getChildren(path)).length, (await zk.exists(java))!.version]).toEqual([2, 0]);
    expect(await ask(zk, path, 20_000, true)).toMatchObject({ asked: [{ node: java }], stayed: [] });
    expect((await who(zk, path))!.holders).toMatchObject([{ name: 'odd' }]);
    expect(await ask(zk, world.path())).toEqual({ asked: [], stayed: [] });
    await foreign.close();
  });

  test('an evicted holder is told, and the next starts only once its function has settled', async () => {
    const [zk, other, operator] = await world.clients(3);
    await forEveryKind(world, async ({ make, rival, path }) => {
      const events: unknown[] = [];
      const evicted = track(
        make(zk, path).run(async (hold) => {
          await aborted(hold.signal);
          events.push(hold.isValid(), (await lineAt(operator, path)).length, 'stopped');
          return 'partial';
        }),
      );
      await untilInLine(operator, path, 1);
      const next = rival(other, path).run((hold) => events.push(hold.isValid() && 'next'));
      await untilInLine(operator, path, 2);
      expect(await ask(operator, path)).toMatchObject({ asked: [{ name: 'c0' }], stayed: [] });
      await next;
      expect(events).toEqual([false, 2, 'stopped', 'next']);
      expect(await evicted.outcome).toMatchObject({
        code: 'HOLD_LOST',
        body: 'finished',
        result: 'partial',
        message: expect.stringContaining('evicted'),
      });
    });
  });

  test('eviction reaches hung functions, plain holds, heirs and leaders', async () => {
    // A holder listens only after a second, which gives the permits below time to get an heir.
    using clock = stopClock();
    const [zk, operator] = await world.clients(2);
    const evicts = async (path, holders = 1) => {
      await until(async () => (await who(operator, path))?.holders.length === holders);
      expect((await ask(operator, path)).stayed).toEqual([]);
    };
    const hung = async (path = world.path()) => {
      const mutex = new Mutex(zk, path);
      const [stuck, behind] = [track(mutex.withLock(hang)), mutex.withLock(() => 'next')];
      await evicts(path);
      expect([await stuck.outcome, await behind]).toMatchObject([{ body: 'running' }, 'next']);
    };
    const permits = async (path = world.path()) => {
      const semaphore = new Semaphore(zk, path, 5);
      const holds = [await Task.run(() => semaphore.acquire(1)), await semaphore.acquire(3)];
      const evicting = evicts(path, 2);
      await until(async () => (await operator.getChildren(path)).length === 4);
      await semaphore.release(1);
      clock.resume();
      await evicting;
      for (const hold of holds) await expect(hold.release()).rejects.toThrow(HoldLostError);
    };
    const downgraded = async (path = world.path()) => {
      const both = new ReadWriteLock(zk, path);
      const stuck = track(both.writeLock().withLock(async () => await both.readLock().withLock(hang)));
      await evicts(path, 2);
      expect(await stuck.outcome).toMatchObject({ code: 'HOLD_LOST', body: 'running' });
    };
    const leader = async (path = world.path()) => {
      let terms = 0;
      const leading = new LeaderElection(zk, path).lead(({ signal }) =>
        ++terms > 1 ? 'again' : aborted(signal),
      );
      await evicts(path);
      expect(await leading).toBe('again');
    };
    await Promise.all([hung(), permits(), downgraded(), leader()]);
  });

  test('a request that is withdrawn, or whose maker has gone, evicts nobody', async () => {
    const [zk, operator, quitter] = await world.clients(3);
    const path = world.path();
    await using hold = await new Mutex(zk, path).lock();
    world.partition(zk);
    expect((await ask(operator, path, 20)).stayed).toHaveLength(1);
    const abandoned = track(ask(quitter, path));
    await until(async () => (await operator.getChildren(path)).length === 2);
    await quitter.close();
    await abandoned.outcome;
    world.heal(zk);
    await until(async () => (await holderAt(operator, path))?.grantedAt);
    expect([await zk.getChildren(path), hold.isValid()]).toEqual([[expect.any(String)], true]);
  });

  test('long waits inside holds are published as edges, and waits beside them are not', async () => {
    const [a, b, observer] = await world.clients(3);
    const stop = new AbortController();
    const { signal } = stop;
    const calls: Promise<unknown>[] = [];
    const paths: string[] = [];
    const expected: string[][] = [];
    /** Each side takes one lock, and once both have, the other's. */
    const cross = (clients, side, isCycle = true) => {
      const [x, y] = [world.path(), world.path()];
      const ready = [gate(), gate()];
      const met = (i) => () => (ready[i].open(), ready[1 - i].opened);
      calls.push(
        track(side(clients[0], x, y, met(0))).outcome,
        track(side(clients[1], y, x, met(1))).outcome,
      );
      paths.push(x, y);
      if (isCycle) expected.push([x, y], [y, x]);
    };
    const nested = (outer, inner) => (zk, own, theirs, met) =>
      outer(zk, own).withLock(async () => (await met(), await inner(zk, theirs).withLock(hang, { signal })));
    const mutex = (zk, path) => new Mutex(zk, path);
    const reentrant = (zk, path) => new ReentrantLock(zk, path);
    cross([a, b], nested(mutex, reentrant));
    cross([a, a], nested(reentrant, mutex));
    cross(
      [a, b],
      nested(
        (zk, path) => new ReadWriteLock(zk, path).readLock(),
        (zk, path) => new ReadWriteLock(zk, path).writeLock(),
      ),
    );
    const wants = (zk, path) => mutex(zk, path).lock({ signal });
    cross([a, b], (zk, own, theirs, met) =>
      withLocks([mutex(zk, own)], () => met().then(() => wants(zk, theirs))),
    );
    cross([a, b], (zk, own, theirs, met) =>
      Task.run(async () => {
        await using _hold = await reentrant(zk, own).lock();
        await met();
        await wants(zk, theirs);
      }),
    );
    const beside = (zk, own, theirs, met) =>
      Promise.allSettled([
        mutex(zk, own).withLock(() => aborted(signal)),
        until(() => mutex(zk, own).isLocked())
          .then(met)
          .then(() => wants(zk, theirs)),
      ]);
    cross([a, b], beside, false);
    const itself = world.path();
    calls.push(track(mutex(a, itself).withLock(() => wants(a, itself))).outcome);
    paths.push(itself);
    expected.push([itself, itself]);

    await expect.poll(() => edgesAt(observer, paths)).toEqual(expected);
    const ids = async () =>
      (await readWaitEdges(runtimeOf(observer), runtimeOf(observer).session, paths)).map(({ id }) => id);
    expect(await ids()).toEqual(await ids());
    stop.abort();
    await Promise.all(calls);
  });

  test('a wait that has ended is no longer published', async () => {
    const [a, b] = await world.clients(2);
    const [outer, inner] = [world.path(), world.path()];
    await using _blocker = await new Mutex(b, inner).lock();
    await new Mutex(a, outer).withLock(async () => {
      const quit = new AbortController();
      const wait = track(new Mutex(a, inner).lock({ signal: quit.signal }));
      await expect.poll(() => edgesAt(b, [outer, inner])).toEqual([[outer, inner]]);
      quit.abort();
      await wait.outcome;
      await expect.poll(() => edgesAt(b, [outer, inner])).toEqual([]);
    });
  });
});
