import { expect } from 'vitest';
import { BlockingQueue, IllegalStateError, NoSuchElementError } from 'zookeeper-concurrent';
import { upTo } from '../../support/recording.js';
import type { Scenario } from './stage.js';

const giveBack = (queue: BlockingQueue<any>) =>
  expect(queue.withItem(() => Promise.reject(new Error('returned')))).rejects.toThrow('returned');

export const collections: Record<string, Scenario> = {
  async 'a queue that is filled, read and cleared'({ path, each }) {
    const [queue, , seen] = each((zk) => new BlockingQueue<string>(zk, path, { capacity: 4 }));
    // These take two writes.
    const large = ['a', 'b'].map((letter) => letter.repeat(40_000));
    await seen.add('first');
    expect(await Promise.all([queue.addAll(large), queue.add('last')])).toEqual([true, true]);
    await expect(queue.add('extra')).rejects.toBeInstanceOf(IllegalStateError);
    expect([await queue.remove(), await queue.element()]).toEqual(['first', large[0]]);
    await giveBack(seen);
    expect([await queue.toArray(), await queue.contains('last')]).toEqual([[...large, 'last'], true]);
    await queue.clear();
    expect(await queue.isEmpty()).toBe(true);
    await expect(seen.remove()).rejects.toBeInstanceOf(NoSuchElementError);
    await seen.destroy();
  },

  async 'a queue with one writer at a time'({ path, each }) {
    const [a, b, seen] = each((zk) => new BlockingQueue<number>(zk, path));
    await seen.addAll(upTo(4));
    expect([await a.take(), await a.take()]).toEqual([0, 1]);
    await a.put(4);
    expect([await a.take(), await b.take(), await a.take(), await b.poll()]).toEqual([2, 3, 4, undefined]);
    await seen.destroy();
  },

  async 'a queue that two drain'({ path, each }) {
    const [a, b, seen] = each((zk) => new BlockingQueue<number>(zk, path));
    await seen.addAll(upTo(5));
    await giveBack(seen);
    const sinks: number[][] = [[], []];
    const counts = await Promise.all([a.drainTo(sinks[0]!, 3), b.drainTo(sinks[1]!, 3)]);
    expect(counts).toEqual(sinks.map(({ length }) => length));
    expect([sinks.flat().sort((x, y) => x - y), await seen.size()]).toEqual([upTo(5), 0]);
    await seen.destroy();
  },
};
