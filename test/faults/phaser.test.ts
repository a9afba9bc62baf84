import { expect, test } from 'vitest';
import { DestroyedError, Phaser } from 'zookeeper-concurrent';
import { RECENT_WRITES } from '../../src/format/cell.js';
import { untilWatches } from '../support/recording.js';
import { track } from '../support/waiting.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';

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

test('so does one whose answer is lost, however many have arrived since', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const [phaser, remote] = [zk, other].map((client) => new Phaser(client, path, 1 + RECENT_WRITES));
  await phaser.getPhase();
  const arrival = world.proxyOf(zk).holdReply(({ op, write }) => op === 'multi' && write);
  const party = track(phaser.arriveAndAwaitAdvance());
  await arrival.reached;
  await until(async () => (await remote.getArrivedParties()) === 1);
  world.partition(zk);
  for (let i = 0; i < RECENT_WRITES; i++) await remote.arrive();
  await remote.destroy();

  world.heal(zk);

  expect(await party.outcome).toBe(1);
});

test('and one whose session has expired too, while the last state lingers for another waiter', async () => {
  const [zk, [other, slow]] = [await world.connect(SHORT_SESSION), await world.clients(2)];
  const path = world.path();
  const [phaser, remote, laggard] = [zk, other, slow].map((client) => new Phaser(client, path, 3));
  const waiter = track(laggard.arriveAndAwaitAdvance());
  await untilWatches(world, 1);
  world.partition(slow);
  await phaser.getPhase();
  const arrival = world.proxyOf(zk).holdReply(({ op, write }) => op === 'multi' && write);
  const party = track(phaser.arriveAndAwaitAdvance());
  await arrival.reached;
  await until(async () => (await remote.getArrivedParties()) === 2);
  world.partition(zk);
  await remote.arrive();
  await remote.destroy();

  await world.expire(zk);

  expect(await party.outcome).toBe(1);
  world.heal(slow);
  expect(await waiter.outcome).toBe(1);
});
