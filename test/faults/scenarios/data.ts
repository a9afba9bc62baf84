import { firstValueFrom } from 'rxjs';
import { expect } from 'vitest';
import { AtomicLong, AtomicReference, BlockingQueue, TimeUnit } from 'zookeeper-concurrent';
import { untilInLine } from '../../support/waiting.js';
import { repeat, started } from '../calls.js';
import { type Scenario } from './stage.js';

const { MINUTES } = TimeUnit;

export const data: Record<string, Scenario> = {
  async 'an AtomicLong'({ path, each }) {
    const all = each((zk) => new AtomicLong(zk, path, 10));
    const [a, b] = all;
    expect(await a.getAndAdd(5)).toBe(10n);
    const results = await repeat(6, (i) => all[i % 3]!.incrementAndGet());
    expect(new Set(results)).toEqual(new Set([16n, 17n, 18n, 19n, 20n, 21n]));
    expect([await b.compareAndSet(21, 0), await a.compareAndSet(21, 1)]).toEqual([true, false]);
    expect(await firstValueFrom(b.value$)).toBe(0n);
    await a.destroy();
  },

  async 'an AtomicReference'({ path, each }) {
    const [a, b] = each((zk) => new AtomicReference<string[]>(zk, path, []));
    await a.set(['set']);
    await Promise.all([a, b].map((reference) => reference.updateAndGet((list) => [...list, 'added'])));
    expect(await b.getAndSet(['last'])).toEqual(['set', 'added', 'added']);
    expect(await a.get()).toEqual(['last']);
    await b.destroy();
  },

  async 'a queue that need not wait'({ path, each }) {
    const [queue] = each((zk) => new BlockingQueue<number>(zk, path, { capacity: 2 }));
    await queue.put(1);
    expect([await queue.offer(2), await queue.offer(3), await queue.peek()]).toEqual([true, false, 1]);
    await expect(queue.withItem(() => Promise.reject(new Error('returned')))).rejects.toThrow('returned');
    expect([await queue.size(), await queue.withItem((item) => item)]).toEqual([2, 1]);
    expect([await queue.poll(), await queue.poll()]).toEqual([2, undefined]);
    await queue.destroy();
  },

  async 'a queue that is empty, then full'({ path, observer, each }) {
    const [a, b, seen] = each((zk) => new BlockingQueue<number>(zk, path, { capacity: 1 }));
    const taken = started(b.take());
    await untilInLine(observer, `${path}/~takers-*`, 1);
    await a.put(1);
    expect(await taken.result).toBe(1);
    await a.put(2);
    const put = started(a.put(3));
    await untilInLine(observer, `${path}/~putters-*`, 1);
    expect([await b.take(), await b.poll(1, MINUTES), await seen.size()]).toEqual([2, 3, 0]);
    await put.result;
    await seen.destroy();
  },
};
