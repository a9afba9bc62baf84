import { expect, test } from 'vitest';
import { CompletableFuture, ExecutorService, Phaser, RateLimiter, type Client } from 'zookeeper-concurrent';
import { useMemoryWorld } from '../support/world.js';

const world = useMemoryWorld();

const phaser = (zk: Client, path: string) => new Phaser(zk, path, 3).arrive();
const future = (zk: Client, path: string) => new CompletableFuture(zk, path).cancel();
const limiter = (zk: Client, path: string) => new RateLimiter(zk, path, 1000).acquire();
const executor = (zk: Client, path: string) => new ExecutorService(zk, path).submit(1);

test.each([
  [{ queue: [[1, '../x', 1]] }, executor],
  [{ running: { '../x': 1 } }, executor],
  [{ ended: [[1, '../x']] }, executor],
  [{ shelves: [] }, executor],
  [{ phase: 2 ** 31 }, phaser],
  [{ unarrived: 4 }, phaser],
  [{ parties: 65_536 }, phaser],
  [{ advancer: '../x' }, phaser],
  [{ status: 'done' }, future],
  [{ status: 'failed', error: null }, future],
  [{ status: 'completed', base64: 1 }, future],
  [{ rate: 0 }, limiter],
  [{ nextRate: null }, limiter],
  [{ burst: 0 }, limiter],
  [{ owed: -1 }, limiter],
  [{ since: '1' }, limiter],
])('a state with %j is refused as damaged, and left as it is', async (damage, use) => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  await use(zk, path);
  const stored = async () => String((await zk.getData(`${path}/~state`))!.data);
  const damaged = JSON.stringify({ ...JSON.parse(await stored()), ...damage });
  await zk.setData(`${path}/~state`, damaged);

  await expect(use(other, path)).rejects.toThrow('damaged data');

  expect(await stored()).toBe(damaged);
});
