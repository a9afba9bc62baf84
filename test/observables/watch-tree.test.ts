import { dirname } from 'node:path/posix';
import { filter, firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  connect,
  ReentrantLock,
  watchChildren,
  watchData,
  watchTree,
  type Client,
  type NodeData,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { creation } from '../../src/client/tree.js';
import type { Write } from '../../src/core/connection.js';
import { treeChanges } from '../../src/observables/tree-changes.js';
import { repeat } from '../faults/calls.js';
import { Dice } from '../../src/testing/explore/dice.js';
import {
  duringCut,
  duringExpiry,
  ownerAndStranger,
  record,
  untilWatches,
  upTo,
  type Recording,
} from '../support/recording.js';
import { startServer } from '../support/server.js';
import { roundTrips, untilInLine } from '../support/waiting.js';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { greeting, reply, startMockServer } from '../wire/mock-server.js';

type Tree = ReadonlyMap<string, NodeData>;

/** Waits for these nodes and no others. Their paths are relative to `root`. */
const untilShown = (recording: Recording<Tree>, root: string, texts: Record<string, string>) =>
  expect
    .poll(() => {
      const tree = recording.latest();
      return (
        tree &&
        Object.fromEntries([...tree].map(([path, { data }]) => [path.slice(root.length), String(data)]))
      );
    })
    .toEqual(texts);

async function readTree(zk: Client, path: string, tree = new Map<string, NodeData>()) {
  tree.set(path, (await zk.getData(path))!);
  for (const name of await zk.getChildren(path)) await readTree(zk, `${path}/${name}`, tree);
  return tree;
}

async function commit(zk: Client, writes: Write[]) {
  expect(await runtimeOf(zk).session.request({ op: 'multi', writes })).toMatchObject({ ok: true });
}

const setting = (path: string, text: string): Write => ({
  op: 'setData',
  path,
  data: Buffer.from(text),
  version: -1,
});

async function fill(zk: Client, path: string, count: number) {
  await repeat(count / 500, (batch) =>
    commit(
      zk,
      upTo(500).map((i) => creation(runtimeOf(zk), `${path}/n${500 * batch + i}`, 'persistent')),
    ),
  );
}

async function setUp(world: World, options = {}) {
  const [zk, writer] = await Promise.all([world.connect(options), world.connect()]);
  const path = world.path();
  for (const node of ['', '/a', '/a/deep', '/b']) await writer.create(path + node, '0', { parents: true });
  return { zk, writer, path };
}
const AT_FIRST = { '': '0', '/a': '0', '/a/deep': '0', '/b': '0' };

function contract(world: World) {
  test('a tree is first shown wholly loaded, with what getData gives for each node', async () => {
    const { zk, writer, path } = await setUp(world);
    await writer.create(`${path}-sibling`);
    expect(await firstValueFrom(watchTree(zk, `${path}/`))).toEqual(await readTree(writer, path));
  });

  test('a tree is followed through creation, change, deletion and re-creation', async () => {
    const zk = await world.connect();
    const path = `${world.path()}/no/parent`;
    using tree = record(watchTree(zk, path));
    await untilShown(tree, path, {});
    await zk.create(`${path}/a/b`, 'one', { parents: true });
    await untilShown(tree, path, { '': '', '/a': '', '/a/b': 'one' });
    await zk.setData(`${path}/a/b`, 'two');
    await zk.create(`${path}/c`, '', { mode: 'ephemeral' });
    await expect.poll(tree.latest).toEqual(await readTree(zk, path));
    for (const node of ['/a/b', '/a', '/c', '']) await zk.delete(path + node);
    await untilShown(tree, path, {});
    await zk.create(path, 'three');
    await untilShown(tree, path, { '': 'three' });
  });

  test('unchanged entries keep their identity, and a map that was given never changes', async () => {
    const { zk, writer, path } = await setUp(world);
    using tree = record(watchTree(zk, path));
    await tree.started();
    const [first, copy] = [tree.latest()!, await readTree(writer, path)];
    await writer.setData(`${path}/a`, '1');
    await untilShown(tree, path, { ...AT_FIRST, '/a': '1' });
    expect([...first.keys()].filter((key) => tree.latest()!.get(key) !== first.get(key))).toEqual([
      `${path}/a`,
    ]);
    expect(first).toEqual(copy);
    expect(tree.values).toHaveLength(2);
  });

  test('an entry keeps no more bytes alive than its own', async () => {
    const { zk, path } = await setUp(world);
    const [shared] = await firstValueFrom(treeChanges(runtimeOf(zk), path));
    const given = (await firstValueFrom(watchTree(zk, path))).get(path);
    expect([shared!.after, given].map((node) => node!.data.buffer.byteLength)).toEqual([1, 1]);
  });

  test('the changes of one transaction are shown together', async () => {
    const { zk, writer, path } = await setUp(world);
    using tree = record(watchTree(zk, path));
    for (const i of upTo(20)) {
      await commit(writer, [setting(`${path}/a`, `${i}`), setting(`${path}/b`, `${i}`)]);
      await untilShown(tree, path, { ...AT_FIRST, '/a': `${i}`, '/b': `${i}` });
    }
    for (const shown of tree.values)
      expect(shown.get(`${path}/a`)!.data).toEqual(shown.get(`${path}/b`)!.data);
  });

  test('under random writes every map is a tree, none goes back in time, and the last is right', async () => {
    const { zk, writer, path } = await setUp(world);
    using tree = record(watchTree(zk, path));
    const dice = new Dice(1);
    const nodes = ['/a', '/a/deep', '/a/deep/er', '/b', '/b/c'].map((node) => path + node);
    await repeat(4, async () => {
      for (const i of upTo(250)) {
        const node = dice.pick(nodes);
        const write = dice.pick<() => Promise<unknown>>([
          () => writer.create(node),
          () => writer.delete(node),
          () => writer.setData(node, `${i}`),
        ]);
        await write().catch(({ code }) => expect(code).toMatch(/NO_NODE|NODE_EXISTS|NOT_EMPTY/));
      }
    });
    await expect.poll(tree.latest).toEqual(await readTree(writer, path));

    const newest = new Map<string, bigint>();
    for (const shown of tree.values) {
      for (const [node, { stat }] of shown) {
        expect(node === path || shown.has(dirname(node))).toBe(true);
        expect(stat.mzxid).toBeGreaterThanOrEqual(newest.get(node) ?? 0n);
        newest.set(node, stat.mzxid);
      }
    }
  });

  test('a tree that never rests is shown all the same', async () => {
    const { zk, writer, path } = await setUp(world);
    let isBusy = true;
    const writing = repeat(16, async (i) => {
      while (isBusy) await (i % 2 ? zk : writer).setData(`${path}/a`, `${i}`);
    });
    using tree = record(watchTree(zk, path));
    await until(() => tree.values.length > 10).finally(() => (isBusy = false));
    await writing;
    await expect.poll(tree.latest).toEqual(await readTree(writer, path));
  });

  test.each([
    ['a cut', duringCut],
    ['an expiry', duringExpiry],
  ])('a tree catches up after %s in one step, and is watched again', async (_, during) => {
    const { zk, writer, path } = await setUp(world, during === duringExpiry ? SHORT_SESSION : {});
    using tree = record(watchTree(zk, path));
    await tree.started();
    await during(world, zk, async () => {
      await writer.delete(`${path}/a/deep`);
      await writer.setData(path, '1');
      await writer.create(`${path}/c/d`, '1', { parents: true });
    });
    const later = { '': '1', '/a': '0', '/b': '0', '/c': '', '/c/d': '1' };
    await untilShown(tree, path, later);
    expect(tree.values).toHaveLength(2);
    expect(tree.values[1]!.get(`${path}/b`)).toBe(tree.values[0]!.get(`${path}/b`));
    await writer.setData(`${path}/c/d`, '2');
    await untilShown(tree, path, { ...later, '/c/d': '2' });
  });

  test('a reconnect that finds nothing changed emits nothing', async () => {
    const { zk, path } = await setUp(world);
    using tree = record(watchTree(zk, path));
    await tree.started();
    await duringCut(world, zk);
    await firstValueFrom(watchTree(zk, path));
    expect(tree.values).toHaveLength(1);
  });

  test("a late subscriber sees its client's own writes, and has a copy of its own", async () => {
    const { zk, path } = await setUp(world);
    using early = record(watchTree(zk, path));
    await early.started();
    for (const i of upTo(10)) {
      await zk.setData(`${path}/a`, `${i}`);
      const late = await firstValueFrom(watchTree(zk, path));
      expect(String(late.get(`${path}/a`)!.data)).toBe(`${i}`);
      late.get(`${path}/b`)!.data.fill('x');
    }
    await untilShown(early, path, { ...AT_FIRST, '/a': '9' });
  });

  test('nested and repeated subscriptions come and go without harm to each other', async () => {
    const { zk, writer, path } = await setUp(world);
    using outer = record(watchTree(zk, path));
    for (const i of upTo(4)) {
      record(watchTree(zk, `${path}/a`)).stop();
      using inner = record(watchTree(zk, `${path}/a`));
      using twin = record(watchTree(zk, path));
      await Promise.all([inner.started(), twin.started()]);
      if (i === 3) [outer, twin].forEach(({ stop }) => stop());
      await writer.setData(`${path}/a/deep`, `v${i}`);
      await untilShown(inner, `${path}/a`, { '': '0', '/deep': `v${i}` });
      if (i < 3) await untilShown(outer, path, { ...AT_FIRST, '/a/deep': `v${i}` });
    }
  });

  describe.each(['the tree', 'the others'])(
    'with watchData and watchChildren on its root, and %s first',
    (first) => {
      test.each(['the tree', 'the others'])('all work, also after a cut and when %s left', async (leaver) => {
        const { zk, writer, path } = await setUp(world);
        const start = async <T>(recording: Recording<T>) => recording.started().then(() => recording);
        const early = first === 'the tree' ? await start(record(watchTree(zk, path))) : undefined;
        using data = await start(record(watchData(zk, path)));
        using children = await start(record(watchChildren(zk, path)));
        using tree = early ?? (await start(record(watchTree(zk, path))));
        const change = async (name: string, { isTreeLive = true, areOthersLive = true } = {}) => {
          await roundTrips(zk);
          await writer.create(`${path}/${name}`);
          if (areOthersLive) await expect.poll(children.latest).toContain(name);
          await writer.setData(path, name);
          if (areOthersLive) await expect.poll(() => String(data.latest()!.data)).toBe(name);
          await roundTrips(zk);
          await writer.setData(`${path}/a/deep`, name);
          if (isTreeLive) await expect.poll(tree.latest).toEqual(await readTree(writer, path));
        };

        await change('one');
        await duringCut(world, zk);
        await change('two');
        for (const { stop } of leaver === 'the tree' ? [tree] : [data, children]) stop();
        await change('three', leaver === 'the tree' ? { isTreeLive: false } : { areOthersLive: false });
      });
    },
  );

  test("a tree on a holder's node, or on its lock, keeps no waiter asleep", async () => {
    const [a, b] = await world.clients(2);
    const path = world.path();
    const held = await new ReentrantLock(a!, path).lock();
    const [holder] = await a!.getChildren(path);
    using line = record(watchTree(b!, path));
    const waiting = new ReentrantLock(b!, path).withLock(() => 'granted');
    await untilInLine(a, path, 2);
    await roundTrips(b);
    expect((await firstValueFrom(watchTree(b!, `${path}/${holder}`))).size).toBe(1);
    await expect.poll(() => line.latest()?.size).toBe(3);
    await roundTrips(b);
    await held.release();
    expect(await waiting).toBe('granted');
  });

  test('the root can be watched', async () => {
    const { zk, writer, path } = await setUp(world);
    using tree = record(watchTree(zk, '/'));
    await tree.started();
    expect([...tree.latest()!.keys()]).toEqual(
      expect.arrayContaining(['/', '/zookeeper/config', `${path}/a/deep`]),
    );
    await writer.create('/top');
    await writer.setData('/', 'root');
    await expect
      .poll(() => [tree.latest()!.has('/top'), String(tree.latest()!.get('/')!.data)])
      .toEqual([true, 'root']);
  });

  test('an unreadable node is an error that names it, and not a hole in the tree', async () => {
    const [owner, stranger] = await ownerAndStranger(world);
    const { path } = await setUp(world);
    await owner.create(`${path}/a/secret`);
    await expect(firstValueFrom(watchTree(stranger, path))).rejects.toMatchObject({
      code: 'NO_AUTH',
      path: `${path}/a/secret`,
    });
    expect((await firstValueFrom(watchTree(owner, path))).size).toBe(5);
  });

  test('so is one that is made later, once a readable node below gives it away', async () => {
    const { zk, writer, path } = await setUp(world);
    const hider = await world.connect({ acl: [{ scheme: 'world', id: 'anyone', permissions: ['create'] }] });
    using tree = record(watchTree(zk, path));
    await tree.started();
    await hider.create(`${path}/hidden`);
    await writer.create(`${path}/hidden/open`);
    await expect.poll(() => tree.error).toMatchObject({ code: 'NO_AUTH', path: `${path}/hidden` });
    expect(tree.values).toHaveLength(1);
  });

  test('leaving while the link is down leaves no watch, and closing completes the stream', async () => {
    const { zk, path } = await setUp(world);
    const [leaver, data] = [record(watchTree(zk, path)), record(watchData(zk, path))];
    await Promise.all([leaver.started(), data.started()]);
    await duringCut(world, zk, async () => [data, leaver].forEach(({ stop }) => stop()));
    await roundTrips(zk);
    await untilWatches(world, 0);

    using stayer = record(watchTree(zk, path));
    await stayer.started();
    await zk.close();
    await expect.poll(() => [stayer.completed, record(watchTree(zk, path)).completed]).toEqual([true, true]);
  });

  test('a bad argument throws at once', async () => {
    const zk = await world.connect();
    expect(() => watchTree(zk, 'relative')).toThrow(RangeError);
    expect(() => watchTree({} as Client, '/a')).toThrow(TypeError);
  });
}

describe('in memory', () => contract(useMemoryWorld()));

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  contract(world);

  test('paths are relative to the chroot, whose root can be watched', async () => {
    const { writer, path } = await setUp(world);
    const zk = await world.connect({}, `${path}/a`);
    using tree = record(watchTree(zk, '/'));
    await untilShown(tree, '', { '/': '0', '/deep': '0' });
    for (const node of ['/a', '/a/deep', '/b']) await writer.setData(path + node, '1');
    await untilShown(tree, '', { '/': '1', '/deep': '1' });
  });

  test('loading costs a read for each node, a change one or two, and a reconnect no data', async () => {
    const { zk, writer, path } = await setUp(world);
    await fill(writer, `${path}/b`, 3000);
    const proxy = world.proxyOf(zk);
    const sent = () => {
      const counts = {};
      for (const { op } of proxy.operations) counts[op] = (counts[op] ?? 0) + 1;
      proxy.clearLog();
      return counts;
    };
    using tree = record(watchTree(zk, path));
    using twin = record(watchTree(zk, path));
    await twin.started();
    expect([tree.latest()!.size, sent()]).toEqual([3004, { addWatch: 1, getData: 3004, getChildren: 3 }]);

    await writer.setData(`${path}/b/n7`, 'new');
    await until(() => tree.values.length === 2);
    expect(sent()).toEqual({ getData: 1 });
    await writer.delete(`${path}/b/n8`);
    await until(() => tree.values.length === 3);
    expect(sent()).toEqual({ getData: 1, exists: 1 });
    expect(tree.values.map((shown) => [shown.size, String(shown.get(`${path}/b/n7`)!.data)])).toEqual([
      [3004, ''],
      [3004, 'new'],
      [3003, 'new'],
    ]);

    await duringCut(world, zk);
    await firstValueFrom(watchTree(zk, path));
    expect(sent()).toEqual({ addWatch: 1, exists: 3003, getChildren: 3 });
  });

  test('a load lets other calls through, and stops with its last subscriber', async () => {
    const { zk, writer, path } = await setUp(world);
    await fill(writer, `${path}/b`, 3000);
    const proxy = world.proxyOf(zk);
    const held = proxy.holdReply('getData', 100);
    const tree = record(watchTree(zk, path));
    await held.reached;
    const other = zk.exists('/other');
    tree.stop();
    held.release();
    await other;
    await untilWatches(world, 0);
    expect(proxy.operations.length).toBeLessThan(400);
  });

  test('a change during the load is in the first map', async () => {
    const { zk, writer, path } = await setUp(world);
    const held = world.proxyOf(zk).holdRequest((request) => request.path === `${path}/a/deep`);
    using tree = record(watchTree(zk, path));
    await held.reached;
    await commit(writer, [setting(path, '1'), setting(`${path}/a/deep`, '1')]);
    held.release();
    await tree.started();
    expect(tree.values[0]).toEqual(await readTree(writer, path));
  });

  test('a load that the link cuts short is not shown', async () => {
    const { zk, writer, path } = await setUp(world);
    world.proxyOf(zk).dropReply('getChildren');
    expect(await firstValueFrom(watchTree(zk, path))).toEqual(await readTree(writer, path));
  });

  test('a throttled read of the root, which is sent again, does not displace the watch', async () => {
    const { zk, writer, path } = await setUp(world);
    let left = 1;
    world.proxyOf(zk).throttle(({ watch }) => watch && left-- > 0);
    using _data = record(watchData(zk, path));
    using tree = record(watchTree(zk, path));
    await tree.started();
    await writer.setData(`${path}/b`, '1');
    await untilShown(tree, path, { ...AT_FIRST, '/b': '1' });
    expect(left).toBeLessThan(1);
  });

  test('a server with the optimised watch manager is said to lack recursive watches', async () => {
    const manager = 'org.apache.zookeeper.server.watch.WatchManagerOptimized';
    await using server = await startServer({ properties: { 'zookeeper.watchManagerName': manager } });
    await using zk = await connect(server.connectString);
    const exists = firstValueFrom(watchData(zk, '/a').pipe(filter(Boolean)));
    await expect(firstValueFrom(watchTree(zk, '/a'))).rejects.toThrow('default watchManagerName');
    await zk.create('/a');
    expect(await exists).toMatchObject({ version: 0 });
  });
});

test('a server that does not know the request, and hangs up, is said to be too old', async () => {
  const mock = await startMockServer();
  mock.onConnect = (socket) => socket.write(greeting(7, 30_000));
  mock.onRequest = (socket, { op, xid }) => {
    if (op === 'addWatch') socket.end(reply(xid, -6));
  };
  await using zk = await connect(mock.connectString);
  await expect(firstValueFrom(watchTree(zk, '/a'))).rejects.toMatchObject({
    code: 'UNIMPLEMENTED',
    message: expect.stringMatching(/^\/a: .*needs ZooKeeper 3\.6/),
  });
});
