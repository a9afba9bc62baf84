/** What java.util.concurrent.ConcurrentMap promises, and what a map on ZooKeeper adds. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  ClosedError,
  ConcurrentMap,
  DestroyedError,
  HoldLostError,
  MismatchError,
  Mutex,
  toNodeName,
} from 'zookeeper-concurrent';
import { keyOf, MAX_BUCKET_ENTRIES } from '../../src/format/map.js';
import { repeat } from '../faults/calls.js';
import { neighboursOf, nodeOf, nodesAt, sharedMap } from '../support/map-nodes.js';
import { duringCut, record, upTo } from '../support/recording.js';
import { roundTrips } from '../support/waiting.js';
import { onBothEnsembles, until, useMemoryWorld } from '../support/world.js';

const DATES = { encode: (date: Date) => date.toISOString(), decode: (data) => new Date(String(data)) };
const RAW = { encode: (text: string) => text, decode: String };
const sum = (a: number, b: number) => a + b;

const ODD_KEYS = [
  ['a/b', '/', '.', '..', '~state', '~new', '%', '%2F', '%u0041', 'A', 'a', ' ', '\0', '\n', '__proto__'],
  ['lock-0000000001', '🙂', 'é', 'e\u0301', '\ud800', '\udc00\ud800', '\ufeff', '\ufffd'],
  ['x'.repeat(255), 'x'.repeat(256), `${'x'.repeat(255)}y`, '🙂'.repeat(256), '/'.repeat(256)],
].flat();

/** Each changes a map that has `a: 1`, with the options last. */
const WRITES = {
  put: (map, options) => map.put('a', 2, options),
  putIfAbsent: (map, options) => map.putIfAbsent('b', 2, options),
  'remove(key)': (map, options) => map.remove('a', options),
  'remove(key, expected)': (map, options) => map.remove('a', 1, options),
  'replace(key, value)': (map, options) => map.replace('a', 2, options),
  'replace(key, expected, value)': (map, options) => map.replace('a', 1, 2, options),
  compute: (map, options) => map.compute('a', () => 2, options),
  computeIfPresent: (map, options) => map.computeIfPresent('a', () => undefined, options),
  merge: (map, options) => map.merge('a', 1, sum, options),
  computeIfAbsent: (map, options) => map.computeIfAbsent('b', () => 2, options),
  clear: (map, options) => map.clear(options),
};

const READS = {
  get: (map) => map.get('a'),
  'get of an absent key': (map) => map.get('b'),
  containsKey: (map) => map.containsKey('a'),
  size: (map) => map.size(),
  keySet: (map) => map.keySet(),
  entries: (map) => map.entries(),
};

test('a name gives its key back, unless the key is long', () => {
  const unit = fc.oneof(fc.constantFrom(...'%u0D8F~./'.split('')), fc.nat(0xffff).map(String.fromCharCode));
  const property = fc.property(fc.string({ unit, minLength: 1, maxLength: 90, size: 'max' }), (key) => {
    const name = toNodeName(key);
    expect(keyOf(name)).toBe(name.includes('~') ? undefined : key);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

describe('in memory a burst of more calls than may be under way', () => {
  const world = useMemoryWorld();
  const BURST = 5000;

  test('begins a part at a time, in order, and each in its own async context', async () => {
    const [map] = (await sharedMap<number>(world, 1)).maps;
    const storage = new AsyncLocalStorage<number>();
    let [begun, begunAtFirstResult] = [0, 0];
    const seen = await repeat(BURST, async (i) => {
      const before = await storage.run(i, () =>
        map.compute('k', (_, value = -1) => (begun++, value + 1 === storage.getStore() ? value + 1 : -1)),
      );
      begunAtFirstResult ||= begun;
      return before;
    });
    expect([seen, begunAtFirstResult]).toEqual([upTo(BURST), 4096]);
  });

  test('is waited for by a drain, and ended by a close', async () => {
    const { clients, maps } = await sharedMap<number>(world, 3);
    const drained = repeat(BURST, () => maps[0].merge('k', 1, sum));
    await Promise.all([drained, clients[0].close({ drain: 60_000 })]);
    const closed = repeat(BURST, () => maps[1].merge('k', 1, sum).catch(({ code }) => code));
    await clients[1].close();
    expect([new Set(await closed), await maps[2].get('k')]).toEqual([new Set(['CLOSED']), BURST]);
  });
});

onBothEnsembles((world) => {
  const fresh = async <V = any>(options?) => {
    const zk = await world.connect();
    const path = world.path();
    return { zk, path, map: new ConcurrentMap<V>(zk, path, options) };
  };

  describe('one key', () => {
    test('put gives the value that it replaced, and get the latest, in any client', async () => {
      const [a, b] = (await sharedMap(world, 2)).maps;
      expect([await a.get('k'), await a.containsKey('k'), await a.getOrDefault('k', 0)]).toEqual([
        undefined,
        false,
        0,
      ]);
      expect([await a.put('k', 1), await b.put('k', 2), await a.put('k', 3)]).toEqual([undefined, 1, 2]);
      expect([await b.get('k'), await b.containsKey('k'), await b.getOrDefault('k', 0)]).toEqual([
        3,
        true,
        3,
      ]);
    });

    test.each([null, false, 0, ''])('%j is a value like any other', async (value) => {
      const { map } = await fresh();
      await map.put('k', value);
      const seen = [
        await map.getOrDefault('k', 'default'),
        await map.putIfAbsent('k', 'other'),
        await map.computeIfAbsent('k', () => 'other'),
        await map.computeIfPresent('k', (_, present) => present),
        await map.merge('k', 'other', (present) => present),
        await map.replace('k', value),
      ];
      expect(seen).toEqual(seen.map(() => value));
      expect([await map.remove('k', value), await map.size()]).toEqual([true, 0]);
    });

    test('putIfAbsent lets exactly one of many win, and tells the others its value', async () => {
      const { maps } = await sharedMap(world, 4);
      const found = await repeat(12, (i) => maps[i % 4].putIfAbsent('k', i));
      const winner = await maps[0].get('k');
      expect(found).toEqual(upTo(12).map((i) => (i === winner ? undefined : winner)));
    });

    test('remove gives the value to exactly one of many', async () => {
      const { maps } = await sharedMap(world, 4);
      await maps[0].put('k', 'value');
      expect((await repeat(12, (i) => maps[i % 4].remove('k'))).filter(Boolean)).toEqual(['value']);
    });

    test('remove and replace with an expected value act only on an equal one, whatever the order of its keys', async () => {
      const { map } = await fresh();
      expect([await map.remove('k', 1), await map.replace('k', 1, 2), await map.replace('k', 2)]).toEqual([
        false,
        false,
        undefined,
      ]);
      expect(await map.containsKey('k')).toBe(false);
      await map.put('k', { x: 1, y: [2] });
      expect([await map.remove('k', { x: 1 }), await map.replace('k', { x: 1, y: ['2'] }, 0)]).toEqual([
        false,
        false,
      ]);
      expect([await map.replace('k', { y: [2], x: 1 }, 'b'), await map.replace('k', 'b', 'b')]).toEqual([
        true,
        true,
      ]);
      expect([await map.replace('k', 'c'), await map.remove('k', 'c'), await map.get('k')]).toEqual([
        'b',
        true,
        undefined,
      ]);
    });

    test('remove(key, undefined) gives false, and removes nothing', async () => {
      const { map } = await fresh();
      await map.put('k', 1);
      expect([await map.remove('k', undefined), await map.remove('other', undefined)]).toEqual([
        false,
        false,
      ]);
      expect(await map.get('k')).toBe(1);
    });

    test.each([{}, { ifHeld: 'me' }, { ifHeld: null }])('%j is a value, and no options', async (value) => {
      const { map } = await fresh();
      await map.put('k', 1);
      expect([await map.remove('k', value), await map.replace('k', 2, value)]).toEqual([false, false]);
      expect([await map.replace('k', 1, value), await map.remove('k', value)]).toEqual([true, true]);
    });

    test('compute adds, changes and removes, and gives the new value', async () => {
      const { map } = await fresh();
      expect(await map.compute('k', () => undefined)).toBeUndefined();
      expect(await map.compute('k', (key, value) => [key, value === undefined])).toEqual(['k', true]);
      expect(await map.compute('k', (_, value) => value.length)).toBe(2);
      expect([await map.compute('k', () => undefined), await map.containsKey('k')]).toEqual([
        undefined,
        false,
      ]);
    });

    test('computeIfPresent and merge do not call the function for an absent key', async () => {
      const { map } = await fresh();
      const never = () => expect.unreachable();
      expect([await map.computeIfPresent('k', never), await map.merge('k', 'a', never)]).toEqual([
        undefined,
        'a',
      ]);
      expect(await map.merge('k', 'b', (present, given) => present + given)).toBe('ab');
      expect(await map.computeIfPresent('k', (key, present) => present + key)).toBe('abk');
      expect([await map.merge('k', 'c', () => undefined), await map.size()]).toEqual([undefined, 0]);
    });

    test('a function that throws changes nothing, and fails no other call', async () => {
      const { map } = await fresh();
      const error = new Error('no');
      const failing = () => {
        throw error;
      };
      const outcomes = await Promise.allSettled([
        map.put('k', 1),
        map.compute('k', failing),
        map.merge('k', 1, sum),
      ]);
      expect(outcomes.map((each: any) => each.reason ?? each.value)).toEqual([undefined, error, 2]);
    });

    test('no merge is lost, although the entry is removed and made again all the time', async () => {
      const { maps } = await sharedMap<number>(world, 4);
      let taken = 0;
      await repeat(8, async (task) => {
        const map = maps[task % 4];
        for (let i = 0; i < 20; i++) {
          await map.merge('k', 1, sum);
          const removed = i % 2 ? await map.remove('k') : undefined;
          taken += removed ?? 0;
        }
      });
      expect(taken + (await maps[0].getOrDefault('k', 0))).toBe(160);
    });

    test("a client's calls take effect in their order, from new objects and from used ones", async () => {
      const { zk, path, map: used } = await fresh();
      const story = (pick: () => ConcurrentMap<number>) =>
        Promise.all([
          pick().get('k'),
          pick().put('k', 1),
          pick().get('k'),
          pick().merge('k', 1, sum),
          pick().computeIfAbsent('k', () => -1),
          pick().replace('k', 2, 3),
          pick().remove('k'),
          pick().containsKey('k'),
          pick().putIfAbsent('k', 4),
          pick().remove('k', 4),
        ]);
      const another = () => new ConcurrentMap<number>(zk, path);
      let turn = 0;
      const picks = [
        another,
        () => used,
        () => used,
        () => (turn++ % 2 ? used : another()),
        () => (turn++ % 2 ? another() : used),
      ];
      for (const pick of picks)
        expect(await story(pick)).toEqual([undefined, undefined, 1, 2, 2, true, 3, false, undefined, true]);
    });

    test("writers of different keys never run a function again, although they remove each other's neighbours", async () => {
      const { maps } = await sharedMap<number>(world, 4);
      const keys = neighboursOf('k', 8);
      let runs = 0;
      await repeat(8, async (task) => {
        for (let i = 0; i < 12; i++)
          await maps[task % 4].compute(
            keys[task],
            (_, value = 0) => (runs++, value < 2 ? value + 1 : undefined),
          );
      });
      expect([runs, await maps[0].size()]).toEqual([96, 0]);
    });
  });

  describe('keys and values', () => {
    test('any string of up to 256 characters is a key of its own, and comes back as it went in', async () => {
      const { map } = await fresh();
      const expected = new Map(ODD_KEYS.map((key, i) => [key, i]));
      await repeat(ODD_KEYS.length, (i) =>
        i % 2 ? map.put(ODD_KEYS[i], i) : map.computeIfAbsent(ODD_KEYS[i], () => i),
      );
      using seen = record(map.entries$);
      expect(await repeat(ODD_KEYS.length, (i) => map.get(ODD_KEYS[i]))).toEqual(upTo(ODD_KEYS.length));
      expect([await map.keySet(), await map.entries()]).toEqual([new Set(ODD_KEYS), expected]);
      await expect.poll(seen.latest).toEqual(expected);
      await map.clear();
      await expect.poll(seen.latest).toEqual(new Map());
    });

    test('bad input is refused by name, before any request', async () => {
      const { zk, path, map } = await fresh();
      const loose: any = map;
      const cases: [() => Promise<unknown>, ErrorConstructor, RegExp][] = [
        [() => loose.get(1), TypeError, /key must be a string/],
        [() => loose.remove(undefined), TypeError, /key must be a string/],
        [() => map.containsKey(''), RangeError, /1 to 256 characters/],
        [() => map.put('x'.repeat(257), 1), RangeError, /1 to 256 characters/],
        [() => map.computeIfAbsent('🙂'.repeat(257), () => 1), RangeError, /1 to 256 characters/],
        [() => map.put('k', undefined), TypeError, /value must be.*undefined/],
        [() => loose.replace('k'), TypeError, /value must be.*undefined/],
        [() => map.replace('k', 1, undefined), TypeError, /value must be.*undefined/],
        [() => map.replace('k', undefined, 1), TypeError, /expected must be.*undefined/],
        [() => map.merge('k', undefined, sum), TypeError, /value must be.*undefined/],
        [() => map.put('k', new Date()), TypeError, /survive JSON/],
        [() => map.put('k', 'x'.repeat(600_000)), RangeError, /at most 524288 bytes/],
        [() => loose.compute('k'), TypeError, /fn must be a function/],
        [() => loose.computeIfPresent('k', 1), TypeError, /fn must be a function/],
        [() => loose.merge('k', 1), TypeError, /fn must be a function/],
        [() => loose.computeIfAbsent('k', Promise.resolve(1)), TypeError, /fn must be a function/],
        [() => loose.computeIfAbsent('k', () => 1, { timeOut: 1 }), TypeError, /no option 'timeOut'/],
        [() => loose.put('k', 1, { ifheld: 1 }), TypeError, /no option 'ifheld'/],
        [() => loose.remove('k', 1, { ifHeld: {} }), TypeError, /ifHeld must be/],
        [() => loose.clear({ ifHeld: null }), TypeError, /ifHeld must be/],
      ];
      for (const [call, kind, message] of cases) {
        await expect(call(), String(call)).rejects.toThrow(kind);
        await expect(call(), String(call)).rejects.toThrow(message);
      }
      expect(() => new ConcurrentMap(zk, path, { codek: RAW } as any)).toThrow(/no option 'codek'/);
      expect([await zk.exists(path), inspect(map)]).toEqual([null, `ConcurrentMap { path: '${path}' }`]);
    });

    test('an async function for compute is a TypeError, although the codec would take its promise', async () => {
      const { map } = await fresh({ codec: { encode: String, decode: String } });
      await expect(map.compute('k', () => Promise.reject(new Error('no')))).rejects.toThrow(/synchronous/);
      expect(await map.size()).toBe(0);
    });

    test('values go in and come out as copies', async () => {
      const { map } = await fresh();
      const given = [1];
      const calls = [
        map.put('k', given),
        map.get('k'),
        map.get('k'),
        map.merge('k', given, (a, b) => (b.push(...a), b)),
      ];
      given.push(9);
      const [, first, second, merged] = await Promise.all(calls);
      first.push(9);
      merged.push(9);
      expect([second, await map.get('k')]).toEqual([[1], [1, 1]]);
    });

    test('a codec stores what JSON cannot, up to the largest value', async () => {
      const { map } = await fresh<Date>({ codec: DATES });
      await map.put('k', new Date(1));
      expect([await map.replace('k', new Date(1), new Date(2)), await map.get('k')]).toEqual([
        true,
        new Date(2),
      ]);
      const { map: texts } = await fresh<string>({ codec: RAW });
      await texts.put('🙂'.repeat(256), 'x'.repeat(512 * 1024));
      expect(await texts.remove('🙂'.repeat(256))).toHaveLength(512 * 1024);
    });

    test('a value that cannot be decoded is an error that names its key, and is not overwritten', async () => {
      const { zk, path, map: raw } = await fresh<string>({ codec: RAW });
      await raw.put('a', 'secret');
      const json = new ConcurrentMap(zk, path);
      const strict = new ConcurrentMap(zk, path, {
        codec: { encode: JSON.stringify, decode: (data) => JSON.parse(String(data)) },
      });
      const { clear: _, computeIfAbsent: __, putIfAbsent: ___, ...writes } = WRITES;
      for (const map of [json, strict]) {
        for (const call of [READS.get, READS.entries, ...Object.values(writes)]) {
          const error = await call(map, { ifHeld: undefined }).catch((thrown) => thrown);
          expect(error, String(call)).toBeInstanceOf(MismatchError);
          expect(error.message).toMatch(new RegExp(`^${path}: at the key 'a', [^/]*codec`));
          expect(inspect(error)).not.toContain('secret');
        }
        using seen = record(map.entries$);
        await expect.poll(() => seen.error).toBeInstanceOf(MismatchError);
        expect([await map.containsKey('a'), await map.keySet()]).toEqual([true, new Set(['a'])]);
      }
      expect(await raw.remove('a')).toBe('secret');
    });

    test("a damaged entry, or another key's, spoils no other, and clear removes it", async () => {
      const { zk, path, map } = await fresh();
      for (const key of ['a', 'b', 'c']) await map.put(key, 1);
      await zk.setData(await nodeOf(zk, path, 'a'), 'garbage');
      await zk.setData(await nodeOf(zk, path, 'b'), (await zk.getData(await nodeOf(zk, path, 'c')))!.data);
      for (const key of ['a', 'b']) {
        await expect(map.get(key)).rejects.toThrow(MismatchError);
        await expect(map.put(key, 2)).rejects.toThrow(MismatchError);
      }
      expect([await map.put('c', 2), await map.size()]).toEqual([1, 3]);
      await map.clear();
      expect(await map.size()).toBe(0);
    });
  });

  describe('the whole map', () => {
    test('reads, clear and entries$ of an unused path find it empty, and create nothing', async () => {
      const { zk, path, map } = await fresh();
      using seen = record(map.entries$);
      await map.clear();
      expect(await Promise.all([...Object.values(READS).map((read) => read(map)), map.isEmpty()])).toEqual([
        undefined,
        undefined,
        false,
        0,
        new Set(),
        new Map(),
        true,
      ]);
      await expect.poll(() => seen.values).toEqual([new Map()]);
      expect(await zk.exists(path)).toBeNull();
    });

    test('has one znode an entry, and keeps nothing of removed keys', async () => {
      const { clients, path, maps } = await sharedMap(world, 2);
      const empty = await nodesAt(clients[0], path);
      await repeat(600, (i) =>
        i < 20 ? maps[i % 2].computeIfAbsent(`k${i >> 1}`, () => i) : maps[i % 2].put(`k${i >> 1}`, i),
      );
      await expect.poll(async () => (await nodesAt(clients[0], path)).length).toBe(empty.length + 300);
      expect([await maps[1].size(), await maps[1].isEmpty()]).toEqual([300, false]);
      await repeat(200, (i) => maps[i % 2].remove(`k${i}`));
      expect(await maps[0].keySet()).toEqual(new Set(upTo(100).map((i) => `k${200 + i}`)));
      await Promise.all(maps.map((map) => map.clear()));
      await expect.poll(() => nodesAt(clients[0], path)).toEqual(empty);
    });

    test('past its limit refuses new keys by name, and does all else', async () => {
      const {
        clients,
        path,
        maps: [map],
      } = await sharedMap(world, 1);
      const [zk] = clients;
      const [last, refused] = neighboursOf('a', 2);
      await map.put('a', 1);
      const bucket = (await nodeOf(zk, path, 'a')).slice(0, -'/a'.length);
      await zk.transaction(
        upTo(MAX_BUCKET_ENTRIES - 2).map((i) => ({ op: 'create', path: `${bucket}/filler${i}` })),
      );
      await map.put(last, 1);
      const full = new RegExp(`^${path}: the map is full: it holds 200000 entries`);
      await expect(map.put(refused, 1)).rejects.toThrow(RangeError);
      await expect(map.merge(refused, 1, sum)).rejects.toThrow(full);
      await expect(map.computeIfAbsent(refused, () => expect.unreachable())).rejects.toThrow(full);
      expect([await map.merge('a', 1, sum), await map.remove(refused), (await map.keySet()).size]).toEqual([
        2,
        undefined,
        MAX_BUCKET_ENTRIES,
      ]);
      expect([await map.remove(last), await map.put(refused, 1)]).toEqual([1, undefined]);
      await map.destroy();
      expect((await nodesAt(zk, path)).filter((node) => node !== path)).toEqual([]);
    });

    test('after destroy every object that has used it fails, and a new one starts afresh', async () => {
      const { clients, path, maps } = await sharedMap(world, 2);
      await maps[1].put('a', 1);
      await maps[0].destroy();
      const next = new ConcurrentMap(clients[1], path);
      expect([await next.size(), await next.put('a', 1)]).toEqual([0, undefined]);
      for (const stale of maps)
        for (const call of Object.values({ ...WRITES, ...READS }))
          await expect(call(stale, { ifHeld: undefined }), String(call)).rejects.toThrow(DestroyedError);
      expect(await next.entries()).toEqual(new Map([['a', 1]]));
    });

    test('shares its path with no other kind, and ends with its client', async () => {
      const { zk, path, map } = await fresh();
      await map.put('a', 1);
      await expect(new AtomicLong(zk, path).get()).rejects.toThrow(MismatchError);
      await expect(new Mutex(zk, path).tryHold()).rejects.toThrow(MismatchError);
      const counter = world.path();
      await new AtomicLong(zk, counter).set(1);
      for (const call of [READS.get, WRITES.put])
        await expect(call(new ConcurrentMap(zk, counter), {})).rejects.toThrow(MismatchError);
      await zk.close();
      for (const call of Object.values({ ...WRITES, ...READS }))
        await expect(call(map, { ifHeld: undefined }), String(call)).rejects.toThrow(ClosedError);
    });

    test('whose bucket was deleted from outside says so, and can be destroyed', async () => {
      const {
        clients: [zk],
        path,
        maps: [map],
      } = await sharedMap(world, 1);
      await zk.delete((await nodeOf(zk, path, 'a')).slice(0, -'/a'.length));
      await expect(map.put('a', 1)).rejects.toThrow(/a part of the map is missing/);
      await map.destroy();
    });
  });

  describe('entries$', () => {
    test('shows each change once, from before the map exists, in maps that never change', async () => {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const map = new ConcurrentMap<number[]>(other, path);
      using seen = record(new ConcurrentMap<number[]>(zk, path).entries$);
      await seen.started();
      const steps = [
        () => map.put('a', [1]),
        () => map.put('b', [2]),
        () => map.put('b', [3]),
        () => map.remove('a'),
      ];
      for (const [i, step] of steps.entries()) {
        await step();
        await until(() => seen.values.length > i + 1);
      }
      await map.put('b', [3]);
      await roundTrips(zk);
      expect(seen.values.map(Object.fromEntries)).toEqual([
        {},
        { a: [1] },
        { a: [1], b: [2] },
        { a: [1], b: [3] },
        { b: [3] },
      ]);
      expect(seen.values[3].get('a')).toBe(seen.values[1].get('a'));
    });

    test('gives each subscriber its own copies, and catches up after a cut', async () => {
      const { clients, maps } = await sharedMap(world, 2);
      await maps[1].put('a', [1]);
      using first = record(maps[0].entries$);
      await first.started();
      first.latest()!.get('a').push(9);
      using second = record(maps[0].entries$);
      await expect.poll(second.latest).toEqual(new Map([['a', [1]]]));
      await duringCut(world, clients[0], () => Promise.all([maps[1].remove('a'), maps[1].put('b', 2)]));
      await expect.poll(second.latest).toEqual(new Map([['b', 2]]));
      await clients[0].close();
      expect(second.completed).toBe(true);
    });

    test('fails on destroy, and never shows the map being cleared away', async () => {
      const { maps } = await sharedMap(world, 2);
      await repeat(50, (i) => maps[1].put(`k${i}`, i));
      using seen = record(maps[0].entries$);
      await seen.started();
      await maps[1].destroy();
      using late = record(maps[0].entries$);
      await expect
        .poll(() => [seen.error, late.error])
        .toEqual([expect.any(DestroyedError), expect.any(DestroyedError)]);
      expect([seen.values.map(({ size }) => size), late.values]).toEqual([[50], []]);
    });
  });

  describe('ifHeld', () => {
    test.each(Object.entries(WRITES))(
      '%s writes under a hold, and not once that has gone',
      async (_, write) => {
        const { zk, path, map } = await fresh();
        const [mutex, before] = [new Mutex(zk, `${path}/lock`), new Map([['a', 1]])];
        await map.put('a', 1);
        const released = await mutex.withLock((hold) => hold);
        await expect(write(map, { ifHeld: released })).rejects.toThrow(HoldLostError);

        const deleted = await mutex.lock();
        await zk.delete(`${path}/lock/${(await zk.getChildren(`${path}/lock`))[0]}`);
        await expect(write(map, { ifHeld: deleted })).rejects.toThrow(/nothing was written/);
        await expect(deleted.release()).rejects.toThrow(HoldLostError);

        await using foreign = await new Mutex(await world.connect(), `${path}/other`).lock();
        await expect(write(map, { ifHeld: foreign })).rejects.toThrow(TypeError);
        expect(await map.entries()).toEqual(before);

        await mutex.withLock((ifHeld) => write(map, { ifHeld }));
        expect(await map.entries()).not.toEqual(before);
      },
    );

    test('a write that changes nothing gives its usual answer, and a refused one fails no other', async () => {
      const { zk, path, map } = await fresh();
      const ifHeld = await new Mutex(zk, `${path}/lock`).lock();
      expect([
        await map.remove('k', { ifHeld }),
        await map.replace('k', 1, { ifHeld }),
        await map.size(),
      ]).toEqual([undefined, undefined, 0]);
      await zk.delete(`${path}/lock/${(await zk.getChildren(`${path}/lock`))[0]}`);
      const outcomes = await Promise.allSettled([
        map.put('k', 1),
        map.put('k', 2, { ifHeld }),
        map.merge('k', 10, sum),
      ]);
      expect(outcomes.map((each: any) => each.reason?.code ?? each.value)).toEqual([
        undefined,
        'HOLD_LOST',
        11,
      ]);
      await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
    });
  });
});
