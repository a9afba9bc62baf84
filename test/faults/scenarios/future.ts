import { expect } from 'vitest';
import { CompletableFuture } from 'zookeeper-concurrent';
import { untilInLine } from '../../support/waiting.js';
import { started } from '../calls.js';
import type { Scenario } from './stage.js';

export const future: Record<string, Scenario> = {
  async 'a future that two would complete'({ path, each }) {
    const [a, b, seen] = each((zk) => new CompletableFuture<string>(zk, path));
    const waiter = started(b.get());
    const won = await Promise.all([a.complete('a'), b.complete('b')]);
    const value = await seen.get();
    expect([won, await waiter.result, await a.cancel()]).toEqual([
      [value === 'a', value === 'b'],
      value,
      false,
    ]);
    await a.destroy();
  },

  async 'a future that fails and is destroyed under a waiter'({ path, observer, each }) {
    const [a, b] = each((zk) => new CompletableFuture<string>(zk, path));
    expect(await a.isDone()).toBe(false);
    const waiter = started(b.get());
    await untilInLine(
      observer,
      `${path}/${(await observer.getChildren(path)).find((name) => name !== '~state')}`,
      1,
    );
    expect(await a.completeExceptionally(new RangeError('no'))).toBe(true);
    await a.destroy();
    await expect(waiter.result).rejects.toMatchObject({ cause: { name: 'RangeError', message: 'no' } });
  },
};
