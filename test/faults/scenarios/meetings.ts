import { firstValueFrom } from 'rxjs';
import { expect } from 'vitest';
import {
  BrokenBarrierError,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  OutcomeUnknownError,
  Semaphore,
} from 'zookeeper-concurrent';
import { until } from '../../support/world.js';
import { untilInLine } from '../../support/waiting.js';
import { started } from '../calls.js';
import { type Scenario, type Stage } from './stage.js';

async function twoGenerations({ path, each }: Stage, action?: () => unknown): Promise<void> {
  const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2, action));
  const first = started(a.await());
  await until(async () => (await seen.getNumberWaiting()) === 1);
  expect([await b.await(), await first.result]).toEqual([0, 1]);
  expect(new Set(await Promise.all([a.await(), b.await()]))).toEqual(new Set([0, 1]));
  expect(await firstValueFrom(a.state$)).toEqual({ parties: 2, waiting: 0, broken: false, generation: 2 });
  await a.destroy();
}

export const meetings: Record<string, Scenario> = {
  async 'a latch'({ path, each }) {
    const [a, b, seen] = each((zk) => new CountDownLatch(zk, path, 5));
    const opened = started(b.await());
    await a.countDown();
    await Promise.all([a.countDown({ id: 'x' }), b.countDown({ id: 'x' })]);
    await Promise.all([a.countDown(), b.countDown()]);
    expect([await seen.getCount(), await b.getCount(), opened.settled]).toEqual([1, 1, false]);
    await a.countDown({ id: 'y' });
    await opened.result;
    await a.destroy();
  },

  'a barrier': (stage) => twoGenerations(stage),

  async 'a barrier in a quick loop'({ path, each }) {
    const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2));
    await seen.isBroken();
    for (let round = 0; round < 4; round++)
      expect(new Set(await Promise.all([a.await(), b.await()]))).toEqual(new Set([0, 1]));
    expect((await firstValueFrom(seen.state$)).generation).toBe(4);
    await seen.destroy();
  },

  async 'a barrier with an action'(stage) {
    let runs = 0;
    await twoGenerations(stage, () => ++runs);
    expect(runs).toBe(2);
  },

  async 'a barrier whose action throws'({ path, each }) {
    const failure = new Error('action');
    const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2, () => Promise.reject(failure)));
    const first = started(a.await());
    await until(async () => (await seen.getNumberWaiting()) === 1);
    await expect(b.await()).rejects.toBe(failure);
    await expect(first.result).rejects.toThrow(BrokenBarrierError);
    await seen.destroy();
  },

  async 'a barrier that is abandoned and reset'({ path, each }) {
    const [a, b, seen] = each((zk) => new CyclicBarrier(zk, path, 2));
    const giveUp = new AbortController();
    const quitter = started(a.await({ signal: giveUp.signal }));
    await until(async () => (await seen.getNumberWaiting()) === 1);
    giveUp.abort();
    await expect(quitter.result).rejects.toSatisfy(
      (error) => error === giveUp.signal.reason || error instanceof OutcomeUnknownError,
    );
    await until(() => seen.isBroken());
    await expect(b.await()).rejects.toThrow(BrokenBarrierError);
    await b.reset();
    const waiter = started(a.await());
    await until(async () => (await seen.getNumberWaiting()) === 1);
    await b.reset();
    await expect(waiter.result).rejects.toThrow(BrokenBarrierError);
    expect(new Set(await Promise.all([a.await(), b.await()]))).toEqual(new Set([0, 1]));
    await seen.destroy();
  },

  async 'a destroy under a waiter'({ path, observer, each }) {
    const [a, b] = each((zk) => new Semaphore(zk, path, 0));
    const waiter = started(b.acquire());
    await untilInLine(observer, path, 1);
    await a.destroy();
    await expect(waiter.result).rejects.toThrow(DestroyedError);
    const [afresh] = each((zk) => new CountDownLatch(zk, path, 1));
    await untilInLine(observer, path, 0);
    expect(await afresh.getCount()).toBe(1);
    await afresh.destroy();
  },
};
