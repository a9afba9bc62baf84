import { once } from 'node:events';
import { expect, test } from 'vitest';
import {
  BlockingQueue,
  DestroyedError,
  HoldLostError,
  MismatchError,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { stopClock } from '../support/clock.js';
import { gate, track, untilInLine } from '../support/waiting.js';
import { duringCut, untilWatches, upTo } from '../support/recording.js';
import { onBothEnsembles, RealWorld, SHORT_SESSION, until } from '../support/world.js';
import { expectBadValuesRefused, folderOf, start, TEXT } from './fixtures.js';

onBothEnsembles((world) => {
  async function setUp(count = 1, options = {}) {
    const path = world.path();
    const clients = await world.clients(count);
    const queues = clients.map((zk) => new BlockingQueue(zk, path, options));
    return { path, clients, queues, zk: clients[0]!, queue: queues[0]! };
  }

  test('items come out in order, and an empty queue gives undefined', async () => {
    const { queue } = await setUp();
    expect(await queue.remainingCapacity()).toBe(65_536);
    for (const item of ['a', null, 0]) await queue.put(item);
    expect([await queue.peek(), await queue.size()]).toEqual(['a', 3]);
    expect([await queue.take(), await queue.poll(), await queue.poll(0, TimeUnit.SECONDS)]).toEqual([
      'a',
      null,
      0,
    ]);
    for (const nothing of [queue.peek(), queue.poll(), queue.poll(20, TimeUnit.MILLISECONDS)])
      expect(await nothing).toBeUndefined();
    await expect(queue.withItem(String, { timeout: 20 })).rejects.toBeInstanceOf(TimeoutError);
  });

  test('a full queue refuses an offer and holds up a put', async () => {
    const { queue, zk, path } = await setUp(1, { capacity: 1 });
    const offers = [
      await queue.offer(1),
      await queue.offer(2),
      await queue.offer(2, 20, TimeUnit.MILLISECONDS),
    ];
    expect(offers).toEqual([true, false, false]);
    const put = queue.put(3);
    await untilInLine(zk, `${path}/~putters-*`, 1);
    expect([await queue.take(), await put, await queue.take()]).toEqual([1, undefined, 3]);
    await expect(new BlockingQueue(zk, path, { capacity: 2 }).size()).rejects.toBeInstanceOf(MismatchError);
  });

  test('no item is lost, reordered or taken twice among producers and consumers whose links are cut', async () => {
    const { queues, clients } = await setUp(4, { capacity: 5 });
    const taken: number[][] = [[], []];
    const running = [0, 1].flatMap((n) => [
      (async () => {
        for (const i of upTo(40)) await queues[n]!.put(n * 40 + i);
      })(),
      (async () => {
        for (const _ of upTo(40)) taken[n]!.push((await queues[n + 2]!.take()) as number);
      })(),
    ]);
    for (const [i, zk] of clients.entries()) {
      await until(() => taken.flat().length > i * 15);
      await duringCut(world, zk);
    }
    await Promise.all(running);
    expect(taken.flat().sort((a, b) => a - b)).toEqual(upTo(80));
    for (const run of taken.flatMap((all) => [all.filter((i) => i < 40), all.filter((i) => i >= 40)]))
      expect(run).toEqual(run.toSorted((a, b) => a - b));
  });

  test('a taker that aborts takes nothing, and destroy() fails the one behind it', async () => {
    const { queues, queue, zk, path } = await setUp(2);
    const giveUp = new AbortController();
    const quitter = track(queue.take({ signal: giveUp.signal }));
    await untilInLine(zk, `${path}/~takers-*`, 1);
    const patient = queues[1]!.take();
    await untilInLine(zk, `${path}/~takers-*`, 2);
    giveUp.abort('enough');
    expect(await quitter.outcome).toBe('enough');
    await queue.put('a');
    expect(await patient).toBe('a');
    const last = track(queues[1]!.take());
    await untilInLine(zk, `${path}/~takers-*`, 1);
    await queue.destroy();
    expect(await last.outcome).toBeInstanceOf(DestroyedError);
  });

  test('withItem removes the item on success, and returns it to the front on a throw', async () => {
    const { queue } = await setUp();
    for (const item of ['a', 'b']) await queue.put(item);
    await expect(queue.withItem(() => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await queue.withItem(async (item) => [item, await queue.size()])).toEqual(['a', 1]);
    expect([await queue.poll(), await queue.poll()]).toEqual(['b', undefined]);
  });

  test('a worker whose session expires is told, and its item goes to another', async () => {
    const { queue, path } = await setUp();
    const doomed = await world.connect(SHORT_SESSION);
    await queue.put('job');
    const begun = gate();
    const working = track(
      new BlockingQueue(doomed, path).withItem((_, signal) =>
        Promise.all([once(signal, 'abort'), begun.open()]),
      ),
    );
    await begun.opened;
    const next = queue.take();
    await world.expire(doomed);
    expect([await working.outcome, await next]).toEqual([expect.any(HoldLostError), 'job']);
  });

  test('an undecodable item is an error that names it, and the queue moves on', async () => {
    const { queue, zk, path } = await setUp();
    await new BlockingQueue(zk, path, { codec: TEXT }).put('not json');
    await queue.put('good');
    const error = await track(queue.take()).outcome;
    expect(error).toBeInstanceOf(MismatchError);
    expect(error.message).toContain('8 bytes: it is not JSON');
    expect(String((await zk.getData(error.path))!.data)).toBe('not json');
    expect(await queue.take()).toBe('good');
  });

  test('an item deleted from outside is an error once, and the queue moves on', async () => {
    const { queue, zk, path } = await setUp();
    for (const item of ['deleted', 'kept']) await queue.put(item);
    await zk.delete(`${await folderOf(zk, path)}/items/0`);
    await expect(queue.take()).rejects.toBeInstanceOf(MismatchError);
    expect(await queue.take()).toBe('kept');
  });

  test('a bad value is refused and nothing is written, while the largest good one passes', async () => {
    const { queue, zk, path } = await setUp();
    await expectBadValuesRefused((value) => queue.put(value));
    await expectBadValuesRefused((value) => queue.offer(value));
    expect(await zk.exists(path)).toBeNull();
    await Promise.all(upTo(3).map(() => queue.put('x'.repeat(512 * 1024 - 2))));
    expect(await queue.take()).toHaveLength(512 * 1024 - 2);
  });

  test('every waiter hears of a destroy, although a new queue at the path has a waiter too', async () => {
    const { queue, clients, path } = await setUp(2);
    // More than one node serves, so the rest have to queue again.
    const takes = upTo(100).map(() => track(queue.take()).outcome);
    await untilInLine(clients[1], `${path}/~takers-*`, 1);
    const successor = new BlockingQueue(clients[1]!, path);
    let taken!: Promise<unknown>;
    await duringCut(world, clients[0]!, async () => {
      await new BlockingQueue(clients[1]!, path).destroy();
      taken = successor.take();
      await untilInLine(clients[1], `${path}/~takers-*`, 2);
    });
    expect(await Promise.all(takes)).toEqual(upTo(100).map(() => expect.any(DestroyedError)));
    await successor.put('item');
    expect(await taken).toBe('item');
  });

  if (!(world instanceof RealWorld)) return;

  test('a worker killed in the middle of an item hands it to another', async () => {
    const { queue, path } = await setUp();
    await queue.put('job');
    const worker = start('stuck-worker', world.server.connectString, path);
    await until(() => worker.lines.includes('job'), 50_000);
    const next = queue.withItem((item) => item);
    worker.kill();
    expect([await next, await queue.size()]).toEqual(['job', 0]);
  });

  test('a take costs the same with 10,000 items waiting as with 100', async () => {
    const costWith = async (length: number) => {
      const { queue, queues, clients } = await setUp(2);
      await Promise.all(upTo(length).map((i) => queue.put(i)));
      expect(await queues[1]!.take()).toBe(0);
      const sent = world.proxyOf(clients[1]!).operations.filter(({ path }) => !path.includes('/receipt-'));
      expect(sent.filter(({ path }) => path.endsWith('/items'))).toEqual([]);
      return sent.map(({ op }) => op);
    };
    expect(await costWith(10_000)).toEqual(await costWith(100));
  });

  test('one put wakes the first of eight consumers and its successor, and no other', async () => {
    const { queue, queues, clients, zk, path } = await setUp(9);
    // After a second, a consumer would also look out for dead ones ahead.
    using clock = stopClock();
    const takes: Promise<unknown>[] = [];
    for (const consumer of queues.slice(1)) {
      takes.push(consumer.take());
      await untilInLine(zk, `${path}/~takers-*`, takes.length);
    }
    await untilWatches(world, 9);
    const proxies = clients.slice(1).map((client) => world.proxyOf(client));
    for (const proxy of proxies) proxy.clearLog();
    await queue.put(0);
    expect(await takes[0]).toBe(0);
    await world.untilQuiet();
    expect(proxies.map(({ events }) => events.length > 0)).toEqual(upTo(8).map((i) => i < 2));
    clock.resume();
    for (const i of upTo(7)) await queue.put(i + 1);
    expect(await Promise.all(takes)).toEqual(upTo(8));
  });
});
