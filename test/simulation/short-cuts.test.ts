/** What a client remembers for 50 ms must never outweigh what others have done meanwhile. Virtual time keeps it fresh. */
import { describe, expect, test } from 'vitest';
import {
  BlockingQueue,
  BrokenBarrierError,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { track } from '../support/waiting.js';
import { Laboratory } from './laboratory.js';

describe('a party that has just passed', () => {
  async function passed(lab: Laboratory) {
    lab.latencyMs = 0.1;
    const clients = (await repeat(4, () => lab.connect())).map(({ zk }) => zk);
    const [a, b, c, other] = clients.map((zk) => new CyclicBarrier(zk, '/barrier', 3));
    await other.isBroken();
    /** They arrive in this order. */
    const meet = (...parties: CyclicBarrier[]) =>
      Promise.all(parties.map((party, i) => lab.sleep(2 * i).then(() => party.await())));
    expect(await meet(a, b, c)).toEqual([2, 1, 0]);
    return { a, b, c, other, meet, clients };
  }

  test('gets its index, whoever is last', () =>
    Laboratory.run(async (lab) => {
      const { a, b, c, other, meet } = await passed(lab);
      for (const order of [
        [a, b, c],
        [c, a, b],
        [other, b, a],
        [c, c, other],
      ])
        expect(await meet(...order)).toEqual([2, 1, 0]);
    }));

  test('leaves no node, whether it comes again or not', () =>
    Laboratory.run(async (lab) => {
      const { a, b, other, meet, clients } = await passed(lab);
      await meet(a, b, other);
      await lab.sleep(100);
      const folder = (await clients[0].getChildren('/barrier')).find((name) => name !== '~state');
      expect(await clients[0].getChildren(`/barrier/${folder}/arrivals`)).toEqual(['~pin']);
    }));

  test('gets its index when a reset has moved the generation', () =>
    Laboratory.run(async (lab) => {
      const { a, b, c, other, meet } = await passed(lab);
      await expect(other.await(0, TimeUnit.SECONDS)).rejects.toThrow(TimeoutError);
      await other.reset();
      expect(await meet(a, b, c)).toEqual([2, 1, 0]);
    }));

  test.each([
    ['reset', BrokenBarrierError],
    ['destroy', DestroyedError],
  ] as const)('hears of a %s', (method, error) =>
    Laboratory.run(async (lab) => {
      const { a, other } = await passed(lab);
      const party = track(a.await());
      await lab.sleep(2);
      await other[method]();
      expect(await party.outcome).toBeInstanceOf(error);
    }),
  );

  test('does not pass with one that has died', () =>
    Laboratory.run(async (lab) => {
      const { a, b, c, clients } = await passed(lab);
      const [first] = [a, b].map((party) => track(party.await()));
      await lab.sleep(2);
      lab.strike('request', 5);
      const last = track(c.await());
      await lab.sleep(2);
      await clients[1].close();
      for (const { outcome } of [first, last]) expect(await outcome).toBeInstanceOf(BrokenBarrierError);
    }));
});

describe("a queue's only writer", () => {
  test.each(['it', 'another'])('takes first the item that %s has returned', (who) =>
    Laboratory.run(async (lab) => {
      const [own, other] = (await repeat(2, () => lab.connect())).map(
        ({ zk }) => new BlockingQueue(zk, '/queue'),
      );
      await own.addAll([1, 2, 3]);
      expect(await own.take()).toBe(1);
      const failing = (who === 'it' ? own : other).withItem(() => Promise.reject(new Error('returned')));
      await expect(failing).rejects.toThrow('returned');
      expect([await own.take(), await own.take(), await own.poll()]).toEqual([2, 3, undefined]);
    }),
  );
});

test.each(['request', 'reply'] as const)(
  'a crowd counts down once each, and leaves no line, with a %s lost now and then',
  (what) =>
    Laboratory.run(async (lab) => {
      const clients = (await repeat(30, () => lab.connect())).map(({ zk }) => zk);
      const latches = clients.map((zk) => new CountDownLatch(zk, '/latch', 100));
      for (const latch of latches) await latch.getCount();
      let done = 0;
      await repeat(30, (i) => latches[i].countDown().then(() => ++done % 3 === 0 && lab.strike(what, 'cut')));
      await lab.sleep(1000);
      const folder = (await clients[0].getChildren('/latch')).find((name) => name !== '~state');
      expect([await latches[0].getCount(), await clients[0].getChildren(`/latch/${folder}`)]).toEqual([
        70,
        ['ids'],
      ]);
    }),
);
