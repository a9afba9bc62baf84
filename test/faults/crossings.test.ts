/** An update that is under way crosses an abort, a close, or other writers. */
import { describe, expect, test } from 'vitest';
import { AtomicLong, BlockingQueue, ClosedError } from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/proxy.js';
import { track, untilInLine } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';
import { afterDueTimers, closeDuring, writing } from './crossing.js';

const world = useRealWorld();

describe('a close() that crosses a reply', () => {
  test('still gives a take its item', async () => {
    const zk = await world.connect();
    const queue = new BlockingQueue(zk, world.path());
    await queue.put('item');
    expect(await closeDuring(world, zk, writing('delete', '/items/'), () => queue.take())).toBe('item');
  });

  test('starts no work on an item that has just been claimed', async () => {
    const [zk, producer] = await world.clients(2);
    const path = world.path();
    const queue = new BlockingQueue(producer, path);
    const worked: unknown[] = [];
    const leavingTheLine = ({ op, path }) => op === 'delete' && path.includes('/~takers-');
    const outcome = closeDuring(world, zk, leavingTheLine, () =>
      new BlockingQueue(zk, path).withItem((item) => worked.push(item)),
    );
    await untilInLine(producer, `${path}/~takers-*`, 1);
    await queue.put('item');

    expect(await outcome).toBeInstanceOf(ClosedError);
    expect([worked, await queue.poll()]).toEqual([[], 'item']);
  });

  test('still gives an update its result', async () => {
    const zk = await world.connect();
    const counter = new AtomicLong(zk, world.path());
    expect(await closeDuring(world, zk, writing('setData', '/~state'), () => counter.incrementAndGet())).toBe(
      1n,
    );
  });
});

test('an aborted take has put its item back by the time it rejects', async () => {
  const zk = await world.connect();
  const queue = new BlockingQueue(zk, world.path());
  for (const item of ['first', 'second']) await queue.put(item);
  const trap = world.proxyOf(zk).holdReply(writing('create', '.claim'));
  const giveUp = new AbortController();
  const next = queue.take({ signal: giveUp.signal }).catch(async () => ['aborted', await queue.poll()]);
  await trap.reached;

  giveUp.abort();
  await afterDueTimers();
  trap.release();

  expect(await next).toEqual(['aborted', 'first']);
});

test.each([undefined, 'cutBefore', 'dropReply'] as const)(
  'a distant writer gets past three that never rest, with this fault as it asks for the right of way: %s',
  async (fault) => {
    const [far, ...near] = await world.clients(4);
    const path = world.path();
    const [distant, ...busy] = [far, ...near].map((zk) => new AtomicLong(zk, path));
    await distant.get();
    const proxy = world.proxyOf(far);
    const isAsking = ({ op, path }: SeenRequest) => op === 'create' && path.endsWith('/right-of-way');
    proxy.delay(40);
    if (fault) proxy[fault](isAsking);
    let count = 0n;

    const added = track(distant.addAndGet(1_000_000));
    await Promise.all(
      busy.map(async (counter) => {
        for (; !added.settled; count++) await counter.incrementAndGet();
      }),
    );

    expect(await added.outcome).toBeGreaterThan(1_000_000n);
    expect(await distant.get()).toBe(count + 1_000_000n);
    expect(proxy.operations.some(isAsking)).toBe(true);
    expect(proxy.operations.filter(writing('setData', '/~state')).length).toBeLessThan(30);
  },
);

test('a writer gives the right of way back when its update turns out to change nothing', async () => {
  const [far, near] = await world.clients(2);
  const path = world.path();
  const [distant, busy] = [far, near].map((zk) => new AtomicLong(zk, path));
  await distant.get();
  const proxy = world.proxyOf(far);
  const sent = (wanted) =>
    proxy.operations.some(({ op, path }) => op === wanted && path.endsWith('/right-of-way'));
  proxy.delay(40);
  const pointless = new Error('there is nothing left to do');
  const update = distant.updateAndGet((value) => {
    if (sent('create')) throw pointless;
    return value + 1n;
  });
  // Calls that follow at once keep the writer from falling idle.
  const spin = track(
    update.catch(async () => {
      for (let i = 0; i < 3; i++) await distant.compareAndSet(-1n, 0n);
      return sent('delete');
    }),
  );
  while (!spin.settled) await busy.incrementAndGet();

  expect(await spin.outcome).toBe(true);
});
