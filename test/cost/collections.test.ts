/** What a queue's bulk methods cost, in requests. */
import { expect, test } from 'vitest';
import { BlockingQueue } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { upTo } from '../support/recording.js';
import { useMemoryWorld } from '../support/world.js';

const world = useMemoryWorld();

async function setUp() {
  const zk = await world.connect();
  const queue = new BlockingQueue<unknown>(zk, world.path());
  const { session } = runtimeOf(zk);
  const send = session.send.bind(session);
  const tally = { requests: 0, inFlight: 0, mostInFlight: 0 };
  session.send = (request) => {
    tally.requests++;
    tally.mostInFlight = Math.max(tally.mostInFlight, ++tally.inFlight);
    return send(request).finally(() => tally.inFlight--);
  };
  const cost = async (call: () => Promise<unknown>) => {
    tally.requests = tally.mostInFlight = 0;
    await call();
    return tally.requests;
  };
  return { queue, tally, cost };
}

test.each([2048, 65_536])('%i items cost a read each at most, and share their writes', async (size) => {
  const { queue, cost } = await setUp();
  const items = upTo(size);
  const sink: unknown[] = [];
  let copy: unknown[] = [];
  expect(await cost(() => queue.addAll(items))).toBeLessThan(size / 100 + 10);
  expect(await cost(() => queue.contains(0))).toBeLessThan(40);
  expect(await cost(async () => (copy = await queue.toArray()))).toBeLessThan(size + 10);
  expect(await cost(() => queue.drainTo(sink, size / 2))).toBeLessThan((size / 2) * 1.05 + 20);
  expect(await cost(() => queue.clear())).toBeLessThan(size / 100 + 10);
  expect([copy.join(), sink.join()]).toEqual([items.join(), items.slice(0, size / 2).join()]);
  expect(await queue.isEmpty()).toBe(true);
});

test('the batches of large items do not grow as those of small ones do', async () => {
  const { queue, tally, cost } = await setUp();
  await queue.addAll(upTo(100).map(() => 'x'.repeat(100_000)));
  await cost(() => queue.toArray());
  expect(tally.mostInFlight).toBeLessThanOrEqual(32);
});
