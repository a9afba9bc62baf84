/** What a barrier, a queue and contending writers cost, counted in virtual time, where no pause depends on the machine. */
import { expect, test } from 'vitest';
import { BlockingQueue, CountDownLatch, CyclicBarrier } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { Laboratory } from '../simulation/laboratory.js';

/** What one call costs, tidying included, when each client makes `rounds` of them in a row. */
async function costOf({ clients, rounds }, make, attach, call) {
  const cost = { requests: 0, writes: 0, mostPassedBy: 0 };
  await Laboratory.run(async (lab) => {
    lab.latencyMs = 2;
    const objects = (await repeat(clients, () => lab.connect())).map(({ zk }) => make(zk));
    for (const each of objects) await attach(each);
    await lab.sleep(100);
    lab.requests = lab.writes = 0;
    let done = 0;
    await repeat(clients, async (i) => {
      for (let round = 0; round < rounds; round++) {
        const before = done;
        await call(objects[i]);
        cost.mostPassedBy = Math.max(cost.mostPassedBy, done++ - before);
      }
    });
    await lab.sleep(100);
    cost.requests = lab.requests / done;
    cost.writes = lab.writes / done;
  });
  return cost;
}

const countDowns = (load) =>
  costOf(
    load,
    (zk) => new CountDownLatch(zk, '/latch', 1e6),
    (latch) => latch.getCount(),
    (latch) => latch.countDown(),
  );

const putsAndTakes = (load) =>
  costOf(
    load,
    (zk) => new BlockingQueue(zk, '/queue'),
    (queue) => queue.size(),
    (queue) => queue.put(1).then(() => queue.take()),
  );

test('a party of a barrier in a quick loop costs one write and one read, and its share of the trip', async () => {
  const { requests, writes } = await costOf(
    { clients: 16, rounds: 50 },
    (zk) => new CyclicBarrier(zk, '/barrier', 16),
    (barrier) => barrier.isBroken(),
    (barrier) => barrier.await(),
  );
  // The last node of each goes by a write of its own.
  expect(Math.round(writes * 16 * 50)).toBe(50 * 17 + 16);
  expect(requests).toBeLessThan(2.4);
});

test("a queue's only writer puts and takes with three writes and one read", async () => {
  const { requests, writes } = await putsAndTakes({ clients: 1, rounds: 100 });
  expect(writes).toBeLessThan(3.05);
  expect(requests).toBeLessThan(4.1);
});

test('a take reads its item with the claim, and so needs three round trips at most', () =>
  Laboratory.run(async (lab) => {
    const queue = new BlockingQueue((await lab.connect()).zk, '/queue');
    await queue.put(1);
    await lab.sleep(100);
    lab.requests = 0;
    lab.strike('reply', 20);
    const taking = queue.take();
    await lab.sleep(10);
    // The state, the listing, the claim and the item. Only the removal is left.
    expect(lab.requests).toBe(4);
    await taking;
    expect(lab.requests).toBe(5);
  }));

test('four clients that put and take in turns pay little more than one', async () => {
  const { requests, writes } = await putsAndTakes({ clients: 4, rounds: 100 });
  expect(writes).toBeLessThan(3.6);
  expect(requests).toBeLessThan(6.5);
});

test('a count-down waits for one turn of each other client, and little more', async () => {
  expect((await countDowns({ clients: 8, rounds: 100 })).mostPassedBy).toBeLessThan(7 * 15);
});

test('200 clients that count down at once make little more than four writes each', async () => {
  expect((await countDowns({ clients: 200, rounds: 1 })).writes).toBeLessThan(4.3);
});
