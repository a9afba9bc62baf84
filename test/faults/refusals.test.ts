/** Servers that throttle, enforce quotas, or take only small requests. */
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  CyclicBarrier,
  ReentrantLock,
  ScheduledExecutorService,
  TimeUnit,
  Topic,
  watchData,
  type Client,
} from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/proxy.js';
import { record, upTo } from '../support/recording.js';
import { warningsAbout } from '../support/waiting.js';
import { until, useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';
import { writing } from './crossing.js';
import { changeQuota, createWithQuota } from './quota.js';

const world = useRealWorld({ properties: { 'jute.maxbuffer': 100_000, 'zookeeper.enforceQuota': true } });
const links = (zk: Client) => world.proxyOf(zk).requests.filter(({ op }) => op === 'connect').length;

describe('a request that the server throttles', () => {
  test.each([1, 2, 3, 5])('goes again, when that befalls one in %i and the next', async (period) => {
    const zk = await world.connect();
    const path = await zk.create(world.path(), 'data', { parents: true });
    let count = 0;
    world
      .proxyOf(zk)
      .throttle(({ op, upkeep }) => (op === 'multi' || !upkeep) && count++ < 60 && count % (period + 1) < 2);
    using seen = record(watchData(zk, path));
    const counter = new AtomicLong(zk, world.path());
    const lock = new ReentrantLock(zk, world.path(), { fair: true });
    await repeat(4, () => lock.withLock(async () => counter.set((await counter.get()) + 1n)));
    await zk.setData(path, 'changed');
    await expect.poll(() => String(seen.latest()?.data)).toBe('changed');
    expect([await counter.get(), links(zk)]).toEqual([4n, 1]);
  });

  test('fails if it is a plain write that a later one has overtaken', async () => {
    const zk = await world.connect();
    const path = await zk.create(world.path(), '', { parents: true });
    let count = 0;
    world.proxyOf(zk).throttle(({ op }) => op === 'setData' && count++ === 0);
    const earlier = expect(zk.setData(path, 'earlier')).rejects.toMatchObject({ code: 'THROTTLED' });
    await Promise.all([earlier, zk.setData(path, 'later')]);
    expect(String((await zk.getData(path))!.data)).toBe('later');
  });

  test('keeps its place ahead of the reads that relied on it', async () => {
    const zk = await world.connect();
    const proxy = world.proxyOf(zk);
    let count = 0;
    proxy.clearLog();
    proxy.throttle(() => count++ === 0);
    await zk.exists('/');
    expect(proxy.requests.map(({ op }) => op)).toEqual(['multi', 'exists', 'multi', 'exists']);
  });

  test('times out on time, although throttled heartbeats keep coming back', async () => {
    const zk = await world.connect({ sessionTimeout: 10_000 });
    const proxy = world.proxyOf(zk);
    proxy.clearLog();
    proxy.throttle(({ op }) => op !== 'connect');
    await until(() => proxy.requests.some(({ heartbeat }) => heartbeat));
    const startMs = performance.now();
    const hold = await new ReentrantLock(zk, world.path()).tryHold({ timeout: 100 });
    proxy.throttle(() => false);
    expect(hold).toBeNull();
    expect(performance.now() - startMs).toBeLessThan(4000);
  });

  test('goes again alone if it is a heartbeat, without the checks that did not fit into it', async () => {
    const zk = await world.connect({ sessionTimeout: 10_000 });
    const [path, proxy] = [world.path(), world.proxyOf(zk)];
    const holds = await repeat(40, (i) => new ReentrantLock(zk, `${path}/${'x'.repeat(1000)}${i}`).lock());
    const isBeat = ({ heartbeat, steps }: SeenRequest) => heartbeat && steps.length > 20;
    let beats = 0;
    proxy.clearLog();
    proxy.throttle((request) => isBeat(request) && beats++ < 5);
    await until(() => beats > 5);
    await Promise.all(holds.map((hold) => hold.release()));
    expect(
      proxy.requests.filter((request) => request.heartbeat && request.op === 'multi' && !isBeat(request)),
    ).toHaveLength(1);
  });
});

describe('at a hard quota', () => {
  test.each(['countHardLimit=12', 'byteHardLimit=2000'])(
    'of %s a full queue can be drained',
    async (limit) => {
      const zk = await world.connect();
      const path = await createWithQuota(zk, `/quota-${limit.slice(0, 4)}`, limit);
      const queue = new BlockingQueue<string>(zk, `${path}/queue`);
      const put: string[] = [];
      const fill = async () => {
        for (let item; ; put.push(item)) await queue.put((item = String(put.length).padEnd(100)));
      };
      await expect(fill()).rejects.toMatchObject({ code: 'QUOTA_EXCEEDED' });
      const taken: string[] = [];
      for (let item; (item = await queue.poll()) !== undefined;) taken.push(item);
      expect([taken.length > 3, taken]).toEqual([true, put]);

      await expect(fill()).rejects.toMatchObject({ code: 'QUOTA_EXCEEDED' });
      await queue.drainTo(taken);
      expect(taken).toEqual(put);
      await expect(fill()).rejects.toMatchObject({ code: 'QUOTA_EXCEEDED' });
      await queue.clear();
      expect([put.length > taken.length, await queue.size()]).toEqual([true, 0]);
    },
  );

  test('a tick whose end cannot be recorded is not run again, here or elsewhere', async () => {
    const [zk, other] = await world.clients(2);
    const path = await createWithQuota(zk, '/quota-ticks', 'byteHardLimit=100000');
    const warnings = warningsAbout(path);
    let runs = 0;
    const fn = () => ++runs === 1 && changeQuota(zk, path, 'byteHardLimit=1');
    const join = (client: typeof zk) =>
      new ScheduledExecutorService(client, path).scheduleAtFixedRate('s', fn, 0, 1, TimeUnit.HOURS);
    const first = await join(zk);
    await until(() => warnings.length > 0);
    await changeQuota(zk, path, 'byteHardLimit=100000');
    const second = await join(other);
    await until(async () => (await second.getDelay(TimeUnit.MINUTES)) > 0);
    await Promise.all([first.withdraw(), second.withdraw()]);
    expect([runs, warnings[0]]).toEqual([1, expect.stringMatching(/quota/i)]);
  });
});

describe("a barrier trips without marking its parties' nodes", () => {
  const isTrip = writing('setData', '/~state');
  const marksOfTrips = (zk: Client) =>
    world
      .proxyOf(zk)
      .operations.filter(isTrip)
      .map(({ steps }) => steps.filter(({ op, path }) => op === 'setData' && path.includes('/_c_')).length);

  async function awaitingTheLast(first: Client, last: Client, path: string) {
    const barrier = new CyclicBarrier(last, path, 2);
    await barrier.isBroken();
    const party = new CyclicBarrier(first, path, 2).await();
    await until(async () => (await barrier.getNumberWaiting()) === 1);
    world.proxyOf(last).clearLog();
    return () => Promise.all([party, barrier.await()]);
  }

  test('if their ACL forbids that', async () => {
    const first = await world.connect({ acl: [{ scheme: 'world', id: 'anyone', permissions: ['read'] }] });
    const last = await world.connect();
    const meet = await awaitingTheLast(first, last, world.path());
    expect([await meet(), marksOfTrips(last)]).toEqual([
      [1, 0],
      [2, 0],
    ]);
  });

  test('if a quota does', async () => {
    const [first, last] = await world.clients(2);
    const path = await createWithQuota(first, '/quota-marks', 'byteHardLimit=100000');
    const meet = await awaitingTheLast(first, last, `${path}/barrier`);
    const trip = world.proxyOf(last).holdRequest(isTrip);
    const met = meet();
    await trip.reached;
    await changeQuota(first, path, 'byteHardLimit=1');
    trip.release();
    expect([await met, marksOfTrips(last)]).toEqual([
      [1, 0],
      [2, 0],
    ]);
  });
});

describe('small calls that add up', () => {
  test('are each stored once, with many identities in the ACL', async () => {
    const acl = upTo(16).map((i) => ({ scheme: 'digest', id: `account-${i}:${'x'.repeat(27)}=` }));
    const zk = await world.connect({ acl: [...acl, { scheme: 'world', id: 'anyone' }] }, '/a/long/chroot');
    const queue = new BlockingQueue(zk, world.path());
    await repeat(1500, (i) => queue.put(i));
    expect([await queue.size(), links(zk)]).toEqual([1500, 1]);
  });

  test("stay under a server's lowered limit", async () => {
    const zk = await world.connect();
    const [queue, topic] = [new BlockingQueue(zk, world.path()), new Topic(zk, world.path())];
    await repeat(300, (i) =>
      Promise.all([queue.put(String(i).padEnd(1000)), topic.publish('x'.repeat(1000))]),
    );
    expect([await queue.size(), links(zk)]).toEqual([300, 1]);
  });

  test('one value over that limit is refused for its size, and the client goes on', async () => {
    const zk = await world.connect();
    const queue = new BlockingQueue(zk, world.path());
    const large = expect(queue.put('x'.repeat(200_000))).rejects.toThrow(/too large.*jute\.maxbuffer/);
    await Promise.all([large, queue.put('small')]);
    expect([await queue.poll(), await queue.poll(), links(zk)]).toEqual(['small', undefined, 4]);
  });
});
