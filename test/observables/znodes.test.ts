import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  ConnectionError,
  OutcomeUnknownError,
  ZooKeeperError,
  type Client,
} from 'zookeeper-concurrent';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { ownerAndStranger } from '../support/recording.js';

async function withNode(world: World, options = {}) {
  const [zk, other] = await Promise.all([world.connect(options), world.connect()]);
  return { zk, other, path: await other.create(world.path(), 'old', { parents: true }) };
}

async function expectRefusal(call: Promise<unknown>, code: string, path: string) {
  await expect(call).rejects.toBeInstanceOf(ZooKeeperError);
  await expect(call).rejects.toMatchObject({ code, path });
}

function contract(world: World) {
  test('a string, bytes or nothing goes in, and a Buffer comes out', async () => {
    const { zk, path } = await withNode(world);
    const view = Uint8Array.of(9, 0, 255, 9).subarray(1, 3);
    for (const [name, data, bytes] of [
      ['text', 'é😀', Buffer.from('é😀')],
      ['view', view, Buffer.of(0, 255)],
      ['empty', undefined, Buffer.alloc(0)],
    ] as const) {
      expect(await zk.create(`${path}/${name}`, data)).toBe(`${path}/${name}`);
      const node = await zk.getData(`${path}/${name}`);
      expect(node).toEqual({ data: bytes, version: 0, stat: await zk.exists(`${path}/${name}`) });
    }
    expect(await zk.getChildren(path)).toEqual(['empty', 'text', 'view']);
  });

  test('an absent node is null to getData and exists, and NO_NODE to the rest', async () => {
    const zk = await world.connect();
    const path = world.path();
    expect([await zk.getData(path), await zk.exists(path)]).toEqual([null, null]);
    await expectRefusal(zk.getChildren(path), 'NO_NODE', path);
    await expectRefusal(zk.setData(path, ''), 'NO_NODE', path);
    await expectRefusal(zk.delete(path), 'NO_NODE', path);
    await expectRefusal(zk.create(`${path}/child`), 'NO_NODE', `${path}/child`);
  });

  test('a version makes setData and delete conditional, version 0 included', async () => {
    const { zk, path } = await withNode(world);
    expect(await zk.setData(path, 'new', { version: 0 })).toMatchObject({ version: 1 });
    await expectRefusal(zk.setData(path, 'stale', { version: 0 }), 'BAD_VERSION', path);
    await expectRefusal(zk.delete(path, { version: 0 }), 'BAD_VERSION', path);
    expect(await zk.getData(path)).toMatchObject({ data: Buffer.from('new'), version: 1 });
    await zk.delete(path, { version: 1 });
    expect(await zk.exists(path)).toBeNull();
  });

  test('create makes missing parents on request, and never replaces a node', async () => {
    const { zk, path } = await withNode(world);
    await zk.create(`${path}/a/b/c`, 'leaf', { parents: true });
    expect(await zk.getChildren(`${path}/a/b`)).toEqual(['c']);
    await expectRefusal(zk.create(path, 'new', { parents: true }), 'NODE_EXISTS', path);
    await expectRefusal(zk.delete(path), 'NOT_EMPTY', path);
  });

  test('sequential nodes are numbered, ephemeral ones go with the client, and containers with their last child', async () => {
    const { zk, other, path } = await withNode(world);
    expect(await zk.create(`${path}/n-`, '', { mode: 'persistentSequential' })).toBe(`${path}/n-0000000000`);
    expect(await zk.create(`${path}/`, '', { mode: 'ephemeralSequential' })).toBe(`${path}/0000000001`);
    await zk.create(`${path}/box`, '', { mode: 'container' });
    await zk.create(`${path}/box/mine`, '', { mode: 'ephemeral' });
    await zk.close();
    await expect.poll(() => other.getChildren(path)).toEqual(['n-0000000000']);
    await expect(zk.getData(path)).rejects.toBeInstanceOf(ClosedError);
  });

  test("another identity's node is refused with NO_AUTH", async () => {
    const [owner, stranger] = await ownerAndStranger(world);
    const path = await owner.create(world.path(), 'private', { parents: true });
    await expectRefusal(stranger.getData(path), 'NO_AUTH', path);
    await expectRefusal(stranger.getChildren(path), 'NO_AUTH', path);
    await expectRefusal(stranger.setData(path, ''), 'NO_AUTH', path);
  });

  test('bad arguments are refused, and nothing is written', async () => {
    const { zk, path } = await withNode(world);
    await expect(zk.setData(path, Buffer.alloc(1024 * 1024))).rejects.toBeInstanceOf(RangeError);
    await expect(zk.setData(path, 7 as never)).rejects.toBeInstanceOf(TypeError);
    await expect(zk.setData(path, '', { version: 0.5 })).rejects.toBeInstanceOf(RangeError);
    await expect(zk.create(`${path}/a`, '', { mode: 'lasting' as never })).rejects.toBeInstanceOf(RangeError);
    await expect(zk.create(`${path}/../a`)).rejects.toThrow(/path/);
    expect(await zk.exists(path)).toMatchObject({ version: 0, numChildren: 0 });
  });

  test('calls made during an outage go through when it ends', async () => {
    const { zk, path } = await withNode(world);
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    const calls = Promise.all([zk.setData(path, 'new'), zk.getChildren(path)]);
    world.heal(zk);
    expect(await calls).toMatchObject([{ version: 1 }, []]);
  });

  test('an outage longer than the session timeout is a ConnectionError, and nothing is written later', async () => {
    const { zk, other, path } = await withNode(world, SHORT_SESSION);
    world.partition(zk);
    await until(() => zk.state !== 'connected');
    const results = await Promise.allSettled([zk.setData(path, 'new'), zk.getData(path)]);
    expect(results).toMatchObject(results.map(() => ({ reason: expect.any(ConnectionError) })));
    world.heal(zk);
    await until(() => zk.state === 'connected');
    expect(await other.exists(path)).toMatchObject({ version: 0 });
  });
}

describe('in memory', () => contract(useMemoryWorld()));

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  contract(world);

  test.each(['getData', 'exists', 'getChildren'] as const)(
    '%s is repeated when its reply is lost',
    async (op) => {
      const { zk, other, path } = await withNode(world);
      const trap = world.proxyOf(zk).dropReply(op);
      expect(await zk[op](path)).toEqual(await other[op](path));
      expect(trap.sprung).toBe(true);
    },
  );

  describe.each([
    [
      'create',
      (zk: Client, path: string) => zk.create(`${path}/n-`, '', { mode: 'persistentSequential' }),
      expect.objectContaining({ numChildren: 1 }),
    ],
    [
      'setData',
      (zk: Client, path: string) => zk.setData(path, 'new'),
      expect.objectContaining({ version: 1 }),
    ],
    ['delete', (zk: Client, path: string) => zk.delete(path), null],
  ] as const)('%s is never sent twice', (op, write, applied) => {
    test.each(['dropReply', 'cutBefore'] as const)(
      'and is an OutcomeUnknownError after %s',
      async (fault) => {
        const { zk, path } = await withNode(world);
        const before = await zk.exists(path);
        const proxy = world.proxyOf(zk);
        proxy[fault](op);
        await expect(write(zk, path)).rejects.toBeInstanceOf(OutcomeUnknownError);
        expect(await zk.exists(path)).toEqual(fault === 'dropReply' ? applied : before);
        expect(proxy.operations.filter((request) => request.write)).toHaveLength(1);
      },
    );
  });
});
