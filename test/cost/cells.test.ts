/** What a counter, a phaser, a future and a limiter cost, in the requests that reach a real server. */
import { expect, test } from 'vitest';
import { AtomicLong, CompletableFuture, Phaser, RateLimiter, type Client } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { HookedPhaser } from '../support/hooked-phaser.js';
import { untilWatches } from '../support/recording.js';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();

/** A receipt goes with the next write or on its own, as timing has it, so those deletions are left out. */
async function costOf(clients: Client[], work: () => Promise<unknown>) {
  const proxies = clients.map((zk) => world.proxyOf(zk));
  await world.untilQuiet();
  for (const proxy of proxies) proxy.clearLog();
  await work();
  await world.untilQuiet();
  const all = proxies.flatMap((proxy) => proxy.operations);
  const requests = all.filter(({ path }) => !path.includes('/receipt-'));
  return {
    requests: requests.length,
    writes: requests.filter(({ write }) => write).length,
    tidyings: all.length - requests.length,
    events: proxies.flatMap((proxy) => proxy.events).length,
  };
}

test.each([20, 200])(
  'an arrival at a phaser of %i is one write, and only the last wakes a waiter',
  async (parties) => {
    const [zk, ...others] = await world.clients(5);
    const path = world.path();
    const phaser = new Phaser(zk, path, parties);
    const waiters = others.map((client) => new Phaser(client, path, parties).arriveAndAwaitAdvance());
    await untilWatches(world, others.length);
    const arrivals = parties - others.length - 1;
    let own;
    const theirs = await costOf(others, async () => {
      own = await costOf([zk], async () => {
        for (let i = 0; i < arrivals; i++) await phaser.arrive();
      });
    });
    expect([own.writes, theirs.requests, theirs.events]).toEqual([arrivals, 0, 0]);
    // Each waiter reads the bell and the state, and removes its watch and its node.
    const passing = await costOf(others, () => Promise.all([phaser.arrive(), ...waiters]));
    expect(passing).toMatchObject({ events: others.length, requests: 4 * others.length });
  },
);

test("one client's parties share their requests, however many they are", async () => {
  const requestsFor = async (parties: number) => {
    const zk = await world.connect();
    const phaser = new Phaser(zk, world.path(), parties);
    await phaser.getPhase();
    return (await costOf([zk], () => repeat(parties, () => phaser.arriveAndAwaitAdvance()))).requests;
  };
  expect(await requestsFor(200)).toBe(await requestsFor(20));
});

test('an overriding onAdvance costs a phase two more writes', async () => {
  const zk = await world.connect();
  const phaser = new HookedPhaser(zk, world.path(), 1, () => false);
  await phaser.getPhase();
  expect((await costOf([zk], () => phaser.arrive())).writes).toBe(3);
});

test("an object's first update starts from the read that found the cell", async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  await new AtomicLong(other, path).set(5);
  const counter = new AtomicLong(zk, path);
  expect(await costOf([zk], () => counter.incrementAndGet())).toMatchObject({ requests: 2, writes: 1 });
  expect(await counter.get()).toBe(6n);
});

test("a future is completed with one write, and one client's waiters share a node and a watch", async () => {
  const [zk, other] = await world.clients(2);
  const path = world.path();
  const [future, remote] = [zk, other].map((client) => new CompletableFuture(client, path));
  await remote.isDone();
  const waiters = repeat(50, () => future.get());
  await world.untilQuiet();
  expect(await world.leftovers()).toEqual({ ephemerals: 1, watches: 1 });
  expect(await costOf([other], () => remote.complete('done'))).toMatchObject({ requests: 2, writes: 1 });
  await waiters;
  expect(await costOf([zk], () => future.get())).toMatchObject({ requests: 1, writes: 0 });
});

test('a limiter takes one write for all the calls that are made together, and none for tries that fail', async () => {
  const zk = await world.connect();
  const limiter = new RateLimiter(zk, world.path(), 0.001, { burst: 100 });
  await limiter.getRate();
  expect(await costOf([zk], () => repeat(100, () => limiter.acquire()))).toMatchObject({
    requests: 2,
    writes: 1,
  });
  const failing = await costOf([zk], () => repeat(100, () => limiter.tryAcquire()));
  expect([failing.writes, failing.requests <= 2]).toEqual([0, true]);
});

test('a limiter of 1,000 a second costs 4 clients of 64 tasks under 0.2 writes a permit', async () => {
  const clients = await world.clients(4);
  const path = world.path();
  const limiters = clients.map((zk) => new RateLimiter(zk, path, 1000));
  for (const limiter of limiters) await limiter.getRate();
  const rounds = 6;
  const { writes, tidyings } = await costOf(clients, () =>
    repeat(256, async (task) => {
      for (let i = 0; i < rounds; i++) await limiters[task % 4].acquire();
    }),
  );
  expect((writes + tidyings) / (256 * rounds)).toBeLessThan(0.2);
});
