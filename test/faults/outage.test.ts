/** Timeouts and aborts hold while there is no server, and the clean-up follows when it is back. */
import { expect, test } from 'vitest';
import {
  BlockingQueue,
  CountDownLatch,
  CyclicBarrier,
  Group,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  TimeUnit,
  type Client,
} from 'zookeeper-concurrent';
import { until, useRealWorld } from '../support/world.js';
import { untilInLine } from '../support/waiting.js';
import { started } from './calls.js';

const world = useRealWorld();
const { MILLISECONDS, HOURS } = TimeUnit;
const never = () => expect.unreachable('granted without a server');

function primitives(zk: Client, root: string) {
  return {
    lock: new ReentrantLock(zk, `${root}/lock`),
    rw: new ReadWriteLock(zk, `${root}/rw`),
    leased: new Semaphore(zk, `${root}/leased`, 1),
    ownerless: new Semaphore(zk, `${root}/ownerless`, 0, { leased: false }),
    latch: new CountDownLatch(zk, `${root}/latch`, 1),
    barrier: new CyclicBarrier(zk, `${root}/barrier`, 2),
    empty: new BlockingQueue(zk, `${root}/empty`),
    full: new BlockingQueue(zk, `${root}/full`, { capacity: 1 }),
    election: new LeaderElection(zk, `${root}/election`),
    group: new Group(zk, `${root}/group`),
  };
}

/** Calls every timed method, and gives each one's result or the name of its error. */
async function callAll(of: ReturnType<typeof primitives>, timeout: number, signal?: AbortSignal) {
  const java = [timeout, MILLISECONDS, { signal }] as const;
  const options = { timeout, signal };
  const calls = {
    tryLock: of.lock.tryLock(...java),
    tryHold: of.lock.tryHold(options),
    withLock: of.lock.withLock(never, options),
    tryReadLock: of.rw.readLock().tryLock(...java),
    tryWriteLock: of.rw.writeLock().tryLock(...java),
    tryAcquire: of.leased.tryAcquire(...java),
    withPermits: of.leased.withPermits(1, never, options),
    tryAcquireOwnerless: of.ownerless.tryAcquire(...java),
    latch: of.latch.await(...java),
    barrier: of.barrier.await(...java),
    poll: of.empty.poll(...java),
    withItem: of.empty.withItem(never, options),
    offer: of.full.offer('more', ...java),
    lead: of.election.lead(never, options),
    awaitSize: of.group.awaitSize(1, options),
  };
  const outcomes = Object.entries(calls).map(async ([name, call]: [string, Promise<unknown>]) => [
    name,
    await call.catch((error: Error) => error.name),
  ]);
  return Object.fromEntries(await Promise.all(outcomes));
}

const TIMED_OUT = {
  tryLock: false,
  tryHold: null,
  withLock: 'TimeoutError',
  tryReadLock: false,
  tryWriteLock: false,
  tryAcquire: false,
  withPermits: 'TimeoutError',
  tryAcquireOwnerless: false,
  latch: false,
  barrier: 'TimeoutError',
  poll: undefined,
  withItem: 'TimeoutError',
  offer: false,
  lead: 'TimeoutError',
  awaitSize: 'TimeoutError',
};

test('with the server stopped every wait ends, nothing spins, and the clean-up follows the restart', async () => {
  const root = world.path();
  const [zk, holder] = (await world.clients(2)) as [Client, Client];
  const [ours, theirs] = [primitives(zk, root), primitives(holder, root)];
  await theirs.full.put('item');
  const holds = [await theirs.lock.lock(), await theirs.rw.writeLock().lock(), await theirs.leased.acquire()];
  const stepDown = new AbortController();
  const leading = theirs.election.lead(() => until(() => stepDown.signal.aborted, 60_000));
  await untilInLine(holder, `${root}/election`, 1);

  const giveUp = new AbortController();
  const waiting = callAll(ours, HOURS.toMillis(1), giveUp.signal);
  const lines = { lock: 2, rw: 3, leased: 2, election: 2, 'ownerless/~waiters-*': 1 };
  for (const [name, length] of Object.entries({ ...lines, 'empty/~takers-*': 1, 'full/~putters-*': 1 })) {
    await untilInLine(holder, `${root}/${name}`, length);
  }
  await until(async () => (await theirs.barrier.getNumberWaiting()) === 1);

  await world.server.kill();
  await until(() => zk.state === 'suspended' && holder.state === 'suspended');
  const proxy = world.proxyOf(zk);
  proxy.clearLog();
  const downAtMs = performance.now();

  giveUp.abort();
  const aborted = Object.fromEntries(Object.keys(TIMED_OUT).map((name) => [name, 'AbortError']));
  // The party cannot know whether the others have tripped the barrier with its arrival.
  expect(await waiting).toEqual({ ...aborted, barrier: 'OutcomeUnknownError' });
  for (const timeout of [0, 200]) {
    for (const objects of [ours, primitives(zk, root)]) {
      const startMs = performance.now();
      expect(await callAll(objects, timeout)).toEqual(TIMED_OUT);
      expect(performance.now() - startMs).toBeGreaterThanOrEqual(timeout);
    }
  }
  stepDown.abort();
  await Promise.all([leading, ...holds.map((hold) => hold.release())]);
  const query = started(ours.latch.getCount());
  expect(proxy.requests.length).toBeLessThan(10 + (performance.now() - downAtMs) / 50);

  await world.server.restart();
  expect(await query.result).toBe(1);
  await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 0, watches: 0 });
  expect([await theirs.barrier.isBroken(), await theirs.full.size()]).toEqual([true, 1]);
});
