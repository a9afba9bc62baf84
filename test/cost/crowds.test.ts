/** What a call costs stays flat when very many come together, and no sum grows without a bound. */
import { ignoreElements, tap } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import {
  BlockingQueue,
  CyclicBarrier,
  Group,
  ReentrantLock,
  Semaphore,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { Wait } from '../../src/client/wait.js';
import { repeat } from '../faults/calls.js';
import { stopClock } from '../support/clock.js';
import { record } from '../support/recording.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();
const noop = () => undefined;

const CROWDS: Record<string, (zk: Client, path: string, size: number) => Promise<unknown>> = {
  'a fair lock'(zk, path, size) {
    const lock = new ReentrantLock(zk, path, { fair: true });
    return repeat(size, () => lock.withLock(noop));
  },
  async tries(zk, path, size) {
    const holds = await repeat(size, () => new ReentrantLock(zk, path).tryHold());
    expect(holds.filter(Boolean)).toHaveLength(1);
    return holds.find(Boolean)!.release();
  },
  'a barrier'(zk, path, size) {
    const barrier = new CyclicBarrier(zk, path, size);
    return repeat(size, () => barrier.await());
  },
  async 'a group'(zk, path, size) {
    const members = await repeat(size, (i) => new Group(zk, path).join(`member-${i}`));
    return Promise.all(members.map((member) => member.leave()));
  },
};

test.each(Object.entries(CROWDS))(
  'the bytes that a caller of %s reads stay flat from 100 callers to 1,000',
  async (_, crowd) => {
    // A line that the machine slows down is taken for a slow one, and is listed more often.
    using _clock = stopClock();
    const bytesEach = async (size: number) => {
      const zk = await world.connect();
      await crowd(zk, world.path(), size);
      return world.proxyOf(zk).replyBytes / size;
    };
    expect(await bytesEach(1000)).toBeLessThan(2.5 * (await bytesEach(100)));
  },
);

test('a crowd at a roomy semaphore is let in by the dozen, and the rest keep their timeouts', async () => {
  const zk = await world.connect();
  const semaphore = new Semaphore(zk, world.path(), 200);
  const holds = (await repeat(220, () => semaphore.tryHold({ timeout: 1 }))).filter((hold) => hold !== null);
  expect(holds.length).toBeGreaterThan(100);
  expect(holds.length).toBeLessThanOrEqual(200);
  // One at a time, each would have listed the line for itself.
  expect(world.proxyOf(zk).operations.filter(({ op }) => op === 'getChildren').length).toBeLessThan(60);
  await Promise.all(holds.map((hold) => hold.release()));
});

test('returned items cost a few requests each, however many there are', async () => {
  for (const size of [20, 200]) {
    const [worker, zk] = await world.clients(2);
    const path = world.path();
    const first = new BlockingQueue<number>(worker!, path);
    await repeat(size, (i) => first.put(i));
    let inHand = 0;
    for (let i = 0; i < size; i++) void first.withItem(() => new Promise(() => inHand++));
    await until(() => inHand === size);
    await worker!.close();
    const queue = new BlockingQueue<number>(zk!, path);
    expect(new Set(await repeat(size, () => queue.take())).size).toBe(size);
    expect(world.proxyOf(zk!).operations.length / size).toBeLessThan(5);
  }
});

test('a grant does not visit the local callers who go on waiting', async () => {
  const lock = new ReentrantLock(await world.connect(), world.path());
  using park = vi.spyOn(Wait.prototype, 'park');
  await repeat(5000, () => lock.withLock(noop));
  expect(park.mock.calls.length).toBeLessThanOrEqual(5000);
});

test('destroying a long queue takes few requests', async () => {
  const zk = await world.connect();
  const queue = new BlockingQueue(zk, world.path());
  await repeat(10_000, (i) => queue.put(i));
  world.proxyOf(zk).clearLog();
  await queue.destroy();
  expect(world.proxyOf(zk).operations.length).toBeLessThan(60);
});

test("a topic's default history is bounded in bytes", async () => {
  const zk = await world.connect();
  const path = world.path();
  const topic = new Topic<string>(zk, path);
  let heard = 0;
  using seen = record(
    topic.messages$.pipe(
      tap(() => heard++),
      ignoreElements(),
    ),
  );
  for (let i = 0; i < 1200; i++) await topic.publish('x'.repeat(60_000));
  await until(() => seen.latest() ?? heard === 1200);
  const folder = (await zk.getChildren(path)).find((name) => name !== '~state');
  const keptBytes = (await zk.getChildren(`${path}/${folder}/messages`)).length * 60_000;
  expect(keptBytes).toBeLessThanOrEqual(64 * 2 ** 20);
  expect(keptBytes).toBeGreaterThan(56 * 2 ** 20);
  seen.stop();
  await topic.destroy();
});

describe("a session's ephemeral nodes", () => {
  const LONG = 'x'.repeat(3000);
  const TOO_MANY = /ephemeral nodes.*1500000 bytes/;

  test('stay within what the server can read back, the chroot included', async () => {
    const zk = await world.connect({}, `/${LONG}`);
    const outcomes = await Promise.allSettled(
      Array.from({ length: 800 }, (_, i) => new ReentrantLock(zk, `/orders/${i}`).lock()),
    );
    const holds = outcomes.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
    expect(holds.length).toBeGreaterThan(450);
    expect(holds.length * LONG.length).toBeLessThan(1_500_000);
    await expect(new ReentrantLock(zk, '/orders/more').lock()).rejects.toThrow(TOO_MANY);
    await expect(new Group(zk, '/group').join('member')).rejects.toThrow(RangeError);
    await holds[0]!.release();
    await new ReentrantLock(zk, '/orders/0').lock();
    await zk.close();
    await world.server.restart();
  });

  test('no longer count once someone else has deleted them', async () => {
    const [zk, consumer] = await world.clients(2);
    const root = await zk!.create(`${world.path()}/${LONG}`, '', { parents: true });
    for (let round = 0; round < 4; round++) {
      const paths = await repeat(200, () => zk!.create(`${root}/`, '', { mode: 'ephemeralSequential' }));
      await Promise.all(paths.map((path) => consumer!.delete(path)));
    }
    expect(await consumer!.getChildren(root)).toEqual([]);
  });
});
