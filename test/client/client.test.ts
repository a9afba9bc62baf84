import { getEventListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  Client,
  ClosedError,
  connect,
  ConnectionError,
  CountDownLatch,
  CyclicBarrier,
  OutcomeUnknownError,
  ReentrantLock,
  TimeUnit,
  watchChildren,
  watchData,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { lineAt, track, untilInLine } from '../support/waiting.js';
import { record } from '../support/recording.js';
import { startProxy } from '../support/proxy.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

async function spareProxy() {
  const proxy = await startProxy(world.server.connectString);
  onTestFinished(() => proxy.stop());
  return proxy;
}

describe('connect', () => {
  test('gives a Client, which an injector cannot construct in its place', async () => {
    expect(await world.connect()).toBeInstanceOf(Client);
    expect(() => Reflect.construct(Client, [])).toThrow(/await connect/);
  });

  test('gives a connected client with the default name and session timeout', async () => {
    await using zk = await connect(world.server.connectString);
    expect([zk.state, zk.sessionTimeout]).toEqual(['connected', 15_000]);
    expect(zk.name).toBe(`${hostname()}:${process.pid}`);
  });

  test('reports the session timeout that the server granted', async () => {
    const zk = await world.connect({ sessionTimeout: 2 ** 31 - 1 });
    expect(zk.sessionTimeout).toBe(3_600_000);
  });

  test.each([' HOST ', 'HOST,HOST', 'HOST , HOST,', 'HOST/', 'HOST\n', '[::ffff:127.0.0.1]:PORT'])(
    'accepts the connect string %j',
    async (pattern) => {
      const { connectString } = world.server;
      const typed = pattern.replaceAll('HOST', connectString).replace('PORT', connectString.split(':')[1]);
      await using zk = await connect(typed);
      expect(await zk.getChildren('/')).toContain('zookeeper');
    },
  );

  test('finds the one server that is up', async () => {
    const down = await spareProxy();
    down.refuse();
    await using zk = await connect([down, world.server, down].map((each) => each.connectString).join());
    expect(zk.state).toBe('connected');
  });

  test('names every server of an unreachable ensemble, and stops trying', async () => {
    const [refusing, silent] = [await spareProxy(), await spareProxy()];
    refusing.refuse();
    silent.silence();
    const started = performance.now();
    const hosts = [refusing.connectString, silent.connectString];
    const error = await track(connect(hosts.join(), { connectTimeout: 200 })).outcome;
    expect(performance.now() - started).toBeGreaterThanOrEqual(200);
    expect(error).toBeInstanceOf(ConnectionError);
    for (const part of [...hosts, '200 ms']) expect(error.message).toContain(part);
    silent.resume();
    await until(() => silent.links === 0);
  });

  test('can be aborted, before it starts and during the handshake', async () => {
    const proxy = await spareProxy();
    const aborted = AbortSignal.abort();
    await expect(connect(proxy.connectString, { signal: aborted })).rejects.toBe(aborted.reason);
    expect(proxy.requests).toEqual([]);

    const handshake = proxy.holdRequest('connect');
    const giveUp = new AbortController();
    const connecting = track(connect(proxy.connectString, { signal: giveUp.signal }));
    await handshake.reached;
    giveUp.abort();
    expect(await connecting.outcome).toBe(giveUp.signal.reason);
    handshake.release();
    await until(() => proxy.links === 0);
  });

  test('forgets its signal once connected', async () => {
    const late = new AbortController();
    const zk = await world.connect({ signal: late.signal });
    expect(getEventListeners(late.signal, 'abort')).toEqual([]);
    late.abort();
    expect(await zk.exists('/')).not.toBeNull();
  });
});

describe('a chroot', () => {
  test('is created if missing, however deep and however many ask at once', async () => {
    const chroot = `${world.path()}/deeply/nested`;
    const clients = await Promise.all(
      ['', '/', ' '].map((end) => connect(world.server.connectString + chroot + end)),
    );
    for (const [i, zk] of clients.entries()) await zk.create(`/from-${i}`);
    await Promise.all(clients.map((zk) => zk.close()));
    expect(await (await world.connect()).getChildren(chroot)).toEqual(['from-0', 'from-1', 'from-2']);
  });

  test('is hidden from results, errors and watches', async () => {
    await using zk = await connect(world.server.connectString + world.path());
    using names = record(watchChildren(zk, '/'));
    await until(() => names.values.length > 0);
    expect(await zk.create('/job-', '', { mode: 'persistentSequential' })).toBe('/job-0000000000');
    await expect.poll(() => names.values).toEqual([[], ['job-0000000000']]);
    await expect(zk.delete('/absent')).rejects.toMatchObject({ code: 'NO_NODE', path: '/absent' });
  });

  test('shares primitives with a client that spells the path out', async () => {
    const chroot = world.path();
    await using inside = await connect(world.server.connectString + chroot);
    const outside = await world.connect();
    const hold = await new ReentrantLock(outside, `${chroot}/a/lock`).lock();
    const opened = new CountDownLatch(outside, `${chroot}/latch`, 1).await();
    const served = new ReentrantLock(inside, '/a/lock').withLock(() =>
      new CountDownLatch(inside, '/latch', 1).countDown(),
    );
    await untilInLine(outside, `${chroot}/a/lock`, 2);
    await hold.release();
    await expect(Promise.all([served, opened])).resolves.toEqual([undefined, undefined]);
  });
});

describe('a session', () => {
  test('is suspended by a cut, keeps its nodes, and serves the calls made meanwhile', async () => {
    const zk = await world.connect();
    const states = lastValueFrom(zk.state$.pipe(toArray()));
    const path = await zk.create(world.path(), '', { mode: 'ephemeral', parents: true });
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    const read = zk.exists(path);
    world.heal(zk);
    expect(await read).not.toBeNull();
    await zk.close();
    expect(await states).toEqual(['connected', 'suspended', 'connected', 'closed']);
  });

  test('fails a call after one timeout of outage, and is replaced once it has expired', async () => {
    const zk = await world.connect(SHORT_SESSION);
    const path = await zk.create(world.path(), '', { mode: 'ephemeral', parents: true });
    using states = record(zk.state$);
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    const started = performance.now();
    for (const { outcome } of [zk.getData(path), zk.create(`${path}-unsent`)].map(track)) {
      expect(await outcome).toBeInstanceOf(ConnectionError);
    }
    expect(performance.now() - started).toBeGreaterThanOrEqual(SHORT_SESSION.sessionTimeout);
    await world.expire(zk);
    expect(states.values.slice(0, 4)).toEqual(['connected', 'suspended', 'expired', 'connected']);
    expect([await zk.exists(path), await zk.exists(`${path}-unsent`)]).toEqual([null, null]);
  });

  test('notices a silent link, and aborts its hold before a rival is granted', async () => {
    const [zk, other] = [await world.connect(SHORT_SESSION), await world.connect()];
    const path = world.path();
    const { signal } = await new ReentrantLock(zk, path).lock();
    world.proxyOf(zk).silence();
    const seen = await new ReentrantLock(other, path).withLock(() => [signal.aborted, zk.state]);
    expect(seen).toEqual([true, expect.stringMatching(/suspended|expired/)]);
    world.proxyOf(zk).resume();
  });

  test('does not expire while it only receives events', async () => {
    const sessionTimeout = 2000;
    const [zk, writer] = [await world.connect({ sessionTimeout }), await world.connect()];
    const paths = Array.from({ length: 25 }, () => world.path());
    await Promise.all(paths.map((path) => writer.create(path, '', { parents: true })));
    const own = await zk.create(world.path(), '', { mode: 'ephemeral' });
    // Bare watches, which unlike the library's streams send nothing when they fire.
    const { session } = runtimeOf(zk);
    await Promise.all(paths.map((path) => session.send({ op: 'getData', path, watch: true })));
    const proxy = world.proxyOf(zk);
    proxy.clearLog();
    for (const path of paths) {
      await setTimeout((1.2 * sessionTimeout) / paths.length);
      await writer.delete(path);
    }
    await until(() => proxy.events.length === paths.length);
    expect(proxy.operations).toEqual([]);
    expect(await writer.exists(own)).not.toBeNull();
    await zk.close();
  });

  test('reports a write whose reply was lost as unknown, and does not repeat it', async () => {
    const zk = await world.connect();
    const path = await zk.create(world.path(), '', { parents: true });
    world.proxyOf(zk).dropReply('setData');
    await expect(zk.setData(path, 'once')).rejects.toThrow(OutcomeUnknownError);
    expect(await zk.getData(path)).toMatchObject({ version: 1 });
  });

  test('settles an aborted arrival as unknown if the link fails before its reply', async () => {
    const zk = await world.connect();
    const barrier = new CyclicBarrier(zk, world.path(), 2);
    await barrier.isBroken();
    const reply = world.proxyOf(zk).holdReply('create');
    const giveUp = new AbortController();
    const party = track(barrier.await(1, TimeUnit.HOURS, { signal: giveUp.signal }));
    await reply.reached;
    world.partition(zk);
    giveUp.abort();
    expect(await party.outcome).toBeInstanceOf(OutcomeUnknownError);
    expect((await party.outcome).cause).toBe(giveUp.signal.reason);
    world.heal(zk);
    await expect.poll(() => barrier.isBroken()).toBe(true);
  });
});

describe('data', () => {
  test('may be a string or any view of bytes', async () => {
    const zk = await world.connect();
    const path = await zk.create(world.path(), 'grüße 🙂', { parents: true });
    expect(String((await zk.getData(path))!.data)).toBe('grüße 🙂');
    await zk.setData(path, new Uint8Array([9, 0, 255, 9]).subarray(1, 3));
    expect([...(await zk.getData(path))!.data]).toEqual([0, 255]);
  });

  test('of 1 MiB is refused without dropping the link, and the stated limit fits at the longest path', async () => {
    const zk = await world.connect();
    using states = record(zk.state$);
    const path = world.path().padEnd(4096, 'x');
    const error = await track(zk.create(path, Buffer.alloc(2 ** 20))).outcome;
    expect(error).toBeInstanceOf(RangeError);
    const limit = Number(/at most (\d+) bytes/.exec(error.message)![1]);
    await zk.create(path, Buffer.alloc(limit, 7), { parents: true });
    expect((await zk.getData(path))!.data.equals(Buffer.alloc(limit, 7))).toBe(true);
    expect(states.values).toEqual(['connected']);
  });
});

describe('close()', () => {
  test('follows await using, gives up nodes at once, completes streams and refuses later calls', async () => {
    const other = await world.connect();
    const path = world.path();
    const zk = await world.connect();
    const values = lastValueFrom(watchData(zk, world.path()), { defaultValue: null });
    {
      await using owner = zk;
      await new ReentrantLock(owner, path).lock();
    }
    expect([zk.state, await values, await lineAt(other, path)]).toEqual(['closed', null, []]);
    expect(await lastValueFrom(zk.state$.pipe(toArray()))).toEqual(['closed']);
    await expect(zk.exists('/')).rejects.toThrow(ClosedError);
    await expect(zk.close()).resolves.toBeUndefined();
  });

  test('rejects the calls that are waiting out an outage', async () => {
    const zk = await world.connect();
    world.partition(zk);
    await until(() => zk.state === 'suspended');
    const path = world.path();
    const calls = [zk.exists(path), zk.create(path), new ReentrantLock(zk, path).lock()].map(track);
    await zk.close();
    for (const { outcome } of calls) expect(await outcome).toBeInstanceOf(ClosedError);
  });
});
