/** One client's puts and publishes take effect in the order of the calls, although nobody awaits them. */
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { BlockingQueue, TimeUnit, Topic } from 'zookeeper-concurrent';
import { folderOf } from '../recipes/fixtures.js';
import { record, upTo } from '../support/recording.js';
import { track, untilInLine } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';

const world = useRealWorld();

/** Makes a call in each turn of the event loop, or as `pause` allows. */
async function trickle(count: number, call: (i: number) => Promise<unknown>, pause = () => setImmediate()) {
  const calls: Promise<unknown>[] = [];
  for (const i of upTo(count)) {
    calls.push(call(i));
    await pause();
  }
  await Promise.all(calls);
}

async function takeAll(queue: BlockingQueue<number>, count: number) {
  const taken: number[] = [];
  while (taken.length < count) taken.push(await queue.take());
  return taken;
}

test('puts on a queue that has room, and has seen more items than its capacity', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const consumer = new BlockingQueue<number>(other!, path, { capacity: 200 });
  await repeat(200, (i) => consumer.put(i));
  await repeat(200, () => consumer.take());
  const queue = new BlockingQueue<number>(zk!, path);
  await queue.size();
  await trickle(
    150,
    (i) => queue.put(i),
    () => other!.exists('/').then(() => undefined),
  );
  expect(await takeAll(consumer, 150)).toEqual(upTo(150));
});

test('puts on a queue that keeps filling', async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const [queue, consumer] = [zk!, other!].map(
    (each) => new BlockingQueue<number>(each, path, { capacity: 3 }),
  );
  const taken = takeAll(consumer!, 100);
  await trickle(
    100,
    (i) => queue!.put(i),
    () => zk!.exists('/').then(() => undefined),
  );
  expect(await taken).toEqual(upTo(100));
});

test('puts through a new object and one that is in use', async () => {
  const zk = await world.connect();
  const path = world.path();
  const queue = new BlockingQueue<number>(zk, path);
  await queue.put(0);
  await Promise.all([new BlockingQueue<number>(zk, path).put(1), queue.put(2)]);
  expect(await takeAll(queue, 3)).toEqual([0, 1, 2]);
});

test('those behind a put that waits for room keep their timeouts, and go on if it gives up', async () => {
  const zk = await world.connect();
  const path = world.path();
  const queue = new BlockingQueue<number>(zk, path, { capacity: 1 });
  await queue.put(0);
  const giveUp = new AbortController();
  const quitter = track(queue.put(1, { signal: giveUp.signal }));
  const early = [queue.offer(2), queue.offer(3, 20, TimeUnit.MILLISECONDS)];
  const patient = queue.put(4);
  await untilInLine(zk, `${path}/~putters-*`, 1);
  const late = [queue.offer(5), queue.offer(6, 20, TimeUnit.MILLISECONDS)];
  expect(await Promise.all([...early, ...late])).toEqual([false, false, false, false]);
  giveUp.abort('enough');
  expect(await quitter.outcome).toBe('enough');
  expect([await takeAll(queue, 2), await patient]).toEqual([[0, 4], undefined]);
});

test('offers made together fill the room that there is, in a few writes', async () => {
  const zk = await world.connect();
  const path = world.path();
  const queue = new BlockingQueue<number>(zk, path, { capacity: 50 });
  await repeat(50, (i) => queue.put(i));
  await repeat(50, () => queue.take());
  world.proxyOf(zk).clearLog();
  const offers = await repeat(80, (i) => new BlockingQueue<number>(zk, path).offer(i));
  expect(offers).toEqual(upTo(80).map((i) => i < 50));
  expect(world.proxyOf(zk).operations.filter(({ write }) => write).length).toBeLessThan(15);
  expect(await takeAll(queue, 50)).toEqual(upTo(50));
});

test('publishes through a new object and one that is in use', async () => {
  const zk = await world.connect();
  const path = world.path();
  const topic = new Topic<number>(zk, path);
  using seen = record(topic.messages$);
  await topic.publish(0);
  await Promise.all([new Topic<number>(zk, path).publish(1), topic.publish(2)]);
  await expect.poll(() => seen.values.length).toBe(3);
  expect(seen.values).toEqual([0, 1, 2]);
});

test('publishes that push out a message which was deleted from outside', async () => {
  const zk = await world.connect();
  const path = world.path();
  const topic = new Topic<number>(zk, path, { retain: 50 });
  await repeat(50, (i) => topic.publish(i));
  await zk.delete(`${await folderOf(zk, path)}/messages/0`);
  using seen = record(topic.messages$);
  await topic.ready();
  await trickle(
    30,
    (i) => topic.publish(i),
    () => zk.exists('/').then(() => undefined),
  );
  await expect.poll(() => seen.values.length).toBe(30);
  expect(seen.values).toEqual(upTo(30));
});
