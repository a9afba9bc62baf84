import { config, concatMap, filter, firstValueFrom, map, Observable, take, toArray } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  ReentrantLock,
  Task,
  watchChildren,
  watchData,
  watchEvents,
  watchExists,
  type Client,
} from 'zookeeper-concurrent';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import {
  duringCut,
  duringExpiry,
  ownerAndStranger,
  record,
  untilWatches,
  untilWatching,
  upTo,
} from '../support/recording.js';

const watchText = (zk: Client, path: string) =>
  watchData(zk, path).pipe(map((node) => node && node.data.toString()));
const WATCHES: ((zk: Client, path: string) => Observable<unknown>)[] = [
  watchData,
  watchExists,
  watchChildren,
  watchEvents,
];

function contract(world: World) {
  async function setUp(options = {}) {
    const [zk, writer] = await Promise.all([world.connect(options), world.connect()]);
    const path = world.path();
    await writer.create(path, '0', { parents: true });
    return { zk, writer, path };
  }

  test('each stream follows a node through creation, change, deletion and re-creation', async () => {
    const zk = await world.connect();
    const path = `${world.path()}/no/parent`;
    using text = record(watchText(zk, path));
    using exists = record(watchExists(zk, path));
    using children = record(watchChildren(zk, path));
    const untilSeen = (...state: unknown[]) =>
      expect.poll(() => [text.latest(), exists.latest(), children.latest()]).toEqual(state);

    await untilSeen(null, false, []);
    await zk.create(path, 'one', { parents: true });
    await untilSeen('one', true, []);
    await zk.setData(path, 'two');
    await untilSeen('two', true, []);
    await zk.delete(path);
    await untilSeen(null, false, []);
    await zk.create(path, 'three');
    for (const name of ['c', 'a', 'b']) await zk.create(`${path}/${name}`);
    await untilSeen('three', true, ['a', 'b', 'c']);

    expect(exists.values).toEqual([false, true, false, true]);
    expect(children.values.filter((names) => names.length === 0)).toHaveLength(1);
  });

  test('watchData gives what getData gives', async () => {
    const { zk, path } = await setUp();
    await zk.setData(path, Uint8Array.of(0, 255));
    expect(await firstValueFrom(watchData(zk, path))).toEqual(await zk.getData(path));
  });

  test('streams are plain observables that compose with stock operators', async () => {
    const { zk, writer, path } = await setUp();
    for (const watch of WATCHES) expect(watch(zk, path)).toBeInstanceOf(Observable);
    const firstThree = watchText(zk, path).pipe(
      map(Number),
      take(3),
      concatMap((value) => writer.setData(path, String(value + 1)).then(() => value)),
      toArray(),
    );
    expect(await firstValueFrom(firstThree)).toEqual([0, 1, 2]);
  });

  test('a late subscriber gets the current state and no history', async () => {
    const { zk, path } = await setUp();
    using early = record(watchText(zk, path));
    await early.started();
    for (const value of ['1', '2', '3']) {
      await zk.setData(path, value);
      expect(await firstValueFrom(watchText(zk, path))).toBe(value);
    }
  });

  test('the shared watch stays until the last subscriber leaves, and comes back with the next', async () => {
    const { zk, writer, path } = await setUp();
    const stream = watchText(zk, path);
    const [first, second] = [record(stream), record(watchText(zk, path))];
    await second.started();
    first.stop();
    await writer.setData(path, '1');
    await expect.poll(second.latest).toBe('1');
    expect(first.values).toEqual(['0']);
    expect((await world.leftovers()).watches).toBe(1);

    second.stop();
    await untilWatches(world, 0);
    await writer.setData(path, '2');
    expect(await firstValueFrom(stream)).toBe('2');
  });

  test('leaving and subscribing again at once does not lose the watch', async () => {
    const { zk, writer, path } = await setUp();
    for (const round of upTo(20)) {
      if (round % 2) await firstValueFrom(watchData(zk, path));
      else watchData(zk, path).subscribe().unsubscribe();
      using seen = record(watchText(zk, path));
      await seen.started();
      await writer.setData(path, `round ${round}`);
      await expect.poll(seen.latest).toBe(`round ${round}`);
    }
  });

  test.each([
    ['a cut', duringCut, {}],
    ['an expiry', duringExpiry, SHORT_SESSION],
  ])("changes made during %s leave every stream on the server's value", async (_, during, options) => {
    const { zk, writer, path } = await setUp(options);
    const paths = ['changed', 'deleted', 'recreated', 'born'].map((name) => `${path}/${name}`);
    for (const each of paths.slice(0, 3)) await writer.create(each, 'old');
    const streams: Observable<unknown>[] = [
      ...paths.map((each) => watchText(zk, each)),
      ...paths.map((each) => watchExists(zk, each)),
      watchChildren(zk, path),
    ];
    const seen = streams.map(record);
    await Promise.all(seen.map((each) => each.started()));

    await during(world, zk, async () => {
      await writer.setData(`${path}/changed`, 'new');
      for (const name of ['deleted', 'recreated']) await writer.delete(`${path}/${name}`);
      for (const name of ['recreated', 'born']) await writer.create(`${path}/${name}`, 'new');
    });

    await expect
      .poll(() => seen.map((each) => each.latest()))
      .toEqual(['new', null, 'new', 'new', true, false, true, true, ['born', 'changed', 'recreated']]);
    await writer.setData(`${path}/changed`, 'newer');
    await expect.poll(seen[0]!.latest).toBe('newer');
    for (const each of seen) each.stop();
  });

  test('a stream subscribed during an outage starts when the link is back', async () => {
    const { zk, path } = await setUp();
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    using seen = record(watchText(zk, path));
    world.heal(zk);
    await expect.poll(seen.latest).toBe('0');
  });

  test('a stream left during an outage is not watched again', async () => {
    const { zk, path } = await setUp();
    const seen = record(watchData(zk, path));
    await seen.started();
    await duringCut(world, zk, async () => seen.stop());
    await zk.exists(path);
    await expect.poll(() => world.leftovers()).toMatchObject({ watches: 0 });
  });

  test('unsubscribing does not disturb a lock waiter that watches the same node', async () => {
    const [holder, zk] = await world.clients(2);
    const path = world.path();
    const held = await new ReentrantLock(holder!, path).lock();
    const [node] = await zk!.getChildren(path);
    const granted = new ReentrantLock(zk!, path).withLock(() => 'granted');
    await untilWatching(world);

    await firstValueFrom(watchData(zk!, `${path}/${node}`));
    await firstValueFrom(watchExists(zk!, `${path}/${node}`));
    await firstValueFrom(watchChildren(zk!, path));
    await zk!.exists(path);
    await held.release();

    expect(await granted).toBe('granted');
  });

  test('a denied read is an error on the stream', async () => {
    const [owner, stranger] = await ownerAndStranger(world);
    const path = await owner.create(world.path(), 'private', { parents: true });
    for (const watch of WATCHES) {
      await expect(firstValueFrom(watch(stranger, path))).rejects.toMatchObject({ code: 'NO_AUTH', path });
    }
  });

  test('subscribers run with no owner, whoever subscribed or wrote', async () => {
    const { zk, path } = await setUp();
    const lock = new ReentrantLock(zk, world.path());
    await Task.run(() =>
      lock.withLock(async () => {
        using first = record(watchData(zk, path).pipe(map(() => lock.getHoldCount())));
        await first.started();
        using late = record(watchData(zk, path).pipe(map(() => lock.getHoldCount())));
        using state = record(zk.state$.pipe(map(() => lock.getHoldCount())));
        await zk.setData(path, '1');
        await expect.poll(() => [first.values, late.values, state.values]).toEqual([[0, 0], [0, 0], [0]]);
        expect(lock.getHoldCount()).toBe(1);
      }),
    );
  });

  test('a subscriber that throws, or never finishes, holds up neither the others nor itself', async () => {
    const { zk, writer, path } = await setUp();
    const reported: unknown[] = [];
    config.onUnhandledError = (error) => reported.push(error);
    onTestFinished(() => void (config.onUnhandledError = null));
    const stream = watchText(zk, path);
    const throwing = stream.subscribe((value) => {
      throw value;
    });
    using stuck = record(stream.pipe(concatMap(() => new Promise(() => undefined))));
    using healthy = record(stream);

    await healthy.started();
    await writer.setData(path, '1');
    await expect.poll(() => [healthy.values, reported, stuck.values]).toEqual([['0', '1'], ['0', '1'], []]);
    throwing.unsubscribe();
  });

  test("one subscriber's changes to a list of children are its own", async () => {
    const { zk, path } = await setUp();
    await zk.create(`${path}/a`);
    using vandal = record(watchChildren(zk, path).pipe(map((names) => names.splice(0))));
    await vandal.started();
    expect(await firstValueFrom(watchChildren(zk, path))).toEqual(['a']);
  });

  test('closing the client completes every stream, also one subscribed afterwards', async () => {
    const { zk, path } = await setUp();
    const before = WATCHES.map((watch) => record(watch(zk, path)));
    await before[0]!.started();
    await zk.close();
    const all = [...before, ...WATCHES.map((watch) => record(watch(zk, path)))];
    await expect.poll(() => all.map(({ completed }) => completed)).toEqual(all.map(() => true));
  });

  test('a bad path or client is refused at the call', async () => {
    const zk = await world.connect();
    for (const watch of WATCHES) {
      expect(() => watch(zk, 'relative')).toThrow(/path/);
      expect(() => watch(undefined as never, '/a')).toThrow(TypeError);
    }
  });

  test("through 10,000 writes, re-creation, a cut and an expiry, values only rise and end on the server's", async () => {
    const { zk, writer, path } = await setUp();
    const doomed = await world.connect(SHORT_SESSION);
    const numbers = (client: Client) =>
      watchText(client, path).pipe(
        filter((text) => text !== null),
        map(Number),
      );
    const seen = [zk, doomed, writer].map((client) => record(numbers(client)));
    await Promise.all(seen.map((each) => each.started()));
    let last = 0;
    const burst = async () => {
      for (const _ of upTo(20)) await Promise.all(upTo(100).map(() => writer.setData(path, String(++last))));
    };

    await burst();
    await writer.delete(path);
    await writer.create(path, String(++last));
    seen.push(record(numbers(zk)));
    await Promise.all([burst(), duringCut(world, zk)]);
    await duringCut(world, zk, burst);
    await duringExpiry(world, doomed, burst);
    await burst();

    for (const { latest, values, stop } of seen) {
      await expect.poll(latest).toBe(10_001);
      expect(values).toEqual(values.toSorted((a, b) => a - b));
      stop();
    }
  });

  test('10,000 watched paths, half absent, survive a reconnect and leave no watch behind', async () => {
    const { zk, writer, path } = await setUp();
    const paths = upTo(10_000).map((i) => `${path}/a-name-long-enough-to-need-several-packets-${i}`);
    await Promise.all(paths.slice(0, 5000).map((each) => writer.create(each, 'old')));
    const seen = paths.map((each) => record(watchText(zk, each)));
    await until(() => seen.every(({ values }) => values.length === 1), 50_000);
    expect((await world.leftovers()).watches).toBe(10_000);
    const changed = upTo(100).map((i) => i * 100);
    const change = (i: number) =>
      i < 5000 ? writer.setData(paths[i]!, 'new') : writer.create(paths[i]!, 'new');

    await duringCut(world, zk, () => Promise.all(changed.map(change)));
    await untilWatches(world, 10_000);
    await Promise.all(changed.map((i) => change(i + 99)));

    const updated = () => upTo(10_000).filter((i) => seen[i]!.latest() === 'new');
    await expect.poll(updated).toEqual(changed.flatMap((i) => [i, i + 99]));
    for (const each of seen) each.stop();
    await expect.poll(() => world.leftovers(), { timeout: 50_000 }).toMatchObject({ watches: 0 });
  }, 120_000);

  return setUp;
}

describe('in memory', () => void contract(useMemoryWorld()));

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  const setUp = contract(world);

  test('nothing is sent until someone subscribes', async () => {
    const { zk, path } = await setUp();
    for (const watch of WATCHES) watch(zk, path);
    await zk.exists(path);
    expect(world.proxyOf(zk).operations.map(({ op }) => op)).toEqual(['exists']);
  });

  test('1,000 subscribers cost one server watch and one read per change', async () => {
    const { zk, writer, path } = await setUp();
    const seen = upTo(1000).map(() => record(watchText(zk, path)));
    for (const value of ['0', '1', '2', '3']) {
      if (value !== '0') await writer.setData(path, value);
      await until(() => seen.every(({ latest }) => latest() === value));
      expect((await world.leftovers()).watches).toBe(1);
    }
    const sent = world.proxyOf(zk).operations.map(({ op }) => op);
    expect(sent).toEqual(['getData', 'getData', 'getData', 'getData']);
    for (const each of seen) each.stop();
  });

  test('a change is not missed when the reply to the read that follows it is lost', async () => {
    const { zk, writer, path } = await setUp();
    using seen = record(watchText(zk, path));
    await seen.started();
    const trap = world.proxyOf(zk).dropReply('getData');
    await writer.setData(path, '1');
    await trap.reached;
    await writer.setData(path, '2');
    await expect.poll(seen.latest).toBe('2');
  });

  test('a node created between the read that missed it and the watch for it is seen', async () => {
    const { zk, writer, path } = await setUp();
    const trap = world.proxyOf(zk).holdRequest('exists');
    using seen = record(watchText(zk, `${path}/late`));
    await trap.reached;
    await writer.create(`${path}/late`, 'here');
    trap.release();
    await expect.poll(() => seen.values).toEqual(['here']);
  });

  test('heartbeats go on while one subscriber throws and another never finishes', async () => {
    const { zk, writer, path } = await setUp({ sessionTimeout: 4000 });
    config.onUnhandledError = () => undefined;
    using states = record(zk.state$);
    using stuck = record(watchData(zk, path).pipe(concatMap(() => new Promise(() => undefined))));
    const throwing = watchData(zk, path).subscribe(() => {
      throw new Error('a bug in a subscriber');
    });
    const proxy = world.proxyOf(zk);
    await until(() => proxy.operations.length > 0);
    proxy.clearLog();
    await until(async () => {
      await writer.setData(path, 'more');
      return proxy.requests.filter(({ heartbeat }) => heartbeat).length >= 2;
    });
    throwing.unsubscribe();
    // RxJS reports from a timer, which reads the handler only when it fires.
    await new Promise((resolve) => setTimeout(resolve));
    config.onUnhandledError = null;
    expect([states.values, stuck.error]).toEqual([['connected'], undefined]);
  });

  test('streams carry on across a restart of the server, without a step back', async () => {
    const { zk, writer, path } = await setUp();
    using text = record(watchText(zk, path));
    // No child, which would change the node's stat and so might repeat its text.
    const sibling = world.path();
    using born = record(watchExists(zk, sibling));
    await Promise.all([text.started(), born.started()]);
    world.partition(zk);
    await writer.setData(path, '1');

    await world.server.kill();
    await world.server.restart();
    await until(() => writer.state === 'connected');
    world.heal(zk);

    await expect.poll(text.latest).toBe('1');
    await writer.setData(path, '2');
    await writer.create(sibling);
    await expect
      .poll(() => [text.values, born.values])
      .toEqual([
        ['0', '1', '2'],
        [false, true],
      ]);
  });
});
