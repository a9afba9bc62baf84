/** A phaser's `onAdvance`, overridden. */
import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  CountDownLatch,
  IllegalStateError,
  Phaser,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { HookedPhaser, type Hook } from '../support/hooked-phaser.js';
import { untilWatches } from '../support/recording.js';
import { gate, roundTrips, track, warningsAbout } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const { MILLISECONDS } = TimeUnit;
const ENDED = -(2 ** 31);

onBothEnsembles((world) => {
  describe('onAdvance', () => {
    /** `runs` lists who has begun a run, and with what. */
    async function setUp(parties: number, hooks: { a: Hook; b: Hook }, optionsOfA = {}) {
      const [zk, other] = [await world.connect(optionsOfA), await world.connect()];
      const path = world.path();
      const runs: string[] = [];
      const make = (client, name: 'a' | 'b') =>
        new HookedPhaser(client, path, parties, (phase, registered) => {
          runs.push(`${name} ${phase} ${registered}`);
          return hooks[name](phase, registered);
        });
      return { zk, other, path, runs, a: make(zk, 'a'), b: make(other, 'b') };
    }

    const goOn = () => false;

    test('runs once a phase, in the last arrival, and may end the phaser', async () => {
      const hook = (phase) => phase === 1;
      const { runs, a, b } = await setUp(3, { a: hook, b: hook });
      for (const arrive of [() => a.arrive(), () => a.arrive(), () => b.arriveAndDeregister()])
        await arrive();
      const waiter = track(b.arriveAndAwaitAdvance());
      await untilWatches(world, 1);
      // Java's last party gets the next number, although the phaser has ended.
      expect([await a.arriveAndAwaitAdvance(), await waiter.outcome]).toEqual([2, ENDED + 2]);
      expect([runs, await b.getRegisteredParties()]).toEqual([['b 0 2', 'a 1 2'], 2]);
    });

    test('keeps a phaser with no parties going, if it says so', async () => {
      const { a, b } = await setUp(1, { a: goOn, b: goOn });
      await a.arriveAndDeregister();
      expect([await b.isTerminated(), await b.register(), await b.arrive()]).toEqual([false, 1, 1]);
    });

    test('runs once a phase among many arrivals at once', async () => {
      const hook = async () => false;
      const { runs, a, b } = await setUp(10, { a: hook, b: hook });
      await repeat(10, async (party) => {
        for (let phase = 0; phase < 5; phase++) await (party % 2 ? a : b).arriveAndAwaitAdvance();
      });
      expect(runs.map((run) => run.slice(2))).toEqual(['0 10', '1 10', '2 10', '3 10', '4 10']);
    });

    test('holds up the last arrival, waiters and registrations, but no query or timeout', async () => {
      const verdict = gate<boolean>();
      const { other, runs, a, b } = await setUp(1, { a: () => verdict.opened, b: goOn });
      const last = track(a.arrive());
      await until(() => runs.length > 0);
      const held = [last, track(b.awaitAdvance(0)), track(b.register())];
      expect([await b.getPhase(), await b.getUnarrivedParties(), await b.bulkRegister(0)]).toEqual([0, 0, 0]);
      await expect(b.arrive()).rejects.toThrow(IllegalStateError);
      await expect(b.awaitAdvanceInterruptibly(0, 5, MILLISECONDS)).rejects.toThrow(TimeoutError);
      await roundTrips(other);
      expect(held.filter(({ settled }) => settled)).toEqual([]);
      verdict.open(false);
      expect(await Promise.all(held.map(({ outcome }) => outcome))).toEqual([0, 1, 1]);
      expect([runs, await a.getUnarrivedParties()]).toEqual([['a 0 1'], 2]);
    });

    test('does not keep a phaser from being ended, nor bring it back', async () => {
      const verdict = gate<boolean>();
      const { runs, a, b } = await setUp(1, { a: () => verdict.opened, b: goOn });
      const last = track(a.arriveAndAwaitAdvance());
      await until(() => runs.length > 0);
      const registered = track(b.register());
      await untilWatches(world, 2);
      await b.forceTermination();
      expect(await registered.outcome).toBe(ENDED);
      verdict.open(false);
      expect([await last.outcome, await b.getPhase()]).toEqual([ENDED, ENDED]);
    });

    test('may look at its phaser, and is refused what would wait for itself', async () => {
      let seen;
      const hook = async (phase) => {
        const calls = [a.getArrivedParties(), a.register(), b.awaitAdvance(phase), a.awaitAdvance(phase + 1)];
        seen = await Promise.all(calls.map((call) => track(call).outcome));
        return false;
      };
      const { a, b } = await setUp(1, { a: hook, b: goOn });
      expect(await a.arriveAndAwaitAdvance()).toBe(1);
      expect(seen).toEqual([1, expect.any(IllegalStateError), expect.any(IllegalStateError), 0]);
    });

    test('rejects each call that runs it and sees it throw, and no phase passes until it succeeds', async () => {
      const failure = new Error('not yet');
      let isMended = false;
      const hook = () => (isMended ? false : Promise.reject(failure));
      const { runs, a, b } = await setUp(2, { a: hook, b: hook });
      const waiter = track(b.arriveAndAwaitAdvance());
      await untilWatches(world, 1);
      await expect(a.arrive()).rejects.toBe(failure);
      expect([await waiter.outcome, await a.getPhase()]).toEqual([failure, 0]);
      await expect(a.arrive()).rejects.toThrow('call awaitAdvance(0) first');
      isMended = true;
      expect([await a.awaitAdvance(0), runs]).toEqual([1, ['a 0 2', 'b 0 2', 'a 0 2']]);
    });

    test('is never skipped by an onlooker with the default, once it has thrown', async () => {
      const { other, path, a } = await setUp(1, { a: () => Promise.reject(new Error('no')), b: goOn });
      await expect(a.arrive()).rejects.toThrow('no');
      const looking = new Phaser(other, path).awaitAdvanceInterruptibly(0, 1200, MILLISECONDS);
      await expect(looking).rejects.toThrow(TimeoutError);
    });

    test('runs in one waiting process if that of the last arrival ends first', async () => {
      const { zk, path, runs, a, b } = await setUp(3, { a: () => gate<boolean>().opened, b: goOn });
      const onlooker = new Phaser(await world.connect(), path);
      const waiters = [onlooker.awaitAdvance(0), b.arriveAndAwaitAdvance(), b.arriveAndAwaitAdvance()].map(
        track,
      );
      await until(async () => (await a.getArrivedParties()) === 2);
      track(a.arrive());
      await until(() => runs.length > 0);
      await zk.close();
      expect(await Promise.all(waiters.map(({ outcome }) => outcome))).toEqual([1, 1, 1]);
      expect(runs).toEqual(['a 0 3', 'b 0 3']);
    });

    test('is waited for by a drain, and may wait meanwhile, while a new waiting party is refused', async () => {
      const hook = () => new CountDownLatch(zk, `${path}/go`, 1).await().then(goOn);
      const { zk, other, path, runs, a, b } = await setUp(1, { a: hook, b: goOn });
      const last = track(a.arriveAndAwaitAdvance());
      await until(() => runs.length > 0);
      const waiter = track(b.awaitAdvance(0));
      const closed = zk.close({ drain: 60_000 });
      await expect(a.arriveAndAwaitAdvance()).rejects.toThrow(ClosedError);
      await new CountDownLatch(other, `${path}/go`, 1).countDown();
      await closed;
      expect([await last.outcome, await waiter.outcome, runs]).toEqual([1, 1, ['a 0 1']]);
    });

    test('runs in the next to register, if nobody was waiting', async () => {
      const { zk, runs, a, b } = await setUp(1, { a: () => gate<boolean>().opened, b: goOn });
      track(a.arrive());
      await until(() => runs.length > 0);
      await zk.close();
      expect([await b.register(), runs]).toEqual([1, ['a 0 1', 'b 0 1']]);
    });

    test('is not skipped by an onlooker with the default, who leaves it to an object that comes a moment later', async () => {
      const { zk, other, path, runs, a, b } = await setUp(1, { a: () => gate<boolean>().opened, b: goOn });
      track(a.arrive());
      await until(() => runs.length > 0);
      await zk.close();
      const looking = new Phaser(other, path).awaitAdvanceInterruptibly(0, 50, MILLISECONDS);
      await expect(looking).rejects.toThrow(TimeoutError);
      expect([await b.awaitAdvance(0), runs]).toEqual([1, ['a 0 1', 'b 0 1']]);
    });

    test('gives way to the default if only such an object waits, however briefly at a time', async () => {
      const { zk, other, path, runs, a } = await setUp(1, { a: () => gate<boolean>().opened, b: goOn });
      track(a.arrive());
      await until(() => runs.length > 0);
      await zk.close();
      const onlooker = new Phaser(other, path);
      await expect
        .poll(() => track(onlooker.awaitAdvanceInterruptibly(0, 100, MILLISECONDS)).outcome)
        .toBe(1);
    });

    test('has no say once another process has taken its place', async () => {
      const [stale, fresh] = [gate<boolean>(), gate<boolean>()];
      const hooks = { a: () => stale.opened, b: () => fresh.opened };
      const { zk, runs, a, b } = await setUp(1, hooks, SHORT_SESSION);
      const last = track(a.arrive());
      await until(() => runs.length === 1);
      const waiter = track(b.awaitAdvance(0));
      await world.expire(zk);
      await until(() => runs.length === 2);
      stale.open(true);
      for (const _ of [1, 2]) await roundTrips(zk);
      expect([last.settled, await b.getPhase()]).toEqual([false, 0]);
      fresh.open(false);
      expect([await last.outcome, await waiter.outcome, await a.getPhase()]).toEqual([0, 1, 1]);
    });

    test('still counts after an expiry, if nobody has taken its place', async () => {
      const verdict = gate<boolean>();
      const { zk, runs, a } = await setUp(1, { a: () => verdict.opened, b: goOn }, SHORT_SESSION);
      const last = track(a.arriveAndAwaitAdvance());
      await until(() => runs.length === 1);
      await world.expire(zk);
      verdict.open(false);
      expect([await last.outcome, runs]).toEqual([1, ['a 0 1']]);
    });

    test('goes on when the waiter that runs it leaves, and then warns if it throws', async () => {
      const verdicts = [gate<boolean>(), gate<boolean>()];
      const hooks = {
        a: () => Promise.reject(new Error('first')),
        b: () => verdicts[runs.length - 2].opened,
      };
      const { path, runs, a, b } = await setUp(1, hooks);
      const warnings = warningsAbout(path);
      await expect(a.arrive()).rejects.toThrow('first');
      const poll = () =>
        expect(b.awaitAdvanceInterruptibly(0, 20, MILLISECONDS)).rejects.toThrow(TimeoutError);
      await until(() => poll().then(() => runs.length === 2));
      verdicts[0].open(Promise.reject(new Error('second')));
      await expect.poll(() => warnings).toEqual([`${path}: onAdvance threw Error: second`]);
      await until(() => poll().then(() => runs.length === 3));
      verdicts[1].open(false);
      await expect.poll(() => a.getPhase()).toBe(1);
    });
  });
});
