import { describe, expect, test } from 'vitest';
import { BrokenBarrierError, ClosedError, CyclicBarrier, TimeoutError, TimeUnit } from 'zookeeper-concurrent';
import { record, untilWatches, untilWatching } from '../support/recording.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import { gate, roundTrips, track } from '../support/waiting.js';

const { MILLISECONDS } = TimeUnit;

/** Arrives, and returns once the barrier counts the arrival. */
async function arrive(barrier, ...args) {
  const before = await barrier.getNumberWaiting();
  const party = track(barrier.await(...args));
  await until(async () => (await barrier.getNumberWaiting()) > before);
  return party;
}

const outcomesOf = (parties) => Promise.all(parties.map(({ outcome }) => outcome));
const meet = async (barriers) =>
  (await Promise.all(barriers.map((each) => each.await()))).sort((x, y) => x - y);

onBothEnsembles((world) => {
  describe('a CyclicBarrier', () => {
    async function setUp(parties, action?) {
      const clients = await world.clients(3);
      const path = world.path();
      const all = clients.map(
        (zk) => new CyclicBarrier(zk, path, parties, action && (() => action(zk.name))),
      );
      const [a, b, c] = all;
      return { clients, path, all, a, b, c };
    }

    test('holds parties until the last arrives, and gives each its arrival index', async () => {
      const { a, b, c } = await setUp(3);
      using states = record(c.state$);
      const early = [await arrive(a), await arrive(b, 2 ** 31 + 1, MILLISECONDS)];
      await expect
        .poll(() => states.values.at(-1))
        .toEqual({ parties: 3, waiting: 2, broken: false, generation: 0 });
      expect([c.getParties(), ...early.map(({ settled }) => settled)]).toEqual([3, false, false]);
      expect([await c.await(), ...(await outcomesOf(early))]).toEqual([0, 2, 1]);
      await expect
        .poll(() => states.values.at(-1))
        .toEqual({ parties: 3, waiting: 0, broken: false, generation: 1 });
    });

    test('can be used again and again, and tells a non-party of every trip', async () => {
      const { a, b, c } = await setUp(2);
      await meet([a, b]);
      await untilWatches(world, 0);
      using trips = record(c.trips$);
      await untilWatching(world);
      for (let i = 0; i < 4; i++) expect(await meet([a, b])).toEqual([0, 1]);
      await expect.poll(() => trips.values).toEqual([2, 3, 4, 5]);
    });

    test('lets the last party through even with no time to wait', async () => {
      const { a, b } = await setUp(2);
      const first = await arrive(a);
      expect([await b.await(0, MILLISECONDS), await first.outcome]).toEqual([0, 1]);
    });

    test('with one party never waits, and runs its action each time', async () => {
      let runs = 0;
      const { a } = await setUp(1, () => runs++);
      expect([await a.await(), await a.await(-1, MILLISECONDS), runs]).toEqual([0, 0, 2]);
    });

    test('puts surplus arrivals in the next generation', async () => {
      let runs = 0;
      const { a, b, c } = await setUp(3, () => runs++);
      const parties = [a, b, c, a, b, c, a].map((each) => track(each.await()));
      await until(() => parties.filter(({ settled }) => settled).length === 6);
      expect([runs, await a.getNumberWaiting()]).toEqual([2, 1]);
      expect(await meet([b, c])).toEqual([0, 1]);
      expect((await outcomesOf(parties)).sort((x, y) => x - y)).toEqual([0, 0, 1, 1, 2, 2, 2]);
    });

    test('runs its action once, in the last party, and nobody passes or aborts until it ends', async () => {
      const ran: string[] = [];
      const { open, opened } = gate();
      const { clients, a, b } = await setUp(2, (name) => ran.push(name) && opened);
      const giveUp = new AbortController();
      const parties = [await arrive(a, { signal: giveUp.signal }), track(b.await(1, MILLISECONDS))];
      await until(() => ran.length > 0);
      giveUp.abort();
      await Promise.all(clients.map(roundTrips));
      expect(parties.map(({ settled }) => settled)).toEqual([false, false]);
      open();
      expect([await outcomesOf(parties), ran, await a.isBroken()]).toEqual([[1, 0], ['c1'], false]);
    });

    test('lets a running action finish, and its generation pass, before a reset()', async () => {
      let runs = 0;
      const { open, opened } = gate();
      const { clients, a, b, c } = await setUp(2, () => ++runs && opened);
      const parties = [await arrive(a), track(b.await())];
      await until(() => runs === 1);
      const reset = track(c.reset());
      await roundTrips(clients[2]);
      expect(reset.settled).toBe(false);
      open();
      expect(await outcomesOf([...parties, reset])).toEqual([1, 0, undefined]);
      expect([runs, await meet([a, c])]).toEqual([1, [0, 1]]);
    });

    test('can be reset from its own action, which turns that generation away', async () => {
      const { a, b } = await setUp(2, () => a.reset());
      const parties = [await arrive(b), track(a.await())];
      expect(await outcomesOf(parties)).toEqual(Array(2).fill(expect.any(BrokenBarrierError)));
      expect(await b.isBroken()).toBe(false);
    });

    test('passes the tripping generation, and breaks the next, when a surplus party times out', async () => {
      let runs = 0;
      const { open, opened } = gate();
      const { a, b, c } = await setUp(2, () => ++runs && opened);
      const parties = [await arrive(a), track(b.await())];
      await until(() => runs === 1);
      await expect(c.await(1, MILLISECONDS)).rejects.toThrow(TimeoutError);
      open();
      expect([await outcomesOf(parties), await c.isBroken()]).toEqual([[1, 0], true]);
    });

    test('breaks when its action fails, and the last party gets the error', async () => {
      const failure = new Error('the action failed');
      const { a, b } = await setUp(2, () => Promise.reject(failure));
      const first = await arrive(a);
      await expect(b.await()).rejects.toBe(failure);
      expect(await first.outcome).toBeInstanceOf(BrokenBarrierError);
      expect(await a.isBroken()).toBe(true);
    });

    test.each([
      ['times out', (barrier) => barrier.await(10, MILLISECONDS), TimeoutError],
      ['has no time to wait', (barrier) => barrier.await(0, MILLISECONDS), TimeoutError],
      ['comes aborted', (barrier) => barrier.await({ signal: AbortSignal.abort(new URIError()) }), URIError],
      [
        'aborts',
        async (barrier) => {
          const giveUp = new AbortController();
          const party = await arrive(barrier, { signal: giveUp.signal });
          giveUp.abort(new URIError());
          throw await party.outcome;
        },
        URIError,
      ],
    ])('stays broken until reset() when a party %s', async (_, giveUp, ownError) => {
      const { path, all, a, b, c } = await setUp(3);
      const first = await arrive(a);
      await expect(giveUp(b)).rejects.toThrow(ownError);
      expect(await first.outcome).toMatchObject({ name: 'BrokenBarrierError', code: 'BROKEN_BARRIER', path });
      await expect(c.await()).rejects.toThrow(BrokenBarrierError);
      expect([await c.isBroken(), await c.getNumberWaiting()]).toEqual([true, 0]);
      await c.reset();
      expect(await a.isBroken()).toBe(false);
      expect(await meet(all)).toEqual([0, 1, 2]);
    });

    test('is broken by an aborted signal even when that party could have tripped it', async () => {
      const { a } = await setUp(1);
      const signal = AbortSignal.abort();
      await expect(a.await({ signal })).rejects.toBe(signal.reason);
      expect(await a.isBroken()).toBe(true);
    });

    test('turns its waiters away on reset(), and is whole afterwards', async () => {
      const { all, a, b, c } = await setUp(3);
      await c.reset();
      const parties = [await arrive(a), await arrive(b)];
      await c.reset();
      expect(await outcomesOf(parties)).toEqual(Array(2).fill(expect.any(BrokenBarrierError)));
      expect([await c.isBroken(), await c.getNumberWaiting()]).toEqual([false, 0]);
      expect(await meet(all)).toEqual([0, 1, 2]);
    });

    test('breaks when a party closes its client, even with nobody there to see it', async () => {
      const { clients, a, b } = await setUp(2);
      const first = await arrive(a);
      await clients[0].close();
      expect(await first.outcome).toBeInstanceOf(ClosedError);
      expect(await b.isBroken()).toBe(true);
      await expect(b.await()).rejects.toThrow(BrokenBarrierError);
    });

    test('breaks when the party that runs the action goes', async () => {
      let runs = 0;
      const { clients, a, b } = await setUp(2, () => ++runs && gate().opened);
      const parties = [await arrive(a), track(b.await())];
      await until(() => runs === 1);
      await clients[1].close();
      expect(await outcomesOf(parties)).toEqual([expect.any(BrokenBarrierError), expect.any(ClosedError)]);
    });

    test("breaks for everyone when an arrived party's session expires", async () => {
      const { path, a } = await setUp(3);
      const zk = await world.connect(SHORT_SESSION);
      const parties = [await arrive(a), await arrive(new CyclicBarrier(zk, path, 3))];
      await world.expire(zk);
      expect(await outcomesOf(parties)).toEqual(Array(2).fill(expect.any(BrokenBarrierError)));
    });
  });
});
