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
  const clearing = world.proxyOf(other).cutBefore('getChildren');
  world.proxyOf(other).refuse();
  const destroyed = new Phaser(other, path).destroy();
  await clearing.reached;

  expect(await waiter.outcome).toBeInstanceOf(DestroyedError);

  world.heal(other);
  await destroyed;
});

test('a party passes although the phaser advances and is destroyed before its arrival is answered', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const [phaser, remote] = [zk, other].map((client) => new Phaser(client, path, 2));
  await phaser.getPhase();
  const arrival = world.proxyOf(zk).holdReply(({ op, write }) => op === 'multi' && write);
  const party = track(phaser.arriveAndAwaitAdvance());
  await arrival.reached;
  await remote.arrive();
  await remote.destroy();

  arrival.release();

  expect(await party.outcome).toBe(1);
});
