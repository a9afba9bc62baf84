/** The server refuses a call of which a part stands. A bare refusal would tell its caller that nothing was written. */
import { describe, expect, test } from 'vitest';
import { BlockingQueue, CyclicBarrier, Mutex, Semaphore, type Client } from 'zookeeper-concurrent';
import { HookedPhaser } from '../support/hooked-phaser.js';
import type { SeenRequest } from '../support/proxy.js';
import { useRealWorld } from '../support/world.js';
import { writing } from './crossing.js';

const world = useRealWorld();
const UNKNOWN = { code: 'OUTCOME_UNKNOWN', cause: { code: 'NO_AUTH' } };

/** Refuses the requests that pass `isRefused`, once one has passed `isFirst`. Gives the function that relents. */
function forbidAfter(zk: Client, isFirst: (request: SeenRequest) => boolean, isRefused = isFirst) {
  let hasBegun = false;
  world.proxyOf(zk).forbid((request) => {
    if (hasBegun) return isRefused(request);
    hasBegun = isFirst(request);
    return false;
  });
  return () => world.proxyOf(zk).forbid(() => false);
}

const isListing = ({ op }: SeenRequest) => op.startsWith('getChildren');

describe("when a create's reply is lost and the look for its node is refused", () => {
  const isJoin = ({ op, path }: SeenRequest) => op.startsWith('create') && path.includes('/_c_');

  test("a lock's node goes once the server relents", async () => {
    const [zk, other] = await world.clients(2);
    const path = world.path();
    await other.create(path, '', { parents: true });
    world.proxyOf(zk).dropReply(isJoin);
    const relent = forbidAfter(zk, isJoin, isListing);
    await expect(new Mutex(zk, path).withLock(() => {})).rejects.toMatchObject({ code: 'NO_AUTH' });
    expect((await world.leftovers()).ephemerals).toBe(1);
    relent();
    expect(await new Mutex(other, path).withLock(() => 'granted', { timeout: 10_000 })).toBe('granted');
  });

  test("a barrier's party is told that it may count", async () => {
    const zk = await world.connect();
    const barrier = new CyclicBarrier(zk, world.path(), 2);
    await barrier.isBroken();
    world.proxyOf(zk).dropReply(isJoin);
    const relent = forbidAfter(zk, isJoin, isListing);
    await expect(barrier.await()).rejects.toMatchObject(UNKNOWN);
    relent();
  });
});

test('addAll says how many items are in', async () => {
  const zk = await world.connect();
  const queue = new BlockingQueue<string>(zk, world.path());
  forbidAfter(zk, writing('create', '/items/'));
  await expect(queue.addAll(Array(3).fill('x'.repeat(50_000)))).rejects.toMatchObject({
    ...UNKNOWN,
    message: expect.stringContaining('1 of 3 items were added'),
  });
  expect(await queue.size()).toBe(1);
});

test.each(['arrive', 'arriveAndAwaitAdvance'] as const)(
  "a phaser's %s says that it has arrived",
  async (method) => {
    const zk = await world.connect();
    const phaser = new HookedPhaser(zk, world.path(), 1, () => false);
    await phaser.getPhase();
    forbidAfter(zk, writing('setData', '/~state'));
    await expect(phaser[method]()).rejects.toMatchObject(UNKNOWN);
    expect(await phaser.getArrivedParties()).toBe(1);
  },
);

test('a first setPermits says that the size may be stored', async () => {
  const zk = await world.connect();
  const path = world.path();
  await zk.create(path, '', { parents: true });
  const semaphore = new Semaphore(zk, path, 4);
  const relent = forbidAfter(zk, writing('create', '/~state'), isListing);
  await expect(semaphore.setPermits(1)).rejects.toMatchObject(UNKNOWN);
  relent();
  expect(await semaphore.availablePermits()).toBe(1);
});
