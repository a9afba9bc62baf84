/** The two versions share whatever keeps its state in ZooKeeper, at the same time. */
import { firstValueFrom, take, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { repeat, started } from '../faults/calls.js';
import { roundTrips, untilInLine } from '../support/waiting.js';
import { inBothOrders, type Side } from './releases.js';

const ROUNDS = 100;

const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);
const ascending = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

async function inSequence<T>(times: number, step: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let i = 0; i < times; i++) results.push(await step(i));
  return results;
}

inBothOrders((meet) => {
  test('an atomic loses no update with several clients of both contending', async () => {
    const [{ path, first, second }, more] = [await meet(), await meet()];
    const sides = [first, second, more.first, more.second];
    const longOf = ({ AtomicLong, zk }: Side) => new AtomicLong(zk, path);
    const add = (side: Side, long = longOf(side)) =>
      repeat(2, () => inSequence(ROUNDS, () => long.getAndIncrement()));

    const seen = (await Promise.all(sides.map((side) => add(side)))).flat(2).map(Number);

    expect(ascending(seen)).toEqual(upTo(8 * ROUNDS));
    expect([await longOf(first).get(), await longOf(second).get()]).toEqual([800n, 800n]);
  });

  test('of two that compare and set at once, one succeeds', async () => {
    const { path, first, second } = await meet();
    const references = [first, second].map(
      ({ AtomicReference, zk }) => new AtomicReference(zk, path, { n: 0 }),
    );

    const rounds = await inSequence(ROUNDS / 4, (n) =>
      Promise.all(references.map((each) => each.compareAndSet({ n }, { n: n + 1 }))),
    );

    expect(rounds.filter(([ours, theirs]) => ours === theirs)).toEqual([]);
  });

  test('a latch counts the calls of both, an id once, and opens for the waiters of both', async () => {
    const { path, first, second } = await meet();
    const latches = [first, second].map(({ CountDownLatch, zk }) => new CountDownLatch(zk, path, 22));
    await latches[0]!.getCount();
    const opened = latches.map((latch) => started(latch.await()));

    await Promise.all(
      latches.flatMap((latch) => [repeat(10, () => latch.countDown()), latch.countDown({ id: 'both' })]),
    );
    expect(await Promise.all(latches.map((latch) => latch.getCount()))).toEqual([1, 1]);
    expect(opened.map(({ settled }) => settled)).toEqual([false, false]);
    await latches[1]!.countDown();

    await Promise.all(opened.map(({ result }) => result));
  });

  test('a barrier trips for mixed parties, with each index given and the action run once a generation', async () => {
    const { path, first, second } = await meet();
    let actions = 0;
    const barrierOf = ({ CyclicBarrier, zk }: Side) => new CyclicBarrier(zk, path, 4, () => actions++);
    await barrierOf(first).isBroken();
    const parties = [first, second, first, second].map(barrierOf);

    const indexes = await Promise.all(parties.map((party) => inSequence(10, () => party.await())));

    expect(upTo(10).map((generation) => ascending(indexes.map((own) => own[generation]!)))).toEqual(
      upTo(10).map(() => upTo(4)),
    );
    expect(actions).toBe(10);
  });

  test('a barrier with no action gives each index to mixed parties in a quick loop', async () => {
    const { path, first, second } = await meet();
    const parties = [first, second, first, second].map(
      ({ CyclicBarrier, zk }) => new CyclicBarrier(zk, path, 4),
    );
    await parties[0]!.isBroken();

    const indexes = await Promise.all(parties.map((party) => inSequence(20, () => party.await())));

    for (const generation of upTo(20))
      expect(ascending(indexes.map((own) => own[generation]!))).toEqual(upTo(4));
  });

  test('a client that has a queue to itself takes first what the other has returned', async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(
      ({ BlockingQueue, zk }) => new BlockingQueue<number>(zk, path),
    );
    for (const item of upTo(3)) await ours!.put(item);
    expect(await ours!.take()).toBe(0);

    await expect(theirs!.withItem(() => Promise.reject(new Error('returned')))).rejects.toThrow('returned');

    expect([await ours!.take(), await ours!.take()]).toEqual([1, 2]);
  });

  test("a party that gives up, and a reset, each break the barrier for the other's party", async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(({ CyclicBarrier, zk }) => new CyclicBarrier(zk, path, 3));
    const giveUp = () =>
      expect(theirs!.await(0, second.TimeUnit.SECONDS)).rejects.toThrow(second.TimeoutError);
    for (const breakIt of [giveUp, () => theirs!.reset()]) {
      await ours!.reset();
      const party = started(ours!.await());
      await expect.poll(() => theirs!.getNumberWaiting()).toBe(1);

      await breakIt();

      await expect(party.result).rejects.toThrow(first.BrokenBarrierError);
    }
  });

  test("a small queue passes one's items to the other in order, with both sides waiting in turn", async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(
      ({ BlockingQueue, zk }) => new BlockingQueue<number>(zk, path, { capacity: 2 }),
    );
    await ours!.size();

    const [taken] = await Promise.all([
      inSequence(ROUNDS / 2, () => theirs!.take()),
      inSequence(ROUNDS / 2, (i) => ours!.put(i)),
    ]);

    expect(taken).toEqual(upTo(ROUNDS / 2));
  });

  test('with both putting, taking and returning items, each is finished once', async () => {
    const { path, first, second } = await meet();
    const queues = [first, second].map(
      ({ BlockingQueue, zk }) => new BlockingQueue<number>(zk, path, { capacity: 4 }),
    );
    await queues[0]!.size();
    const each = ROUNDS / 4;
    const work = async (queue: (typeof queues)[number], i: number) => {
      if (i % 3 === 0)
        await expect(queue.withItem(() => Promise.reject(new Error('later')))).rejects.toThrow('later');
      return i % 2 === 0 ? queue.take() : queue.withItem((item) => item);
    };

    const [taken] = await Promise.all([
      Promise.all(queues.map((queue) => inSequence(each, (i) => work(queue, i)))),
      ...queues.map((queue, side) => inSequence(each, (i) => queue.put(side * each + i))),
    ]);

    expect(ascending(taken.flat())).toEqual(upTo(2 * each));
    expect(await queues[1]!.size()).toBe(0);
  });

  test("a queue's bulk methods share its items with the first release, and wake its putters", async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second]
      .map(({ BlockingQueue, zk }) => new BlockingQueue<number>(zk, path, { capacity: ROUNDS }))
      .sort((a, b) => Number('drainTo' in b) - Number('drainTo' in a));
    const giveBack = () =>
      expect(theirs!.withItem(() => Promise.reject(new Error('no')))).rejects.toThrow('no');
    await ours!.addAll(upTo(ROUNDS));
    await giveBack();
    expect(await ours!.toArray()).toEqual(upTo(ROUNDS));

    const sink: number[] = [];
    const [polled] = await Promise.all([
      inSequence(10, () => theirs!.take()),
      ours!.drainTo(sink, ROUNDS - 10),
    ]);
    expect(ascending([...polled, ...sink])).toEqual(upTo(ROUNDS));

    await ours!.addAll(upTo(ROUNDS));
    await giveBack();
    // The first release does not count a returned item against the capacity.
    await theirs!.put(ROUNDS);
    const put = started(theirs!.put(-1));
    await untilInLine(first.zk, `${path}/~putters-*`, 1);
    await ours!.clear();
    await put.result;
    expect([await theirs!.size(), await theirs!.take(), await theirs!.poll()]).toEqual([1, -1, undefined]);
  });

  test('ownerless permits serve the waiters of both in order', async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(
      ({ Semaphore, zk }) => new Semaphore(zk, path, 0, { leased: false }),
    );
    const large = started(ours!.acquire(2));
    await untilInLine(first.zk, `${path}/~waiters-*`, 1);
    const small = started(theirs!.acquire());
    await untilInLine(first.zk, `${path}/~waiters-*`, 2);

    await theirs!.release();
    await roundTrips(second.zk);
    expect([large.settled, small.settled]).toEqual([false, false]);
    await ours!.release(2);

    await Promise.all([large.result, small.result]);
    expect(await theirs!.availablePermits()).toBe(0);
  });

  test('subscribers of both get the messages of both, in one order', async () => {
    const { path, first, second } = await meet();
    const topics = [first, second].map(({ Topic, zk }) => new Topic<number>(zk, path));
    const each = ROUNDS / 4;
    const heard: Promise<number[]>[] = [];
    for (const topic of topics) {
      heard.push(firstValueFrom(topic.messages$.pipe(take(2 * each), toArray())));
      await topic.ready();
    }

    await Promise.all(topics.map((topic, side) => inSequence(each, (i) => topic.publish(side * each + i))));

    const [ours, theirs] = await Promise.all(heard);
    expect(ours).toEqual(theirs);
    expect([...ours!.filter((n) => n < each), ...ours!.filter((n) => n >= each)]).toEqual(upTo(2 * each));
  });

  test('a group lists the members of both, and shows one leave', async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(({ Group, zk }) => new Group(zk, path));
    const gathered = ours!.awaitSize(2);
    const membership = await ours!.join('a', { port: 80 });
    await using _theirs = await theirs!.join('b');
    const both = [
      { id: 'a', data: { port: 80 } },
      { id: 'b', data: undefined },
    ];
    expect([await gathered, await theirs!.getMembers()]).toEqual([both, both]);

    await membership.leave();

    expect(await theirs!.getMembers()).toEqual(both.slice(1));
  });
});
