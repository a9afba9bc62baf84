/** A try says "taken" only of what is taken. */
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  ConnectionError,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  type Client,
  type Hold,
} from 'zookeeper-concurrent';
import type { Contender } from '../../src/format/line.js';
import { Line } from '../../src/synchronizer/line/line.js';
import { roundTrips, track, untilInLine } from '../support/waiting.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';
import { Gauge, repeat } from './calls.js';

const world = useRealWorld();

type Try = (zk: Client, path: string) => Promise<Hold | null>;
const lock: Try = (zk, path) => new ReentrantLock(zk, path).tryHold();
const read: Try = (zk, path) => new ReadWriteLock(zk, path).readLock().tryHold();
const write: Try = (zk, path) => new ReadWriteLock(zk, path).writeLock().tryHold();
const permits: Try = (zk, path) => new Semaphore(zk, path, 3).tryHold(2);

describe.each([
  ['a lock', lock, lock],
  ['a read lock', read, write],
  ['a write lock', write, write],
  ['permits', permits, permits],
])('a try for %s', (_, attempt, rival) => {
  test('succeeds beside the node of one that has lost', async () => {
    const [a, b, c] = await world.clients(3);
    const path = world.path();
    const hold = (await attempt(a!, path))!;
    const cleanUp = world.proxyOf(b!).holdRequest('delete');
    const loser = rival(b!, path);
    await cleanUp.reached;
    await hold.release();
    await using won = await attempt(c!, path);
    cleanUp.release();
    expect([won?.isValid(), await loser]).toEqual([true, null]);
  });

  test('and one that is slow to win never both hold', async () => {
    const [slow, quick] = await world.clients(2);
    const path = await slow!.create(world.path(), '', { parents: true });
    const winning = world.proxyOf(slow!).holdRequest('multi');
    const overtaken = rival(slow!, path);
    await winning.reached;
    await using won = await attempt(quick!, path);
    winning.release();
    expect([won?.isValid(), await overtaken]).toEqual([true, null]);
  });

  test('with no timeout sits out a cut', async () => {
    const [zk, other] = await world.clients(2);
    world.partition(zk!);
    await until(() => zk!.state === 'suspended');
    const tried = track(attempt(zk!, world.path()));
    await roundTrips(other);
    expect(tried.settled).toBe(false);
    world.heal(zk!);
    await using hold = await tried.outcome;
    expect(hold.isValid()).toBe(true);
  });
});

test('a try with no timeout gives ConnectionError after a session timeout', async () => {
  const zk = await world.connect(SHORT_SESSION);
  world.partition(zk);
  const tries = [
    new ReentrantLock(zk, world.path()).tryLock(),
    ...[true, false].map((leased) => new Semaphore(zk, world.path(), 1, { leased }).tryAcquire()),
  ].map(track);
  for (const { outcome } of tries) expect(await outcome).toBeInstanceOf(ConnectionError);
});

test('a lock that many clients only try for is taken again and again, by one at a time', async () => {
  const clients = await world.clients(24);
  const path = world.path();
  const gauge = new Gauge(await world.connect());
  let [wins, tries] = [0, 0];
  await repeat(clients.length, async (i) => {
    for (; wins < 20; tries++) {
      await using hold = await lock(clients[i]!, path);
      if (hold) await gauge.use().then(() => wins++);
    }
  });
  expect(gauge.peak).toBe(1);
  expect(tries / wins).toBeLessThan(8 * clients.length);
});

test('of a crowd of tries one wins, and those far back give up without going through the line', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  // With each going through all the others, the event loop would be kept from the heartbeat.
  let looked = 0;
  const view = Reflect.get(Line.prototype, 'view');
  const spy = vi.spyOn(Line.prototype, 'view').mockImplementation(async function (this: Line, reader) {
    const seen = await view.call(this, reader);
    const get = (line: Contender[], key: string | symbol) => (looked++, Reflect.get(line, key));
    return { ...seen, contenders: new Proxy(seen.contenders as Contender[], { get }) };
  });
  onTestFinished(() => spy.mockRestore());
  const holds = (await repeat(6000, () => lock(zk, path))).filter((hold) => hold !== null);
  expect(holds).toHaveLength(1);
  expect(looked / 6000).toBeLessThan(1000);
  await holds[0]!.release();
});

describe('a reader that passes a writer', () => {
  async function arrange() {
    const clients = await world.clients(3);
    const path = await clients[0]!.create(world.path(), '', { parents: true });
    const [a, b, c] = clients.map((zk) => new ReadWriteLock(zk, path));
    return { zk: clients[0]!, path, proxies: clients.map((zk) => world.proxyOf(zk)), a: a!, b: b!, c: c! };
  }

  test('is refused if the last reader has gone before it gets there', async () => {
    const { zk, path, proxies, a, b, c } = await arrange();
    const first = await a.readLock().lock();
    const writer = b.writeLock().lock();
    await untilInLine(zk, path, 2);
    const moving = proxies[2]!.holdRequest('multi');
    const tried = c.readLock().tryLock();
    await moving.reached;
    await first.release();
    await using _written = await writer;
    moving.release();
    expect(await tried).toBe(false);
  });

  test('finds another reader to join if the first has gone', async () => {
    const { zk, path, proxies, a, b, c } = await arrange();
    const [first, second] = [await a.readLock().lock(), await b.readLock().lock()];
    const writer = a.writeLock().withLock(() => undefined);
    await untilInLine(zk, path, 3);
    const moving = proxies[2]!.holdRequest('multi');
    const tried = c.readLock().tryLock();
    await moving.reached;
    await first.release();
    moving.release();
    expect(await tried).toBe(true);
    await Promise.all([second.release(), c.readLock().unlock(), writer]);
  });

  test("does not join a try that has yet to win, which a writer's try may push aside", async () => {
    const { zk, path, proxies, a, b, c } = await arrange();
    const reading = proxies[0]!.holdRequest('multi');
    const slow = a.readLock().tryHold();
    await reading.reached;
    const observer = await world.connect();
    const writing = proxies[1]!.holdRequest('multi');
    const pushing = b.writeLock().tryHold();
    await writing.reached;
    // A waiter, so that the last try cannot win by pushing the writer's aside.
    const waiter = new ReadWriteLock(observer, path).writeLock().withLock(() => undefined);
    await untilInLine(observer, path, 3);
    const joined = await c.readLock().tryLock();
    writing.release();
    const written = await pushing;
    reading.release();
    expect([joined, written?.isValid(), await slow]).toEqual([false, true, null]);
    await Promise.all([written!.release(), waiter]);
    await untilInLine(zk, path, 0);
  });
});
