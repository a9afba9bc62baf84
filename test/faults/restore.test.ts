/** The server comes back on a backup, or with no data: its numbers then mean something else. */
import { cp, rm } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { AtomicLong, Group, ReentrantLock, Topic, watchData } from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { wipe } from '../support/server.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

test('after a restore nothing is skipped in silence, no stream is stale, and no node is left blocking', async () => {
  const [zk, writer] = await world.clients(2);
  const [topic, config, lock, lost] = [world.path(), world.path(), world.path(), world.path()];
  const messages = new Topic<number>(zk!, topic);
  const publisher = new Topic<number>(writer!, topic);
  await publisher.publish(0);
  using heard = record(messages.messages$);
  await messages.ready();
  await writer!.create(config, 'backed up');
  using seen = record(watchData(zk!, config));
  const released = await new ReentrantLock(zk!, lock).lock();
  const { dataDir } = world.server;
  await cp(dataDir, `${dataDir}.backup`, { recursive: true });

  await released.release();
  const hold = await new ReentrantLock(zk!, lost).lock();
  await writer!.setData(config, 'rolled back');
  for (let i = 1; i <= 5; i++) await publisher.publish(i);
  await until(() => heard.latest() === 5 && String(seen.latest()?.data) === 'rolled back');
  world.partition(zk!);
  await writer!.close();
  await world.server.kill();
  await rm(dataDir, { recursive: true });
  await cp(`${dataDir}.backup`, dataDir, { recursive: true });
  await world.server.restart();
  // The new history outgrows the old before the client is back, so the server has no reason to refuse it.
  const later = await world.connect();
  for (let i = 11; i <= 18; i++) await new Topic(later, topic).publish(i);
  for (let i = 0; i < 40; i++) await later.exists('/');
  world.heal(zk!);

  await until(() => heard.error);
  expect([heard.values, heard.error]).toMatchObject([[1, 2, 3, 4, 5], { code: 'FELL_BEHIND' }]);
  await expect.poll(() => String(seen.latest()?.data)).toBe('backed up');
  expect(hold.isValid()).toBe(false);
  expect(await new ReentrantLock(later, lock).withLock(() => 'granted')).toBe('granted');
  await zk!.close();
  await wipe(world.server);
});

test('after a wipe a rejoining member does not displace a newer join, and the chroot is made again', async () => {
  const [old, busy] = [await world.connect({ sessionTimeout: 1500 }, '/apps/billing'), await world.connect()];
  const counter = new AtomicLong(busy, world.path());
  for (let i = 0; i < 50; i++) await counter.incrementAndGet();
  await busy.close();
  await using _first = await new Group(old, '/group').join('worker', 'old');
  world.partition(old);
  await wipe(world.server);
  const zk = await world.connect({}, '/apps/billing');
  const group = new Group(zk, '/group');
  await using _second = await group.join('worker', 'new');
  world.heal(old);
  await until(async () => (await zk.getChildren('/group')).length === 2);
  expect(await group.getMembers()).toEqual([{ id: 'worker', data: 'new' }]);
});

test('a chroot that is deleted is made again by whatever needs it', async () => {
  const [zk, operator] = [await world.connect({}, '/gone/root'), await world.connect()];
  for (const use of [
    () => new ReentrantLock(zk, '/locks/job').withLock(() => undefined),
    () => new AtomicLong(zk, '/counter').destroy(),
    async () => zk.delete(await zk.create('/plain')),
  ]) {
    await until(async () => (await operator.getChildren('/gone/root')).length === 0);
    for (const path of ['/gone/root', '/gone']) await operator.delete(path);
    await use();
    expect(await operator.exists('/gone/root')).not.toBeNull();
  }
});

test('a node that a restore brings back goes, although the link is lost as it is being deleted', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  const released = await new ReentrantLock(zk, path).lock();
  const { dataDir } = world.server;
  await cp(dataDir, `${dataDir}.held`, { recursive: true });
  await released.release();
  world.partition(zk);
  await world.server.kill();
  await rm(dataDir, { recursive: true });
  await cp(`${dataDir}.held`, dataDir, { recursive: true });
  await world.server.restart();
  const later = await world.connect();
  for (let i = 0; i < 10; i++) await later.exists('/');
  const deletion = world.proxyOf(zk).cutBefore('delete');
  world.heal(zk);
  await deletion.reached;
  expect(await new ReentrantLock(later, path).withLock(() => 'granted', { timeout: 10_000 })).toBe('granted');
});
