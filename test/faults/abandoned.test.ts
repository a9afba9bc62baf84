/** A call that has given up does nothing later, and keeps nothing alive. */
import { expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  ConnectionError,
  CountDownLatch,
  ReentrantLock,
  Semaphore,
  TimeUnit,
  Topic,
} from 'zookeeper-concurrent';
import { survivors } from '../support/garbage-collection.js';
import { upTo } from '../support/recording.js';
import { roundTrips, track } from '../support/waiting.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

test.each(['before', 'at'])(
  'calls that failed in an outage that began %s their first request create nothing',
  async (when) => {
    const [zk, observer] = [await world.connect(SHORT_SESSION), await world.connect()];
    const root = await observer.create(world.path(), '', { parents: true });
    const proxy = world.proxyOf(zk);
    proxy.refuse();
    if (when === 'at') proxy.cutBefore('getChildren');
    else await until(() => (proxy.cut(), zk.state === 'suspended'));
    const calls = upTo(20).map((i) => track(new AtomicLong(zk, `${root}/${i}`).incrementAndGet()));
    for (const { outcome } of calls) expect(await outcome).toBeInstanceOf(ConnectionError);
    proxy.accept();
    await until(() => zk.state === 'connected');
    await roundTrips(zk);
    expect(await observer.getChildren(root)).toEqual([]);
  },
);

test('calls and subscriptions that have ended keep nothing for as long as an outage lasts', async () => {
  const zk = await world.connect();
  world.partition(zk);
  await until(() => zk.state === 'suspended');
  const once = async (): Promise<WeakRef<object>[]> => {
    // Each object keeps its codec, and each wait the reason why it ended.
    const codec = { encode: String, decode: String };
    const [abort, reason] = [new AbortController(), new Error('enough')];
    const { signal } = abort;
    const calls = [
      ...[true, false].map((leased) => new Semaphore(zk, world.path(), 1, { leased }).acquire({ signal })),
      new BlockingQueue(zk, world.path(), { codec }).offer('item', 1, TimeUnit.HOURS, { signal }),
      new CountDownLatch(zk, world.path(), 1).await({ signal }),
    ];
    new Topic(zk, world.path(), { codec }).messages$.subscribe().unsubscribe();
    abort.abort(reason);
    await Promise.allSettled(calls);
    return [new WeakRef(codec), new WeakRef(reason)];
  };
  const references = (await Promise.all(upTo(20).map(once))).flat();
  await expect.poll(() => survivors(references), { timeout: 3000 }).toBe(0);
  world.heal(zk);
});

test('a folder vanishes although its maker ended before it could join', async () => {
  const [zk, observer] = await world.clients(2);
  const root = world.path();
  const isJoining = ({ op, path }: { op: string; path: string }) => op === 'create' && path.includes('/_c_');
  await observer!.create(root, '', { parents: true });
  const proxy = world.proxyOf(zk!);
  proxy.refuse();
  const trap = proxy.cutBefore(isJoining, 3);
  track(new ReentrantLock(zk!, `${root}/a/b`).lock());
  await trap.reached;
  await zk!.close();
  expect((await observer!.exists(root))!.cversion).toBeGreaterThan(0);
  await expect.poll(() => observer!.getChildren(root)).toEqual([]);
});
