/** An update that is under way crosses an abort or a close. */
import { describe, expect, test } from 'vitest';
import { AtomicLong, BlockingQueue, ClosedError } from 'zookeeper-concurrent';
import { untilInLine } from '../support/waiting.js';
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
