import { firstValueFrom } from 'rxjs';
import { expect } from 'vitest';
import { Phaser } from 'zookeeper-concurrent';
import { HookedPhaser } from '../../support/hooked-phaser.js';
import { until } from '../../support/world.js';
import { started } from '../calls.js';
import type { Scenario } from './stage.js';

export const phaser: Record<string, Scenario> = {
  async 'a phaser'({ path, each }) {
    const [a, b, seen] = each((zk) => new Phaser(zk, path, 1));
    expect(await b.bulkRegister(2)).toBe(0);
    const first = started(a.arriveAndAwaitAdvance());
    expect(await b.arriveAndDeregister()).toBe(0);
    await until(async () => (await seen.getUnarrivedParties()) === 1);
    expect([first.settled, await b.arrive(), await first.result]).toEqual([false, 0, 1]);
    expect(await firstValueFrom(seen.state$)).toMatchObject({ phase: 1, registered: 2, arrived: 0 });
    const waiter = started(b.awaitAdvance(1));
    await a.forceTermination();
    expect(await waiter.result).toBe(1 - 2 ** 31);
    await a.destroy();
  },

  async 'a phaser whose onAdvance throws, and is run again'({ path, each }) {
    const failure = new Error('onAdvance');
    let runs = 0;
    const hook = () => (++runs === 1 ? Promise.reject(failure) : false);
    const [a, b, seen] = each((zk) => new HookedPhaser(zk, path, 2, hook));
    const first = started(a.arriveAndAwaitAdvance());
    await until(async () => (await seen.getArrivedParties()) === 1);
    await expect(b.arrive()).rejects.toBe(failure);
    expect([await b.register(), await first.result, runs]).toEqual([1, 1, 2]);
    expect(await seen.getUnarrivedParties()).toBe(3);
    await seen.destroy();
  },

  async 'a phaser that the first party to pass destroys'({ path, each }) {
    const [a, b, seen] = each((zk) => new Phaser(zk, path, 2));
    await Promise.all([a.getPhase(), b.getPhase()]);
    const passed = [a.arriveAndAwaitAdvance(), b.arriveAndAwaitAdvance()];
    await Promise.race(passed);
    await seen.destroy();
    expect(await Promise.all(passed)).toEqual([1, 1]);
  },
};
