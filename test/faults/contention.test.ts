/** A writer gets its turn, however near and busy the others are. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { AtomicLong, type Client } from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/proxy.js';
import { track } from '../support/waiting.js';
import { until, useRealWorld } from '../support/world.js';
import { writing } from './crossing.js';

const world = useRealWorld();
const isJoining = ({ op, path }: SeenRequest) => op === 'create' && path.includes('/turns/');

/** Adds a million from `far` while the others keep adding ones, and checks that nothing was lost. */
async function addBeside(far: Client, near: Client[], rest: (writer: number) => unknown = () => undefined) {
  const path = world.path();
  const distant = new AtomicLong(far, path, 0);
  await distant.get();
  let count = 0n;
  let added: ReturnType<typeof track> | undefined;
  const busy = near.map(async (zk, i) => {
    const counter = new AtomicLong(zk, path);
    for (; !added?.settled; count++) await Promise.all([counter.incrementAndGet(), rest(i)]);
  });
  await until(() => count > near.length);
  world.proxyOf(far).clearLog();
  added = track(distant.addAndGet(1_000_000));
  await Promise.all(busy);
  expect(await added.outcome).toBeGreaterThan(1_000_000n);
  expect(await new AtomicLong(near[0]!, path).get()).toBe(count + 1_000_000n);
  return world.proxyOf(far).operations.filter(writing('setData', '/~state')).length;
}

test.each([undefined, 'cutBefore', 'dropReply'] as const)(
  'a distant writer gets past three that never rest, with this fault as it joins their line: %s',
  async (fault) => {
    const [far, ...near] = await world.clients(4);
    const proxy = world.proxyOf(far!);
    proxy.delay(40);
    if (fault) proxy[fault](isJoining);
    expect(await addBeside(far!, near)).toBeLessThan(8);
    expect(proxy.operations.some(isJoining)).toBe(true);
  },
);

test('a distant writer gets past sixteen that are far from the server themselves', async () => {
  const [far, ...near] = await world.clients(17);
  for (const zk of near) world.proxyOf(zk).delay(20);
  world.proxyOf(far!).delay(100);
  expect(await addBeside(far!, near)).toBeLessThan(8);
});

test('a distant writer gets past sixteen that each write now and then', async () => {
  const [far, ...near] = await world.clients(17);
  world.proxyOf(far!).delay(200);
  expect(await addBeside(far!, near, (i) => sleep(190 + i))).toBeLessThan(8);
});

test('a writer that dies in the line stops nobody', async () => {
  const [doomed, near] = await world.clients(2);
  const path = world.path();
  const [distant, busy] = [doomed!, near!].map((zk) => new AtomicLong(zk, path, 0));
  await distant!.get();
  const proxy = world.proxyOf(doomed!);
  proxy.delay(40);
  const joined = proxy.holdReply(isJoining);
  const stuck = track(distant!.incrementAndGet());
  const hasJoined = track(joined.reached);
  while (!hasJoined.settled) await busy!.incrementAndGet();

  const before = await busy!.get();
  for (let i = 0; i < 40; i++) await busy!.incrementAndGet();

  expect([await busy!.get(), stuck.settled]).toEqual([before + 40n, false]);
  joined.release();
  expect(await stuck.outcome).toBe(before + 41n);
});

test('a writer whose compareAndSet keeps failing does not keep its turn', async () => {
  const path = world.path();
  const clients = await world.clients(4);
  let longestMs = 0;
  await Promise.all(
    clients.map(async (zk) => {
      const mine = new AtomicLong(zk, path);
      for (let round = 0; round < 10; round++) {
        while (!(await mine.compareAndSet(0, 1)));
        const startMs = performance.now();
        await mine.set(0);
        longestMs = Math.max(longestMs, performance.now() - startMs);
      }
    }),
  );
  // It takes longer than this for those behind to give a head up for dead.
  expect(longestMs).toBeLessThan(1500);
});
