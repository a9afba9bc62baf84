/** A barrier's arrivals, actions and resets cross each other, and cuts. */
import { describe, expect, test } from 'vitest';
import {
  BrokenBarrierError,
  ClosedError,
  CyclicBarrier,
  OutcomeUnknownError,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { duringCut } from '../support/recording.js';
import { gate, roundTrips, track } from '../support/waiting.js';
import { until, useRealWorld } from '../support/world.js';
import { afterDueTimers, closeDuring, writing } from './crossing.js';

const { MILLISECONDS } = TimeUnit;
const world = useRealWorld();

describe('a barrier', () => {
  /** An action that runs until it is let go. */
  function heldAction() {
    const [started, finish] = [gate(), gate()];
    return { started, finish, run: () => (started.open(), finish.opened) };
  }

  /** One of two parties has arrived. */
  async function awaitingTheLast() {
    const [first, last] = await world.clients(2);
    const path = world.path();
    const runs: string[] = [];
    const [waiting, leaving] = [first, last].map(
      (zk) => new CyclicBarrier(zk, path, 2, () => runs.push(zk.name)),
    );
    const party = track(waiting.await());
    await until(async () => (await leaving.getNumberWaiting()) === 1);
    return { last, party, leaving, runs };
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
    const { last, party, leaving, runs } = await awaitingTheLast();
    world.proxyOf(last).refuse();
    world.proxyOf(last).dropReply('create');

    await expect(leaving.await(50, MILLISECONDS)).rejects.toThrow(OutcomeUnknownError);
    world.heal(last);

    expect(await party.outcome).toBeInstanceOf(BrokenBarrierError);
    expect(runs).toEqual([]);
  });

  test('is left alone by a party that gave up before its arrival got through', async () => {
    const zk = await world.connect();
    const barrier = new CyclicBarrier(zk, world.path(), 2);
    await barrier.isBroken();
    world.proxyOf(zk).refuse();
    world.proxyOf(zk).cutBefore('create');

    await expect(barrier.await(50, MILLISECONDS)).rejects.toThrow(OutcomeUnknownError);
    world.heal(zk);
    await barrier.reset();
    await roundTrips(zk);

    expect(await Promise.all([barrier.await(), barrier.await()])).toEqual([1, 0]);
  });

  test.each(['cutBefore', 'dropReply'] as const)(
    'runs no action for a caller that left after %s its trip',
    async (fault) => {
      const { last, party, leaving, runs } = await awaitingTheLast();
      world.proxyOf(last).refuse();
      const trap = world.proxyOf(last)[fault](writing('setData', '/~state'));
      const giveUp = new AbortController();
      const left = track(leaving.await({ signal: giveUp.signal }));
      await trap.reached;

      giveUp.abort();
      expect(await left.outcome).toBeInstanceOf(OutcomeUnknownError);
      world.heal(last);

      expect(await party.outcome).toBeInstanceOf(BrokenBarrierError);
      expect(runs).toEqual([]);
    },
  );

  test('runs no action on a closed client', async () => {
    const { last, party, leaving, runs } = await awaitingTheLast();
    const proxy = world.proxyOf(last);
    const afterTheTrip = ({ op }) => op === 'getData' && proxy.operations.some(writing('setData', '/~state'));

    expect(await closeDuring(world, last, afterTheTrip, () => leaving.await())).toBeInstanceOf(ClosedError);

    expect(await party.outcome).toBeInstanceOf(BrokenBarrierError);
    expect(runs).toEqual([]);
  });

  test('keeps its last party through an abort and a cut while the action runs', async () => {
    const [zk, action] = [await world.connect(), heldAction()];
    const giveUp = new AbortController();
    const party = track(new CyclicBarrier(zk, world.path(), 1, action.run).await({ signal: giveUp.signal }));
    await action.started.opened;

    giveUp.abort();
    await duringCut(world, zk, afterDueTimers);
    action.finish.open();

    expect(await party.outcome).toBe(0);
  });
});
