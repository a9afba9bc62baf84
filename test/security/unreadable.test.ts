/** From ZooKeeper 3.8.4 and 3.9.2, `exists` needs the right to read. The server in memory behaves as those do. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { AtomicLong, ReentrantLock, watchEvents, watchExists, type Acl } from 'zookeeper-concurrent';
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import { useMemoryWorld } from '../support/world.js';

const world = useMemoryWorld();
const NO_AUTH = { code: 'NO_AUTH' };

async function createOnly(path: string): Promise<void> {
  const admin = await world.connect({ acl: [{ scheme: 'world', id: 'anyone', permissions: ['create'] }] });
  await admin.create(path, '', { parents: true });
}

const under = (chroot: string) =>
  openClient(world.server.endpoint().connector, readSettings({}, chroot), ['memory']);

test('an unreadable node is refused and not watched, while an absent one below it is absent', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  await createOnly(path);
  await expect(zk.exists(path)).rejects.toMatchObject(NO_AUTH);
  await expect(firstValueFrom(watchExists(zk, path))).rejects.toMatchObject(NO_AUTH);
  await expect(firstValueFrom(watchEvents(zk, path))).rejects.toMatchObject(NO_AUTH);
  await expect(zk.setData(path, '')).rejects.toMatchObject(NO_AUTH);
  expect(await zk.exists(`${path}/absent`)).toBeNull();
});

test.each(['', '/missing'])('a client works in a create-only chroot%s', async (below) => {
  const path = world.path();
  await createOnly(path);
  await using zk = await under(path + below);
  expect(await new ReentrantLock(zk, '/locks/job').withLock(() => 'held')).toBe('held');
  expect(await new AtomicLong(zk, '/counters/n').incrementAndGet()).toBe(1n);
  expect(await zk.create('/a/b', '', { parents: true })).toBe('/a/b');
});

test('a client works below an ancestor that allows it nothing', async () => {
  const path = world.path();
  const admin = await world.connect({ auth: { scheme: 'digest', credentials: 'admin:x' } });
  await admin.create(path, '', { parents: true });
  const acl: Acl[] = [{ scheme: 'world', id: 'anyone', permissions: ['create'] }];
  const granter = await world.connect({ auth: { scheme: 'digest', credentials: 'admin:x' }, acl });
  await granter.create(`${path}/team`);

  await using zk = await under(`${path}/team`);
  expect(await zk.create('/a')).toBe('/a');
  const outer = await world.connect();
  expect(await outer.create(`${path}/team/b`, '', { parents: true })).toBe(`${path}/team/b`);
  expect(await new ReentrantLock(outer, `${path}/team/locks/job`).withLock(() => 'held')).toBe('held');
  await expect(under(`${path}/other`)).rejects.toMatchObject(NO_AUTH);
});
