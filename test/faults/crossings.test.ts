/** A write that is under way crosses an abort, a close or another client's work. */
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  BrokenBarrierError,
  CyclicBarrier,
  OutcomeUnknownError,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { gate, roundTrips, track } from '../support/waiting.js';
import { duringCut } from '../support/recording.js';
import type { SeenRequest } from '../support/proxy.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();
const { MILLISECONDS } = TimeUnit;

const writing =
  (op: string, part: string) =>
  ({ steps }: SeenRequest) =>
    steps.some((step) => step.op === op && step.path.includes(part));

/** Resolves after every timer that is due at once has fired. */
const afterDueTimers = () => new Promise((resolve) => setTimeout(resolve, 5));

describe('a close() that crosses a reply', () => {
  async function closeDuring(zk, match, call) {
    const trap = world.proxyOf(zk).holdReply(match);
    const { outcome } = track(call());
    await trap.reached;
    const closed = zk.close();
    await afterDueTimers();
    trap.release();
    await closed;
    return outcome;
  }

  test('still gives a take its item', async () => {
    const zk = await world.connect();
    const queue = new BlockingQueue(zk, world.path());
    await queue.put('item');
    expect(await closeDuring(zk, writing('delete', '/items/'), () => queue.take())).toBe('item');
  });

  test('still gives an update its result', async () => {
    const zk = await world.connect();
    const counter = new AtomicLong(zk, world.path());
    expect(await closeDuring(zk, writing('setData', '/~state'), () => counter.incrementAndGet())).toBe(1n);
  });
});

test('an aborted take has put its item back by the time it rejects', async () => {
  const zk = await world.connect();
  const queue = new BlockingQueue(zk, world.path());
  for (const item of ['first', 'second']) await queue.put(item);
  const trap = world.proxyOf(zk).holdReply(writing('create', '.claim'));
  const giveUp = new AbortController();
  const next = queue.take({ signal: giveUp.signal }).catch(async () => ['aborted', await queue.poll()]);
  await trap.reached;

  giveUp.abort();
  await afterDueTimers();
  trap.release();

  expect(await next).toEqual(['aborted', 'first']);
});

test.each([undefined, 'cutBefore', 'dropReply'] as const)(
  'a distant writer gets past three that never rest, with this fault as it asks for the right of way: %s',
  async (fault) => {
    const [far, ...near] = await world.clients(4);
    const path = world.path();
    const [distant, ...busy] = [far, ...near].map((zk) => new AtomicLong(zk, path));
    await distant.get();
    const proxy = world.proxyOf(far);
    const isAsking = ({ op, path }: SeenRequest) => op === 'create' && path.endsWith('/right-of-way');
    proxy.delay(40);
    if (fault) proxy[fault](isAsking);
    let count = 0n;

    const added = track(distant.addAndGet(1_000_000));
    await Promise.all(
      busy.map(async (counter) => {
        for (; !added.settled; count++) await counter.incrementAndGet();
      }),
    );

    expect(await added.outcome).toBeGreaterThan(1_000_000n);
    expect(await distant.get()).toBe(count + 1_000_000n);
    expect(proxy.operations.some(isAsking)).toBe(true);
    expect(proxy.operations.filter(writing('setData', '/~state')).length).toBeLessThan(30);
  },
);

describe('a barrier', () => {
  /** An action that runs until it is let go. */
  function heldAction() {
    const [started, finish] = [gate(), gate()];
    return { started, finish, run: () => (started.open(), finish.opened) };
  }

  test('is not broken in mid-action by a reset that was meant for an earlier break', async () => {
    const [quick, slow] = await world.clients(2);
    const [path, action] = [world.path(), heldAction()];
    const [ours, theirs] = [quick, slow].map((zk) => new CyclicBarrier(zk, path, 2, action.run));
    await expect(ours.await(0, MILLISECONDS)).rejects.toThrow(TimeoutError);
    const trap = world.proxyOf(slow).holdRequest(writing('setData', '/~state'));
    const reset = track(theirs.reset());
    await trap.reached;
    await ours.reset();
    const parties = Promise.all([ours.await(), ours.await()]);
    await action.started.opened;

    trap.release();
    await until(async () => reset.settled || world.proxyOf(slow).operations.some(({ watch }) => watch));
    action.finish.open();

    expect(await parties).toEqual([1, 0]);
    expect(await reset.outcome).toBeUndefined();
  });

  test('is not broken in mid-action by a reset that an earlier action left behind', async () => {
    const [zk, action] = [await world.connect(), heldAction()];
    let reset;
    const barrier = new CyclicBarrier(zk, world.path(), 1, () => {
      if (reset) return action.run();
      reset = track(action.started.opened.then(() => barrier.reset()));
    });
    await barrier.await();
    const second = barrier.await();
    await action.started.opened;
    await roundTrips(zk);
    action.finish.open();

    expect([await second, await reset.outcome]).toEqual([0, undefined]);
  });

  test('is reset after an action that outlasts a session timeout and a cut', async () => {
    const [runner, resetter] = [await world.connect(), await world.connect({ sessionTimeout: 2500 })];
    const [path, action] = [world.path(), heldAction()];
    const party = new CyclicBarrier(runner, path, 1, action.run).await();
    await action.started.opened;
    const overdueAtMs = performance.now() + resetter.sessionTimeout * 1.1;
    const reset = track(new CyclicBarrier(resetter, path, 1).reset());
    await until(() => performance.now() > overdueAtMs);

    await duringCut(world, resetter, afterDueTimers);
    action.finish.open();

    expect([await party, await reset.outcome]).toEqual([0, undefined]);
  });

  test('breaks, with no action run, if its last party gave up while cut off', async () => {
    const [first, last] = await world.clients(2);
    const path = world.path();
    let runs = 0;
    const [waiting, leaving] = [first, last].map((zk) => new CyclicBarrier(zk, path, 2, () => runs++));
    const party = track(waiting.await());
    await until(async () => (await leaving.getNumberWaiting()) === 1);
    world.proxyOf(last).refuse();
    world.proxyOf(last).dropReply('create');

    await expect(leaving.await(50, MILLISECONDS)).rejects.toThrow(OutcomeUnknownError);
    world.heal(last);

    expect(await party.outcome).toBeInstanceOf(BrokenBarrierError);
    expect(runs).toBe(0);
  });
});
