import { expect } from 'vitest';
import { ConcurrentMap, Mutex } from 'zookeeper-concurrent';
import { neighboursOf, untilComputing } from '../../support/map-nodes.js';
import { gate } from '../../support/waiting.js';
import { repeat, started } from '../calls.js';
import type { Scenario } from './stage.js';

const sum = (a: number, b: number) => a + b;
const [NEIGHBOUR] = neighboursOf('k', 1);

export const map: Record<string, Scenario> = {
  async 'a key of a map that two write'({ path, each }) {
    const [a, b, seen] = each((zk) => new ConcurrentMap<number>(zk, path));
    expect([await a.put('k', 1), await seen.put(NEIGHBOUR, 0)]).toEqual([undefined, undefined]);
    // Another key's removal makes the next write of `a` go behind a pin.
    await seen.remove(NEIGHBOUR);
    expect(await a.replace('k', 1, 2)).toBe(true);
    expect(new Set(await repeat(2, (i) => [a, b][i].merge('k', 1, sum)))).toEqual(new Set([3, 4]));
    expect([await b.remove('k'), await a.get('k')]).toEqual([4, undefined]);
    await seen.destroy();
  },

  async 'a value that one computes after another has failed'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new ConcurrentMap<string>(zk, path));
    await seen.remove('k');
    const [begun, failure] = [gate(), gate()];
    const first = started(a.computeIfAbsent('k', () => (begun.open(), failure.opened as Promise<string>)));
    await begun.opened;
    let runs = 0;
    const next = started(repeat(2, (i) => [b, seen][i].computeIfAbsent('k', () => `run ${++runs}`)));
    await untilComputing(observer, path, 'k', 3);
    failure.open(Promise.reject(new Error('no')));
    await expect(first.result).rejects.toThrow('no');
    expect([await next.result, runs]).toEqual([['run 1', 'run 1'], 1]);
    await seen.destroy();
  },

  async 'a map that is written under a hold, and destroyed'({ path, each }) {
    const [a, b] = each((zk) => new ConcurrentMap<number>(zk, `${path}/map`));
    const [mutex] = each((zk) => new Mutex(zk, `${path}/lock`));
    expect(await mutex.withLock((ifHeld) => a.merge('k', 1, sum, { ifHeld }))).toBe(1);
    await b.destroy();
  },
};
