import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { DestroyedError, IllegalStateError, Phaser, TimeoutError, TimeUnit } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { duringCut, record, untilWatches, upTo } from '../support/recording.js';
import { roundTrips, track } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const { MILLISECONDS, MINUTES } = TimeUnit;
const ENDED = -(2 ** 31);

/** The phase, and the parties that are registered, arrived and unarrived. */
const countsOf = (phaser: Phaser) =>
  Promise.all([
    phaser.getPhase(),
    phaser.getRegisteredParties(),
    phaser.getArrivedParties(),
    phaser.getUnarrivedParties(),
  ]);

onBothEnsembles((world) => {
  describe('a Phaser', () => {
    async function setUp(parties?: number) {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [phaser, remote] = [zk, other].map((client) => new Phaser(client, path, parties));
      return { zk, other, path, phaser, remote };
    }

    test('advances when the last party arrives, whoever makes the calls', async () => {
      const { phaser, remote } = await setUp(3);
      expect([await phaser.arrive(), await phaser.arrive()]).toEqual([0, 0]);
      expect(await countsOf(remote)).toEqual([0, 3, 2, 1]);
      expect(await remote.arrive()).toBe(0);
      expect(await countsOf(phaser)).toEqual([1, 3, 0, 3]);
    });

    test('holds its waiters until then, and gives them the new phase', async () => {
      const { zk, phaser, remote } = await setUp(2);
      const waiters = [
        phaser.arriveAndAwaitAdvance(),
        phaser.awaitAdvance(0),
        phaser.awaitAdvanceInterruptibly(0),
        remote.awaitAdvanceInterruptibly(0, 1, MINUTES),
      ].map(track);
      await untilWatches(world, 2);
      await roundTrips(zk);
      expect(waiters.filter(({ settled }) => settled)).toEqual([]);
      expect(await remote.arriveAndAwaitAdvance()).toBe(1);
      expect(await Promise.all(waiters.map(({ outcome }) => outcome))).toEqual([1, 1, 1, 1]);
    });

    test('keeps parties of several clients in step, phase after phase', async () => {
      const path = world.path();
      const phasers = (await world.clients(3)).map((zk) => new Phaser(zk, path, 9));
      const log: number[] = [];
      await repeat(9, async (party) => {
        for (const phase of upTo(8)) {
          log.push(phase);
          expect(await phasers[party % 3].arriveAndAwaitAdvance()).toBe(phase + 1);
        }
      });
      expect(log).toEqual(upTo(72).map((i) => Math.floor(i / 9)));
    });

    test('waits for a party that registers midway, and no longer for one that has left', async () => {
      const { phaser, remote } = await setUp(2);
      await phaser.arrive();
      expect([await remote.register(), await remote.bulkRegister(2), await remote.bulkRegister(0)]).toEqual([
        0, 0, 0,
      ]);
      expect(await countsOf(phaser)).toEqual([0, 5, 1, 4]);
      expect(await remote.arriveAndDeregister()).toBe(0);
      expect(await countsOf(phaser)).toEqual([0, 4, 1, 3]);
      await repeat(3, () => phaser.arriveAndDeregister());
      expect([await countsOf(remote), await remote.register()]).toEqual([[1, 1, 0, 1], 1]);
    });

    test('ends when its last party deregisters, and then answers every call at once', async () => {
      const { phaser, remote } = await setUp(1);
      await phaser.arrive();
      const waiter = track(remote.awaitAdvance(1));
      await untilWatches(world, 1);
      expect([await phaser.isTerminated(), await phaser.arriveAndDeregister()]).toEqual([false, 1]);
      const answers = await Promise.all([
        waiter.outcome,
        remote.register(),
        remote.bulkRegister(2),
        remote.arrive(),
        remote.arriveAndDeregister(),
        remote.arriveAndAwaitAdvance(),
        remote.awaitAdvance(2),
      ]);
      expect(new Set(answers)).toEqual(new Set([ENDED + 2]));
      expect([await remote.isTerminated(), await countsOf(remote)]).toEqual([true, [ENDED + 2, 0, 0, 0]]);
    });

    test('lets its waiters go when it is forced to end, and keeps its numbers', async () => {
      const { phaser, remote } = await setUp(3);
      const waiter = track(phaser.arriveAndAwaitAdvance());
      await untilWatches(world, 1);
      await remote.forceTermination();
      await remote.forceTermination();
      expect([await waiter.outcome, await countsOf(phaser)]).toEqual([ENDED, [ENDED, 3, 1, 2]]);
    });

    test('does not wait for another phase than the current one, and gives a negative one back', async () => {
      const { phaser } = await setUp(1);
      await phaser.arrive();
      const signal = AbortSignal.abort();
      const answers = [0, 7, -5].flatMap((phase) => [
        phaser.awaitAdvance(phase),
        phaser.awaitAdvanceInterruptibly(phase, 0, MILLISECONDS),
        phaser.awaitAdvanceInterruptibly(phase, { signal }),
      ]);
      expect(await Promise.all(answers)).toEqual([1, 1, 1, 1, 1, 1, -5, -5, -5]);
    });

    test('is not changed by a wait that times out or is aborted', async () => {
      const { phaser, remote } = await setUp(2);
      await phaser.arrive();
      const giveUp = new AbortController();
      const { signal } = giveUp;
      const [quitter, patient] = [
        phaser.awaitAdvanceInterruptibly(0, { signal }),
        phaser.awaitAdvance(0),
      ].map(track);
      for (const timeout of [-1, 0, 10])
        await expect(phaser.awaitAdvanceInterruptibly(0, timeout, MILLISECONDS)).rejects.toThrow(
          TimeoutError,
        );
      giveUp.abort();
      expect(await quitter.outcome).toBe(signal.reason);
      await expect(phaser.awaitAdvanceInterruptibly(0, { signal })).rejects.toBe(signal.reason);
      expect(await countsOf(remote)).toEqual([0, 2, 1, 1]);
      await remote.arrive();
      expect(await patient.outcome).toBe(1);
    });

    test('refuses an arrival with no party, and a party past 65,535', async () => {
      const { phaser } = await setUp();
      for (const arrive of ['arrive', 'arriveAndDeregister', 'arriveAndAwaitAdvance'] as const)
        await expect(phaser[arrive]()).rejects.toThrow(IllegalStateError);
      await expect(phaser.bulkRegister(65_536)).rejects.toThrow(IllegalStateError);
      await phaser.bulkRegister(65_535);
      await expect(phaser.register()).rejects.toThrow('at most 65535 parties');
      expect(await countsOf(phaser)).toEqual([0, 65_535, 0, 65_535]);
    });

    test('refuses bad arguments', async () => {
      const { zk, path, phaser } = await setUp(1);
      for (const parties of [-1, 65_536, 0.5])
        expect(() => new Phaser(zk, path, parties)).toThrow(RangeError);
      expect(() => new Phaser(zk, path, phaser as any)).toThrow(TypeError);
      await expect(phaser.bulkRegister(-1)).rejects.toThrow(RangeError);
      await expect(phaser.awaitAdvance(undefined as any)).rejects.toThrow(TypeError);
      await expect(phaser.awaitAdvanceInterruptibly(0, { timeout: 1 } as any)).rejects.toThrow(TypeError);
      expect(await zk.exists(path)).toBeNull();
    });

    test('refuses a timeout, a signal or a count that it would have to ignore', async () => {
      const { zk, path, phaser } = await setUp(1);
      const untyped: any = phaser;
      await expect(untyped.register(3)).rejects.toThrow('use bulkRegister');
      for (const bound of [[1, MINUTES], [{ timeout: 1 }], [{ signal: AbortSignal.abort() }]]) {
        await expect(untyped.arriveAndAwaitAdvance(...bound)).rejects.toThrow(TypeError);
        await expect(untyped.awaitAdvance(0, ...bound)).rejects.toThrow('use awaitAdvanceInterruptibly');
      }
      expect(await zk.exists(path)).toBeNull();
    });

    test('takes its parties from the object that creates it', async () => {
      const { other, path, phaser } = await setUp(2);
      await phaser.getPhase();
      expect(await countsOf(new Phaser(other, path, 9))).toEqual([0, 2, 0, 2]);
    });

    test('is not created, with no parties, by an onlooker who comes first', async () => {
      const { zk, other, path, phaser: onlooker } = await setUp();
      expect(await countsOf(onlooker)).toEqual([0, 0, 0, 0]);
      const waiter = track(onlooker.awaitAdvance(0));
      await untilWatches(world, 1);
      expect(await zk.exists(path)).toBeNull();
      const party = new Phaser(other, path, 2);
      await party.arrive();
      await party.arrive();
      expect(await waiter.outcome).toBe(1);
    });

    test("counts one object's calls in their order", async () => {
      const { phaser } = await setUp();
      const calls = [phaser.register(), phaser.arriveAndAwaitAdvance(), phaser.arrive(), phaser.register()];
      expect(await Promise.all(calls)).toEqual([0, 1, 1, 2]);
    });

    test('wraps its phase around to 0', async () => {
      const { zk, path, phaser } = await setUp(1);
      await phaser.getPhase();
      const { data } = (await zk.getData(`${path}/~state`))!;
      await zk.setData(`${path}/~state`, String(data).replace('"phase":0', `"phase":${2 ** 31 - 1}`));
      expect([await phaser.arriveAndAwaitAdvance(), await phaser.isTerminated()]).toEqual([0, false]);
    });

    test('lets a waiter pass that is several phases behind, with a new session', async () => {
      const { path, remote } = await setUp(1);
      const zk = await world.connect(SHORT_SESSION);
      const waiter = track(new Phaser(zk, path, 1).awaitAdvance(0));
      await untilWatches(world, 1);
      await world.expire(zk);
      await duringCut(world, zk, () => repeat(3, () => remote.arrive()));
      expect(await waiter.outcome).toBe(3);
    });

    test.each([
      [2, 1],
      [3, expect.any(DestroyedError)],
    ])(
      'of %i that is destroyed after two arrivals gives a party that was cut off %s',
      async (parties, expected) => {
        const { zk, other, path, phaser, remote } = await setUp(parties);
        const party = track(phaser.arriveAndAwaitAdvance());
        await untilWatches(world, 1);
        await duringCut(world, zk, () => remote.arrive().then(() => remote.destroy()));
        expect(await party.outcome).toEqual(expected);
        await expect(phaser.register()).rejects.toThrow(DestroyedError);
        await expect.poll(() => other.exists(path)).toBeNull();
      },
    );

    test('may be destroyed by the first party to pass', async () => {
      const clients = await world.clients(4);
      for (const path of upTo(5).map(() => world.path())) {
        const phasers = clients.map((zk) => new Phaser(zk, path, 4));
        const passed = phasers.map((phaser) => phaser.arriveAndAwaitAdvance());
        await Promise.race(passed.map((each, i) => each.then(() => phasers[i]))).then((first) =>
          first.destroy(),
        );
        expect(await Promise.all(passed)).toEqual([1, 1, 1, 1]);
      }
    });

    test('can be destroyed although someone has deleted its bell', async () => {
      const { zk, path, phaser } = await setUp(1);
      await phaser.getPhase();
      const folder = (await zk.getChildren(path)).find((name) => name !== '~state');
      // Or the server might reap the folder, which is a container.
      await zk.create(`${path}/${folder}/other`);
      await zk.delete(`${path}/${folder}/bell`);
      await phaser.destroy();
      expect(await zk.exists(`${path}/~state`)).toBeNull();
    });

    test('shows each change on state$, and its last sight in toString', async () => {
      const { path, phaser, remote } = await setUp(2);
      expect(String(remote)).toBe(`Phaser(${path})[phase = 0 parties = 2 arrived = 0, as last seen]`);
      expect(inspect(remote)).toBe(`Phaser { path: '${path}' }`);
      using states = record(phaser.state$);
      await states.started();
      for (const change of ['arrive', 'arriveAndDeregister', 'forceTermination'] as const) {
        const { length } = states.values;
        await remote[change]();
        await until(() => states.values.length > length);
      }
      expect(states.values).toEqual([
        { phase: 0, registered: 2, arrived: 0, unarrived: 2, terminated: false },
        { phase: 0, registered: 2, arrived: 1, unarrived: 1, terminated: false },
        { phase: 1, registered: 1, arrived: 0, unarrived: 1, terminated: false },
        { phase: ENDED + 1, registered: 1, arrived: 0, unarrived: 1, terminated: true },
      ]);
      for (const each of [phaser, remote]) expect(String(each)).toContain(`phase = ${ENDED + 1} parties = 1`);
    });
  });
});
