import { expect, test } from 'vitest';
import { DestroyedError, Phaser } from 'zookeeper-concurrent';
import { untilWatches } from '../support/recording.js';
import { track } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();

test('a destroy that gets no further than its first write still wakes those who wait at a bell', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const waiter = track(new Phaser(zk, path, 2).arriveAndAwaitAdvance());
  await untilWatches(world, 1);
  const clearing = world.proxyOf(other).holdRequest('getChildren');
  const destroyed = new Phaser(other, path).destroy();
  await clearing.reached;

  expect(await waiter.outcome).toBeInstanceOf(DestroyedError);

  clearing.release();
  await destroyed;
});
