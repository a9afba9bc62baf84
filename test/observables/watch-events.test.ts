import { describe, expect, test } from 'vitest';
import { watchChildren, watchData, watchEvents, watchExists, type Client } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { startServer } from '../support/server.js';
import { SHORT_SESSION, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { duringCut, record, untilWatches } from '../support/recording.js';

const sessionEvent = (state: string) => ({ type: 'None', state, path: null });

function contract(world: World) {
  test('every kind of node event is reported, and the stream re-arms after each', async () => {
    const zk = await world.connect();
    const path = `${await zk.create(world.path(), '', { parents: true })}/node`;
    using seen = record(watchEvents(zk, path));
    const expected: unknown[] = [];
    for (const [watches, type, change] of [
      [1, 'NodeCreated', () => zk.create(path)],
      [2, 'NodeDataChanged', () => zk.setData(path, 'a')],
      [2, 'NodeDataChanged', () => zk.setData(path, 'a')],
      [2, 'NodeChildrenChanged', () => zk.create(`${path}/child`)],
      [2, 'NodeChildrenChanged', () => zk.delete(`${path}/child`)],
      [2, 'NodeDeleted', () => zk.delete(path)],
      [1, 'NodeCreated', () => zk.create(path)],
    ] as const) {
      await untilWatches(world, watches);
      await change();
      expected.push({ type, state: 'SyncConnected', path });
      await expect.poll(() => seen.values).toEqual(expected);
    }
  });

  test('a late subscriber shares the watches and is replayed nothing', async () => {
    const zk = await world.connect();
    const path = await zk.create(world.path(), '', { parents: true });
    using early = record(watchEvents(zk, path));
    await untilWatches(world, 2);
    await zk.setData(path, 'a');
    await early.started();
    using late = record(watchEvents(zk, path));
    await untilWatches(world, 2);
    await zk.delete(path);
    await expect.poll(() => late.values.map(({ type }) => type)).toEqual(['NodeDeleted']);
  });

  test('a cut shows as Disconnected and SyncConnected, then the change made meanwhile', async () => {
    const [zk, writer] = await Promise.all([world.connect(), world.connect()]);
    const path = await writer.create(world.path(), '', { parents: true });
    using seen = record(watchEvents(zk, path));
    await untilWatches(world, 2);
    await zk.exists(path);
    await duringCut(world, zk, () => writer.setData(path, 'a'));
    await expect
      .poll(() => seen.values)
      .toEqual([
        sessionEvent('Disconnected'),
        sessionEvent('SyncConnected'),
        { type: 'NodeDataChanged', state: 'SyncConnected', path },
      ]);
  });

  test('an expiry shows as Expired, and events go on in the new session', async () => {
    const [zk, writer] = await Promise.all([world.connect(SHORT_SESSION), world.connect()]);
    const path = await writer.create(world.path(), '', { parents: true });
    using seen = record(watchEvents(zk, path));
    await untilWatches(world, 2);
    await world.expire(zk);
    expect(seen.values.slice(-3)).toEqual(['Disconnected', 'Expired', 'SyncConnected'].map(sessionEvent));
    await untilWatches(world, 2);
    await writer.delete(path);
    await expect.poll(seen.latest).toMatchObject({ type: 'NodeDeleted' });
  });
}

describe('in memory', () => contract(useMemoryWorld()));

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  contract(world);

  const CHANGES = {
    create: (zk: Client, path: string) => zk.create(path),
    setData: (zk: Client, path: string) => zk.setData(path, 'new'),
    delete: (zk: Client, path: string) => zk.delete(path),
    createChild: (zk: Client, path: string) => zk.create(`${path}/new`),
    deleteChild: (zk: Client, path: string) => zk.delete(`${path}/old`),
    setChild: (zk: Client, path: string) => zk.setData(`${path}/old`, 'new'),
  };

  // The table in docs/observables.md. No public call leaves a bare watch, so this goes to the session.
  test.each([
    ['exists', { create: 'NodeCreated', setData: 'NodeDataChanged', delete: 'NodeDeleted' }],
    ['getData', { setData: 'NodeDataChanged', delete: 'NodeDeleted' }],
    [
      'getChildren',
      { delete: 'NodeDeleted', createChild: 'NodeChildrenChanged', deleteChild: 'NodeChildrenChanged' },
    ],
  ] as const)('%s arms exactly the events %j', async (op, expected) => {
    const zk = await world.connect();
    const root = await zk.create(world.path(), '', { parents: true });
    for (const [name, change] of Object.entries(CHANGES)) {
      const path = `${root}/${name}`;
      if (name !== 'create') await zk.create(path);
      if (name.endsWith('Child')) await zk.create(`${path}/old`);
      await runtimeOf(zk).session.send({ op, path, watch: true });
      await change(zk, path);
    }
    const fired = world.proxyOf(zk).events.map(({ path, type }) => [path.slice(root.length + 1), type]);
    expect(Object.fromEntries(fired)).toEqual(expected);
    await zk.close();
  });

  test.each([
    ['watchData', watchData, ['getData'], ['getData', 'exists']],
    ['watchExists', watchExists, ['getData'], ['getData', 'exists']],
    ['watchChildren', watchChildren, ['getChildren'], ['getChildren', 'exists']],
    ['watchEvents', watchEvents, ['exists', 'getChildren'], ['exists', 'getChildren']],
  ] as const)('%s arms its watches with the documented calls', async (_, watch, ifPresent, ifAbsent) => {
    const zk = await world.connect();
    const present = await zk.create(world.path(), '', { parents: true });
    const absent = world.path();
    using _present = record<unknown>(watch(zk, present));
    using _absent = record<unknown>(watch(zk, absent));
    const arming = (path: string) =>
      world
        .proxyOf(zk)
        .operations.filter((request) => request.watch && request.path === path)
        .map(({ op }) => op);
    await expect.poll(() => [arming(present), arming(absent)]).toEqual([ifPresent, ifAbsent]);
  });

  test('credentials refused on a reconnect show as AuthFailed, and then fail every stream', async () => {
    const zk = await world.connect({ auth: { scheme: 'digest', credentials: 'user:secret' } });
    const path = world.path();
    using events = record(watchEvents(zk, path));
    using data = record(watchData(zk, path));
    await data.started();

    await world.server.kill();
    try {
      await using strict = await startServer({
        dataDir: world.server.dataDir,
        properties: { 'zookeeper.DigestAuthenticationProvider.enabled': false },
      });
      world.proxyOf(zk).retarget(strict.connectString);
      await expect
        .poll(() => [events.error, data.error])
        .toMatchObject([{ code: 'AUTH_FAILED' }, { code: 'AUTH_FAILED' }]);
      expect(events.values).toEqual(['Disconnected', 'AuthFailed'].map(sessionEvent));
    } finally {
      await world.server.restart();
    }
  });
});
