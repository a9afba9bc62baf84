/** A write whose reply is lost happens once, or says that it cannot tell, and an item is never lost with it. */
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  CyclicBarrier,
  BrokenBarrierError,
  DestroyedError,
  OutcomeUnknownError,
  ReentrantLock,
  Semaphore,
  TimeUnit,
} from 'zookeeper-concurrent';
import { stopClock } from '../support/clock.js';
import { roundTrips, track, untilInLine } from '../support/waiting.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';
import { writing } from './crossing.js';

const world = useRealWorld();
const removal = writing('delete', '/items/');
const update = writing('setData', '/~state');

test('a first setPermits that took effect does not say that nothing changed', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  await using _held = await new Semaphore(other!, path, 2).acquire();
  const proxy = world.proxyOf(zk!);
  proxy.refuse();
  const trap = proxy.dropReply(writing('create', '/~state'));
  const set = track(new Semaphore(zk!, path, 2).setPermits(7));
  await trap.reached;
  await until(async () => (await new Semaphore(other!, path, 2).availablePermits()) === 6);
  await zk!.close();
  expect(await set.outcome).toBeInstanceOf(OutcomeUnknownError);
});

describe('a take that gives up with its removal unsettled', () => {
  async function giveUp(fault: 'cutBefore' | 'dropReply') {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const [queue, seen] = [zk!, other!].map((client) => new BlockingQueue(client, path));
    await queue!.put({ secret: 'hunter2' });
    const proxy = world.proxyOf(zk!);
    proxy.refuse();
    const trap = proxy[fault](removal);
    const abort = new AbortController();
    const taken = track(queue!.take({ signal: abort.signal }));
    await trap.reached;
    abort.abort();
    const error = await taken.outcome;
    expect(error).toBeInstanceOf(OutcomeUnknownError);
    return { zk: zk!, proxy, seen: seen!, error };
  }

  test('does not send a removal again that never arrived', async () => {
    const { zk, proxy, seen } = await giveUp('cutBefore');
    proxy.accept();
    await roundTrips(zk);
    await zk.close();
    expect([proxy.operations.filter(removal).length, await seen.size()]).toEqual([1, 1]);
  });

  test('gives the item with its error, where no log shows it', async () => {
    const { zk, proxy, error } = await giveUp('dropReply');
    expect(error.item).toEqual({ secret: 'hunter2' });
    expect(inspect(error)).not.toContain('hunter2');
    proxy.accept();
    await zk.close();
  });

  test('puts the item back after the reconnect', async () => {
    const { proxy, seen } = await giveUp('dropReply');
    expect(await seen.size()).toBe(0);
    proxy.accept();
    expect(await seen.poll(10, TimeUnit.SECONDS)).toEqual({ secret: 'hunter2' });
  });
});

test.each([
  [15, undefined],
  [16, 'OUTCOME_UNKNOWN'],
])(
  'a put that %i others follow, while its reply is lost and its session expires, fails with %s',
  async (others, code) => {
    // So short a session gives up on a slow link, and this one cannot be replaced.
    using clock = stopClock();
    const [zk, other] = [await world.connect(SHORT_SESSION), await world.connect()];
    const path = world.path();
    const [mine, theirs] = [zk, other].map((client) => new BlockingQueue(client, path));
    const proxy = world.proxyOf(zk);
    proxy.refuse();
    const trap = proxy.dropReply(update);
    const put = track(mine!.put('mine'));
    await trap.reached;
    clock.resume();
    for (let i = 0; i < others; i++) await theirs!.put(i);
    await world.expire(zk);
    expect([(await put.outcome)?.code, await theirs!.size()]).toEqual([code, others + 1]);
  },
);

test('a write that is under way does not land in the next incarnation', async () => {
  const [slow, quick] = await world.clients(2);
  const path = world.path();
  const stale = new AtomicLong(slow!, path, 5);
  await stale.get();
  const write = world.proxyOf(slow!).holdRequest(update);
  const added = track(stale.incrementAndGet());
  await write.reached;
  // The old folder is still there when the write arrives.
  const clearing = world.proxyOf(quick!).holdRequest('getChildren');
  const destroying = new AtomicLong(quick!, path).destroy();
  await clearing.reached;
  const fresh = new AtomicLong(await world.connect(), path, 100);
  await fresh.get();

  write.release();

  expect([await added.outcome, await fresh.get()]).toEqual([expect.any(DestroyedError), 100n]);
  clearing.release();
  await destroying;
});

test('a barrier does not trip with a party that died as the last arrived', async () => {
  const [doomed, last, observer] = await world.clients(3);
  const path = world.path();
  const [a, b, seen] = [doomed!, last!, observer!].map((zk) => new CyclicBarrier(zk, path, 2));
  track(a!.await());
  await until(async () => (await seen!.getNumberWaiting()) === 1);
  const trip = world.proxyOf(last!).holdRequest(update);
  const passed = track(b!.await());
  await trip.reached;
  await doomed!.close();
  trip.release();
  expect(await passed.outcome).toBeInstanceOf(BrokenBarrierError);
});

test('a resize that saw an older line does not forget who a later one admitted', async () => {
  const [slow, quick] = await world.clients(2);
  const path = world.path();
  const [stale, current] = [slow!, quick!].map((zk) => new Semaphore(zk, path, 3));
  await current!.setPermits(3);
  const write = world.proxyOf(slow!).holdRequest(update);
  const shrunk = stale!.setPermits(1);
  await write.reached;
  const holds = [await current!.acquire(), await current!.acquire(), await current!.acquire()];
  await current!.setPermits(2);
  write.release();
  await shrunk;
  expect([await stale!.availablePermits(), await stale!.getQueueLength()]).toEqual([-2, 0]);
  for (const hold of holds) await hold.release();
});

test('a new link carries nothing until a quorum has answered on it', async () => {
  const zk = await world.connect();
  const path = world.path();
  const proxy = world.proxyOf(zk);
  const lost = proxy.dropReply(({ op, path: created }) => op === 'create' && created.includes('/_c_'));
  const locked = new ReentrantLock(zk, path).lock();
  await lost.reached;
  proxy.clearLog();
  const fence = proxy.holdReply('connect');
  await fence.reached;
  const quorum = proxy.holdReply(({ op, heartbeat }) => heartbeat && op === 'multi');
  fence.release();
  await quorum.reached;
  expect([zk.state, proxy.operations]).toEqual(['suspended', []]);
  quorum.release();
  await using _hold = await locked;
  await untilInLine(zk, path, 1);
});

test('a take whose item is cleared away by destroy() gets DestroyedError', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const queue = new BlockingQueue(zk!, path);
  await queue.put('item');
  const reading = world
    .proxyOf(zk!)
    .holdRequest((each) => each.op === 'getData' && each.path.includes('/items/'));
  const take = track(queue.take());
  const { path: item } = await reading.reached;
  const clearing = world.proxyOf(other!).holdRequest(({ op }) => op === 'delete');
  const destroyed = new BlockingQueue(other!, path).destroy();
  await clearing.reached;
  // As `destroy()` is about to, in an order that is not ours to choose.
  await (await world.connect()).delete(item);
  reading.release();
  const outcome = await take.outcome;
  clearing.release();
  await destroyed;
  expect(outcome).toBeInstanceOf(DestroyedError);
});

test("an object's first set is not overtaken by its second, although a read attaches it between them", async () => {
  const zk = await world.connect();
  const path = world.path();
  await new AtomicLong(zk, path).set(0);
  const counter = new AtomicLong(zk, path);
  world.proxyOf(zk).clearLog();
  const searching = world.proxyOf(zk).holdReply('getData', 2);
  const calls: Promise<unknown>[] = [counter.get(), counter.set(1)];
  await searching.reached;
  // Once attached, the read sends a request of its own.
  await until(() => world.proxyOf(zk).requests.filter(({ op }) => op === 'getData').length >= 3);
  calls.push(counter.set(2));
  searching.release();
  await Promise.all(calls);
  expect(await counter.get()).toBe(2n);
});
