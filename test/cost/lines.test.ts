/** What a lock costs when its line is busy, or when a client has very many. */
import { expect, test } from 'vitest';
import { LeaderElection, Mutex, type Client } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { stopClock } from '../support/clock.js';
import { untilInLine } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();
const noop = () => undefined;

async function costEach(clients: Client[], count: number, work: () => Promise<unknown>) {
  const proxies = clients.map((zk) => world.proxyOf(zk));
  const bytes = () => proxies.reduce((sum, { replyBytes }) => sum + replyBytes, 0);
  for (const proxy of proxies) proxy.clearLog();
  const before = bytes();
  await work();
  const requests = proxies.flatMap(({ operations }) => operations).filter(({ path }) => path !== '/');
  const each = (op: string) => requests.filter((request) => request.op === op).length / count;
  return { requests: requests.length / count, bytes: (bytes() - before) / count, each, all: requests };
}

/** Callers who come back at once, in a line that has mixed the clients. */
async function busyLine(clientCount: number, length: number, rounds: number) {
  // A line that the machine slows down is taken for a slow one, where waiters do not hurry.
  using _clock = stopClock();
  const [holder, ...clients] = await world.clients(clientCount + 1);
  const path = world.path();
  const locks = clients.map((zk) => new Mutex(zk, path, { fair: true }));
  const hold = await new Mutex(holder, path).lock();
  return costEach(clients, length * rounds, async () => {
    const loops: Promise<void>[] = [];
    const loop = async (lock: Mutex) => {
      for (let round = 0; round < rounds; round++) await lock.withLock(noop);
    };
    while (loops.length < length) {
      loops.push(...locks.map(loop));
      await Promise.all(clients.map((zk) => zk.exists('/')));
    }
    await untilInLine(holder, path, length + 1);
    await Promise.all([hold.release(), ...loops]);
  });
}

test('a contended lock costs at most 7 requests a cycle, and removes no watch of its own node', async () => {
  const { requests, each, all } = await busyLine(8, 8, 20);
  // A watch whose event comes with its reply is removed needlessly, now and then.
  expect(requests - each('removeWatches')).toBeLessThan(7.1);
  const isOwn = (path: string, i: number) =>
    path.startsWith(all.findLast(({ op }, before) => before < i && op === 'create')!.path);
  expect(all.filter(({ op, path }, i) => op === 'removeWatches' && isOwn(path, i))).toEqual([]);
});

test('a cycle in a fair line costs the same bytes with 100 waiters and 1,000', async () => {
  const [short, long] = [await busyLine(4, 100, 2), await busyLine(4, 1000, 2)];
  expect(long.bytes).toBeLessThan(1.25 * short.bytes);
  expect(long.each('getChildren')).toBeLessThan(0.05);
  expect(long.requests).toBeLessThan(6.5);
});

test('a lock whose folder is missing is taken in two round trips', async () => {
  using _clock = stopClock();
  const zk = await world.connect();
  const root = await zk.create(world.path(), '', { parents: true });
  const proxy = world.proxyOf(zk);
  proxy.clearLog();
  const secondTrip = proxy.holdReply(({ op, write }) => op === 'multi' && write);
  const done = new Mutex(zk, `${root}/new`).withLock(noop);
  const sent = () => proxy.operations.map(({ op }) => op);
  const take = ['create', 'getChildren', 'multi', 'create', 'getChildren'];
  await expect.poll(sent).toEqual(take);
  secondTrip.release();
  await done;
  expect(sent()).toEqual([...take, 'delete']);
});

test("candidates who joined together go on from their client's last leader, and do not list again", async () => {
  using _clock = stopClock();
  const zk = await world.connect();
  const path = await zk.create(world.path(), '', { parents: true });
  const lead = () => new LeaderElection(zk, path).lead(noop);
  expect((await costEach([zk], 100, () => repeat(100, lead))).each('getChildren')).toBeLessThan(0.3);
});

/** No hold lasts long enough to be published, whatever the machine's speed. */
async function requestsEach(zk: Client, root: string) {
  using _clock = stopClock();
  const { requests } = await costEach([zk], 1000, async () => {
    const holds = await repeat(1000, (i) => new Mutex(zk, `${root}/${i}`).lock());
    await Promise.all(holds.map((hold) => hold.release()));
  });
  return requests;
}

test('1,000 different locks cost a request for every 6 cycles, or fewer', async () => {
  const zk = await world.connect();
  const root = await zk.create(world.path(), '', { parents: true });
  await repeat(1000, (i) => zk.create(`${root}/${i}`));
  expect(await requestsEach(zk, root)).toBeLessThan(1 / 6);
});

test('1,000 locks on new paths cost little more than 3 requests each', async () => {
  const zk = await world.connect();
  const root = await zk.create(world.path(), '', { parents: true });
  expect(await requestsEach(zk, root)).toBeLessThan(3.3);
});
