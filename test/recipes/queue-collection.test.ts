/** What a queue has from Java's `Collection` and `Queue`, and `drainTo`. */
import { describe, expect, test } from 'vitest';
import {
  BlockingQueue,
  DestroyedError,
  IllegalStateError,
  MismatchError,
  NoSuchElementError,
  type QueueOptions,
} from 'zookeeper-concurrent';
import { upTo } from '../support/recording.js';
import { gate, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles } from '../support/world.js';
import { expectBadValuesRefused, folderOf, TEXT } from './fixtures.js';

onBothEnsembles((world) => {
  async function setUp(items: unknown[] = [], options: QueueOptions<any> = {}) {
    const path = world.path();
    const clients = await world.clients(2);
    const [queue, other] = clients.map((zk) => new BlockingQueue<any>(zk, path, options));
    await queue!.addAll(items);
    const nodes = async (name: string) =>
      clients[0]!.getChildren(`${await folderOf(clients[0]!, path)}/${name}`);
    return { path, zk: clients[0]!, queue: queue!, other: other!, nodes };
  }

  async function drained(queue: BlockingQueue<any>, most?: number) {
    const sink: unknown[] = [];
    expect(await queue.drainTo(sink, most)).toBe(sink.length);
    return sink;
  }

  /** Has workers claim the first items. The function that it gives makes them fail, which returns those. */
  async function claim(queue: BlockingQueue<any>, count: number) {
    const [all, end] = [gate(), gate()];
    let working = 0;
    const work = async () => {
      if (++working === count) all.open();
      await end.opened;
      throw new Error('returned');
    };
    const workers = upTo(count).map(() => track(queue.withItem(work)).outcome);
    await all.opened;
    return () => (end.open(), Promise.all(workers));
  }

  test('a queue that nobody has made is empty, and looking makes none', async () => {
    const { queue, zk, path } = await setUp();
    const answers = [queue.isEmpty(), queue.contains(1), queue.toArray(), queue.clear(), queue.drainTo([])];
    expect(await Promise.all(answers)).toEqual([true, false, [], undefined, 0]);
    await expect(queue.element()).rejects.toMatchObject({ code: 'NO_SUCH_ELEMENT', path });
    await expect(queue.remove()).rejects.toBeInstanceOf(NoSuchElementError);
    expect(await zk.exists(path)).toBeFalsy();
  });

  test('element shows the head and remove takes it, whatever it is', async () => {
    const codec = {
      encode: (item) => String(item),
      decode: (data) => (data.length === 9 ? undefined : null),
    };
    const { queue, other } = await setUp([undefined, null], { codec });
    for (const head of [undefined, null])
      expect([await other.isEmpty(), await other.element(), await queue.remove()]).toEqual([
        false,
        head,
        head,
      ]);
    expect(await other.isEmpty()).toBe(true);
    await expect(other.element()).rejects.toBeInstanceOf(NoSuchElementError);
    await expect(other.remove()).rejects.toBeInstanceOf(NoSuchElementError);
  });

  test('bad arguments are refused, and change nothing', async () => {
    const { queue } = await setUp([1]);
    const loose: any = queue;
    const calls = [
      ...[1, undefined].map((item) => loose.remove(item)),
      ...[undefined, null, 7, 'text', {}].map((items) => loose.addAll(items)),
      ...[undefined, null, new Set(), queue, Object.freeze([])].map((sink) => loose.drainTo(sink, 0)),
      ...[null, '1'].map((most) => loose.drainTo([], most)),
      loose.add(undefined),
      loose.contains(new Date()),
    ];
    await Promise.all(calls.map((call) => expect(call).rejects.toBeInstanceOf(TypeError)));
    for (const most of [NaN, 1.5]) await expect(queue.drainTo([], most)).rejects.toBeInstanceOf(RangeError);
    await expectBadValuesRefused((value) => queue.addAll([2, value]));
    expect(await queue.toArray()).toEqual([1]);
  });

  test('every method of a destroyed queue says so', async () => {
    const { queue, other } = await setUp([1]);
    await other.destroy();
    const reads = [queue.isEmpty(), queue.contains(1), queue.toArray(), queue.element()];
    const writes = [queue.add(1), queue.addAll([1]), queue.remove(), queue.clear(), queue.drainTo([])];
    await Promise.all(
      [...reads, ...writes].map((call) => expect(call).rejects.toBeInstanceOf(DestroyedError)),
    );
  });

  describe('adding', () => {
    test('gives true until the queue is full', async () => {
      const { queue, path } = await setUp([], { capacity: 3 });
      const results = [
        await queue.add(1),
        await queue.addAll(new Set([2, 3]).values()),
        await queue.addAll([]),
      ];
      expect(results).toEqual([true, true, false]);
      await expect(queue.add(4)).rejects.toMatchObject({ code: 'ILLEGAL_STATE', path });
      await expect(queue.addAll([4])).rejects.toBeInstanceOf(IllegalStateError);
      expect(await queue.toArray()).toEqual([1, 2, 3]);
    });

    test('keeps those that fit, with returned items counted, and says how many', async () => {
      const { queue, other } = await setUp([0, 1], { capacity: 5 });
      await (
        await claim(other, 2)
      )();
      await expect(queue.addAll([2, 3, 4, 5])).rejects.toThrow('3 of 4 items were added');
      expect(await queue.toArray()).toEqual(upTo(5));
    });

    test('keeps the order of the calls, although one takes several writes', async () => {
      const { queue } = await setUp();
      const items = upTo(1500);
      await Promise.all([queue.put('first'), queue.addAll(items), queue.add('next'), queue.addAll(['last'])]);
      expect(await queue.toArray()).toEqual(['first', ...items, 'next', 'last']);
    });

    test('does not wait behind a put that waits', async () => {
      const { queue, zk, path } = await setUp([1], { capacity: 1 });
      const put = queue.put(2);
      await untilInLine(zk, `${path}/~putters-*`, 1);
      await expect(queue.addAll([3])).rejects.toThrow('0 of 1');
      expect([await queue.remove(), await put, await queue.toArray()]).toEqual([1, undefined, [2]]);
    });

    test('serves every waiting taker', async () => {
      const { queue, other, zk, path } = await setUp();
      const takes = [other.take(), queue.take()];
      await untilInLine(zk, `${path}/~takers-*`, 2);
      await queue.addAll([1, 2]);
      expect((await Promise.all(takes)).sort((x, y) => x - y)).toEqual([1, 2]);
    });
  });

  describe('contains', () => {
    test('compares JSON by value', async () => {
      const { other } = await setUp([{ a: 1, b: [2] }, null, 0]);
      const found = (items: unknown[]) => Promise.all(items.map((item) => other.contains(item)));
      expect(await found([{ b: [2], a: 1 }, null, 0, -0])).toEqual([true, true, true, true]);
      expect(await found([{ a: 1 }, '0', false, undefined])).toEqual([false, false, false, false]);
    });

    test("compares a codec's bytes", async () => {
      const codec = { ...TEXT, encode: (text: string) => text.toLowerCase() };
      const { other } = await setUp(['One', '{"a":1}'], { codec });
      expect([await other.contains('ONE'), await other.contains('{ "a":1}')]).toEqual([true, false]);
    });
  });

  describe('drainTo', () => {
    test('appends in order, up to its maximum', async () => {
      const { queue } = await setUp(upTo(100));
      const sink: unknown[] = ['mine'];
      const counts: number[] = [];
      for (const most of [0, -1, -Infinity, 1, 40, 100, 1]) counts.push(await queue.drainTo(sink, most));
      expect([counts, sink]).toEqual([
        [0, 0, 0, 1, 40, 59, 0],
        ['mine', ...upTo(100)],
      ]);
    });

    test('shares the items with other takers, and each gets its own in order', async () => {
      const { queue, other } = await setUp(upTo(600));
      const polls = Promise.all(upTo(20).map(() => other.poll()));
      const sinks = await Promise.all([drained(queue), drained(other), drained(queue)]);
      const ascending = (items: any[]) => items.toSorted((a, b) => a - b);
      expect(ascending([...sinks.flat(), ...(await polls).filter((item) => item !== undefined)])).toEqual(
        upTo(600),
      );
      expect(sinks).toEqual(sinks.map(ascending));
    });
  });

  describe.each([
    ['drainTo', (queue: BlockingQueue<any>) => queue.drainTo([])],
    ['clear', (queue: BlockingQueue<any>) => queue.clear()],
  ])('%s', (_, empty) => {
    test('wakes the waiting putters, and leaves what they add', async () => {
      const { queue, other, zk, path } = await setUp(upTo(2500), { capacity: 2500 });
      const puts = [other.put('a'), other.put('b')];
      await untilInLine(zk, `${path}/~putters-*`, 1);
      await empty(queue);
      await Promise.all(puts);
      expect(await queue.toArray()).toEqual(['a', 'b']);
    });

    test('removes returned items and leaves those that are being worked on', async () => {
      const { queue, other, nodes } = await setUp(upTo(90));
      const returnFirst = await claim(other, 1);
      await (
        await claim(other, 80)
      )();
      await empty(queue);
      expect([await queue.remainingCapacity(), await nodes('items')]).toEqual([65_536, ['0']]);
      await returnFirst();
      expect([await drained(queue), await nodes('items'), await nodes('taken')]).toEqual([[0], [], []]);
    });
  });

  test('returned items come first, and those that are being worked on are not there', async () => {
    const { queue, other } = await setUp(upTo(4));
    const [returnFirst, returnSecond] = [await claim(other, 1), await claim(other, 1)];
    await returnSecond();
    expect([await queue.toArray(), await queue.contains(0), await queue.contains(1)]).toEqual([
      [1, 2, 3],
      false,
      true,
    ]);
    await returnFirst();
    expect([await queue.toArray(), await drained(queue)]).toEqual([upTo(4), upTo(4)]);
  });

  test('toArray shows an unbroken run of items while others come and go', async () => {
    const { queue, other } = await setUp(upTo(200));
    const churn = track(
      (async () => {
        for (const i of upTo(60)) await Promise.all([other.put(200 + i), other.take()]);
      })(),
    );
    while (!churn.settled) {
      const items = await queue.toArray();
      expect(items).toEqual(upTo(Math.max(items.length, 199)).map((i) => items[0] + i));
    }
    expect(await churn.outcome).toBeUndefined();
  });

  test('toArray looks again if a taker overtakes it', async () => {
    const { other, zk, path } = await setUp(upTo(300));
    let overtaking: Promise<unknown> | undefined;
    const decode = (data: Buffer) => {
      overtaking ??= other.add(300).then(() => other.clear());
      return Number(data);
    };
    const items = await new BlockingQueue(zk, path, { codec: { encode: String, decode } }).toArray();
    await overtaking;
    expect([upTo(300), upTo(301), []]).toContainEqual(items);
  });

  describe('an item that cannot be decoded', () => {
    async function withGarbage() {
      const all = await setUp([1, 2]);
      await new BlockingQueue(all.zk, all.path, { codec: TEXT }).put('not JSON');
      await all.queue.addAll([3, 4]);
      return { ...all, folder: await folderOf(all.zk, all.path) };
    }

    test('equals nothing, stops toArray, and is cleared', async () => {
      const { queue, folder, nodes } = await withGarbage();
      expect([await queue.contains(4), await queue.contains('not JSON')]).toEqual([true, false]);
      await expect(queue.toArray()).rejects.toMatchObject({ code: 'MISMATCH', path: `${folder}/items/2` });
      await queue.clear();
      expect(await nodes('items')).toEqual([]);
    });

    test('ends a drain, and is set aside', async () => {
      const { queue, folder, nodes } = await withGarbage();
      const sink = [];
      await expect(queue.drainTo(sink)).rejects.toMatchObject({
        code: 'MISMATCH',
        path: `${folder}/rejected/2`,
      });
      expect([sink, await drained(queue), await nodes('rejected')]).toEqual([[1, 2], [3, 4], ['2']]);
    });
  });

  describe('an item that was deleted from outside', () => {
    async function withGap() {
      const all = await setUp(upTo(5));
      await all.zk.delete(`${await folderOf(all.zk, all.path)}/items/2`);
      return all;
    }

    test('is left out by toArray, and does not stop clear', async () => {
      const { queue, nodes } = await withGap();
      expect([await queue.toArray(), await queue.contains(2)]).toEqual([[0, 1, 3, 4], false]);
      await queue.clear();
      expect([await queue.size(), await nodes('items')]).toEqual([0, []]);
    });

    test('ends a drain, and the queue moves on', async () => {
      const { queue, nodes } = await withGap();
      const sink = [];
      await expect(queue.drainTo(sink)).rejects.toBeInstanceOf(MismatchError);
      expect([sink, await drained(queue), await nodes('taken')]).toEqual([[0, 1], [3, 4], []]);
    });
  });

  test('items of the largest size go in and come out', async () => {
    const items = upTo(5).map((i) => String(i).repeat(512 * 1024));
    const { queue } = await setUp(items, { codec: TEXT });
    const isSame = (found: unknown[]) => found.length === 5 && found.every((item, i) => item === items[i]);
    expect([isSame(await queue.toArray()), isSame(await drained(queue))]).toEqual([true, true]);
  });
});
