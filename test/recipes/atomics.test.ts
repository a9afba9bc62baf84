import { expect, expectTypeOf, test } from 'vitest';
import { AtomicLong, AtomicReference, DestroyedError, MismatchError } from 'zookeeper-concurrent';
import { record, upTo } from '../support/recording.js';
import { startProxy } from '../support/proxy.js';
import { onBothEnsembles, RealWorld } from '../support/world.js';
import { expectBadValuesRefused, start, TEXT } from './fixtures.js';

onBothEnsembles((world) => {
  test('a reference with no initial value starts as null, and a look creates nothing', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const empty = new AtomicReference<string>(zk, path);
    expectTypeOf(await empty.get()).toEqualTypeOf<string | null>();
    expect([await empty.get(), Boolean(await zk.exists(path))]).toEqual([null, false]);
    expect([await empty.compareAndSet('a', 'b'), await empty.compareAndSet(null, 'a')]).toEqual([
      false,
      true,
    ]);
    const named = new AtomicReference<string>(zk, path, 'unused');
    expectTypeOf(await named.get()).toEqualTypeOf<string>();
    expect([await named.get(), await empty.getAndSet(null), await empty.get()]).toEqual(['a', 'a', null]);
    expect([empty instanceof AtomicReference, empty.constructor.name]).toEqual([true, 'AtomicReference']);
  });

  test("a counter's methods give what Java's give", async () => {
    const counter = new AtomicLong(await world.connect(), world.path(), 5);
    const sum = (a: bigint, b: bigint) => a + b;
    for (const [call, result, after] of [
      [() => counter.incrementAndGet(), 6n, 6n],
      [() => counter.getAndIncrement(), 6n, 7n],
      [() => counter.decrementAndGet(), 6n, 6n],
      [() => counter.getAndDecrement(), 6n, 5n],
      [() => counter.addAndGet(10), 15n, 15n],
      [() => counter.getAndAdd(-5n), 15n, 10n],
      [() => counter.getAndSet(1n), 10n, 1n],
      [() => counter.compareAndSet(0n, 9n), false, 1n],
      [() => counter.compareAndSet(1n, 2n), true, 2n],
      [() => counter.compareAndExchange(0n, 9n), 2n, 2n],
      [() => counter.updateAndGet((n) => n * 2n), 4n, 4n],
      [() => counter.getAndUpdate((n) => n * 2n), 4n, 8n],
      [() => counter.accumulateAndGet(1n, sum), 9n, 9n],
      [() => counter.getAndAccumulate(1n, sum), 9n, 10n],
      [() => counter.set(2n ** 63n - 1n), undefined, 2n ** 63n - 1n],
      [() => counter.incrementAndGet(), -(2n ** 63n), -(2n ** 63n)],
    ] as const) {
      expect([await call(), await counter.get()]).toEqual([result, after]);
    }
    for (const bad of [2n ** 63n, 0.5, NaN])
      await expect(counter.set(bad)).rejects.toBeInstanceOf(RangeError);
  });

  test('of several who compare-and-set a new counter, one wins', async () => {
    const path = world.path();
    const counters = (await world.clients(5)).map((zk) => new AtomicLong(zk, path));
    const won = await Promise.all(counters.map((counter, i) => counter.compareAndSet(0, i + 1)));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await counters[0]!.get()).toBe(BigInt(won.indexOf(true) + 1));
  });

  test('concurrent updates are each applied once, and value$ ends on the last', async () => {
    const path = world.path();
    const lists = (await world.clients(4)).map((zk) => new AtomicReference<number[]>(zk, path, []));
    using seen = record(lists[0]!.value$);
    await Promise.all(upTo(100).map((i) => lists[i % 4]!.updateAndGet((list) => [...list, i])));
    await expect.poll(() => seen.latest()?.toSorted((a, b) => a - b)).toEqual(upTo(100));
  });

  test('references are equal when their encodings are, in any order of keys', async () => {
    const zk = await world.connect();
    const json = new AtomicReference<unknown>(zk, world.path(), { a: 1, b: { c: [1, 2], d: null } });
    expect(await json.compareAndSet({ a: 1, b: { c: [2, 1], d: null } }, 'no')).toBe(false);
    expect(await json.compareAndSet({ b: { d: null, c: [1, 2] }, a: 1 }, 'yes')).toBe(true);
    const codec = { ...TEXT, encode: (text: string) => text.toLowerCase() };
    const text = new AtomicReference(zk, world.path(), 'One', { codec });
    expect([await text.compareAndSet('ONE', 'Two'), await text.get()]).toEqual([true, 'two']);
  });

  test('a bad value, or an update that throws, writes nothing', async () => {
    const zk = await world.connect();
    const path = world.path();
    const reference = new AtomicReference<unknown>(zk, path, 'first');
    await expectBadValuesRefused((value) => reference.set(value));
    await expectBadValuesRefused((value) => reference.updateAndGet(() => value));
    await expect(reference.updateAndGet(() => JSON.parse('{'))).rejects.toBeInstanceOf(SyntaxError);
    expect([await reference.get(), (await zk.exists(`${path}/~state`))!.version]).toEqual(['first', 0]);
  });

  test('the stored value and kind win, until destroy() lets a new object start afresh', async () => {
    const zk = await world.connect();
    const path = world.path();
    const [first, second] = [new AtomicLong(zk, path, 1), new AtomicLong(zk, path, 2)];
    expect([await first.get(), await second.get()]).toEqual([1n, 1n]);
    await expect(new AtomicReference(zk, path, 0).set(1)).rejects.toBeInstanceOf(MismatchError);
    await first.destroy();
    expect(await new AtomicLong(zk, path, 3).get()).toBe(3n);
    await expect(second.incrementAndGet()).rejects.toBeInstanceOf(DestroyedError);
  });

  if (!(world instanceof RealWorld)) return;

  test('8 processes adding 1,000 each through cut links get every number up to 8,000 once', async () => {
    const path = world.path();
    const run = async () => {
      await using proxy = await startProxy(world.server.connectString);
      const traps = [10, 50].flatMap((n) => [proxy.dropReply('multi', n), proxy.cutBefore('multi', n + 20)]);
      const adder = start('adder', proxy.connectString, path);
      expect([await adder.exitCode, traps.every(({ sprung }) => sprung)]).toEqual([0, true]);
      return adder.lines.map(Number);
    };
    const numbers = (await Promise.all(upTo(8).map(run))).flat();
    expect(numbers.sort((a, b) => a - b)).toEqual(upTo(8000).map((i) => i + 1));
    expect(await new AtomicLong(await world.connect(), path).get()).toBe(8000n);
  }, 180_000);
});
