/** A map's writes cross other writes, lost replies, expiries and quotas. */
import { describe, expect, test } from 'vitest';
import { ConcurrentMap, DestroyedError, Mutex } from 'zookeeper-concurrent';
import { neighboursOf, sharedMap } from '../support/map-nodes.js';
import { record, upTo } from '../support/recording.js';
import { gate, track } from '../support/waiting.js';
import { useMemoryWorld, useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';
import { writing } from './crossing.js';
import { createWithQuota } from './quota.js';

const world = useRealWorld({ properties: { 'zookeeper.enforceQuota': true } });
const sum = (a: number, b: number) => a + b;
const [NEIGHBOUR] = neighboursOf('k', 1);
const anyWrite = ({ steps }) => steps.some(({ op, path }) => op !== 'check' && path.endsWith('/k'));

describe.each([
  ['merge', (map) => map.merge('k', 1, sum), [101, 101]],
  ['remove', (map) => map.remove('k', 1), [false, 100]],
])('a %s that is under way', (_, write, expected) => {
  test.each([
    ['its first attempt', 1],
    ['an attempt behind a pin', 2],
  ])('does not take a new entry at the same version for the one that it read, in %s', async (_, nth) => {
    const { clients, maps } = await sharedMap(world, 2);
    const [slow, quick] = maps;
    await quick.put('k', 1);
    await quick.put(NEIGHBOUR, 0);
    const proxy = world.proxyOf(clients[0]);
    let trap = proxy.holdRequest(anyWrite);
    const written = write(slow);
    await trap.reached;
    if (nth === 2) {
      await quick.remove(NEIGHBOUR);
      const first = trap;
      trap = proxy.holdRequest(writing('delete', '/pin-'));
      first.release();
      await trap.reached;
    }
    await quick.remove('k');
    await quick.put('k', 100);
    trap.release();
    expect([await written, await quick.get('k')]).toEqual(expected);
  });
});

test('a write gets through although a neighbour is removed before each of its attempts', async () => {
  const { clients, maps } = await sharedMap(world, 2);
  for (const key of ['k', ...neighboursOf('k', 2)]) await maps[1].put(key, 1);
  const proxy = world.proxyOf(clients[0]);
  const traps = [proxy.holdRequest(anyWrite), proxy.holdRequest(writing('delete', '/pin-'))];
  const merged = maps[0].merge('k', 1, sum);
  for (const [i, neighbour] of neighboursOf('k', 2).entries()) {
    await traps[i].reached;
    await maps[1].remove(neighbour);
    traps[i].release();
  }
  expect([await merged, proxy.operations.filter(anyWrite).length]).toEqual([2, 2]);
});

describe('in memory, where a session can expire before its call gives up', () => {
  const memory = useMemoryWorld();
  const WRITES = { increment: (value = 0) => value + 1, removal: () => undefined };
  const add = (map) => map.merge('k', 10, sum);
  const OTHERS = {
    nothing: () => undefined,
    'an addition': add,
    '16 additions': async (map) => {
      for (let i = 0; i < 16; i++) await add(map);
    },
    'a removal': (map) => map.remove('k'),
    'two removals': async (map) => {
      await map.remove('k');
      await map.put(NEIGHBOUR, 0);
      await map.remove(NEIGHBOUR);
    },
  };
  const UNKNOWN = 'OUTCOME_UNKNOWN';

  test.each([
    ['increment', undefined, 'reply', 'an addition', 1, 11],
    ['increment', undefined, 'request', 'an addition', 11, 11],
    ['increment', undefined, 'request', 'nothing', 1, 1],
    ['increment', undefined, 'reply', 'a removal', 1, undefined],
    ['increment', 1, 'reply', 'an addition', 2, 12],
    ['increment', 1, 'request', 'an addition', 12, 12],
    ['increment', 1, 'reply', 'a removal', 2, undefined],
    ['increment', 1, 'request', 'a removal', 1, 1],
    ['removal', 1, 'reply', 'an addition', undefined, 10],
    ['removal', 1, 'request', 'an addition', undefined, undefined],
    ['increment', 1, 'reply', '16 additions', UNKNOWN, 162],
    ['increment', undefined, 'reply', '16 additions', UNKNOWN, 161],
    ['increment', undefined, 'reply', 'two removals', UNKNOWN, undefined],
  ] as const)(
    'the %s of %s whose %s is lost, with %s meanwhile, gives %s and leaves %s',
    async (write, before, lost, meanwhile, result, after) => {
      const { clients, maps } = await sharedMap(memory, 2);
      await maps[1].compute('k', () => before);
      const cut = gate();
      let isCut = false;
      const cutOnce = () => {
        if (!isCut) cut.open(memory.partition(clients[0]));
        isCut = true;
      };
      const stopObserving = memory.server.observe((activity) => {
        const request = activity.kind === 'served' && activity.request;
        if (request && request.op === 'multi' && anyWrite({ steps: request.writes })) cutOnce();
      });
      // The write is sent in the tick in which the function has run.
      const written = track(
        maps[0].compute('k', (_, value) => {
          if (lost === 'request') queueMicrotask(cutOnce);
          return WRITES[write](value);
        }),
      );
      await cut.opened;
      stopObserving();
      await OTHERS[meanwhile](maps[1]);
      memory.ensemble.expire(clients[0]);
      memory.heal(clients[0]);
      const outcome: any = await written.outcome;
      expect([outcome?.code ?? outcome, await maps[1].get('k')]).toEqual([result, after]);
    },
  );
});

test('a caller whose turn comes before it has heard of the value does not compute it again', async () => {
  const { clients, maps } = await sharedMap(world, 2);
  const proxy = world.proxyOf(clients[0]);
  // Its watch is set, and has yet to fire, when it gets the lock. The value is stored right after that.
  const turn = proxy.holdRequest(({ op, path }) => op === 'exists' && /\/entries\/..$/.test(path));
  let runs = 0;
  const value = maps[0].computeIfAbsent('k', () => ++runs);
  await turn.reached;
  await maps[1].put('k', 'put');
  turn.release();
  expect([await value, runs]).toEqual(['put', 0]);
});

test('while a destroy has yet to clear the entries away, nothing of the old map is read or written', async () => {
  const { clients, maps } = await sharedMap(world, 2);
  await maps[0].put('k', 1);
  const write = world.proxyOf(clients[0]).holdRequest(anyWrite);
  const merged = track(maps[0].merge('k', 1, sum));
  await write.reached;
  const clearing = world.proxyOf(clients[1]).holdRequest('getChildren');
  const destroyed = maps[1].destroy();
  await clearing.reached;
  write.release();
  expect(await merged.outcome).toBeInstanceOf(DestroyedError);
  const [map] = maps;
  for (const call of [() => map.get('k'), () => map.putIfAbsent('k', 2), () => map.entries()])
    await expect(call(), String(call)).rejects.toThrow(DestroyedError);
  clearing.release();
  await destroyed;
});

// Each of these sends a request for every bucket, which is too many for the sweep to cut one by one.
describe.each(['cutBefore', 'dropReply'] as const)('after a %s', (fault) => {
  const KEYS = upTo(20).map((i) => `k${i}`);
  const filled = async () => {
    const { clients, maps } = await sharedMap(world, 2);
    await repeat(KEYS.length, (i) => maps[1].put(KEYS[i], i));
    return { proxy: world.proxyOf(clients[0]), map: maps[0], other: maps[1] };
  };

  test('the whole map is read all the same', async () => {
    const { proxy, map } = await filled();
    const entries = new Map(KEYS.map((key, i) => [key, i]));
    const traps = [proxy[fault]('exists', 30)];
    expect(await map.size()).toBe(KEYS.length);
    traps.push(proxy[fault]('getChildren', 30));
    expect(await map.keySet()).toEqual(new Set(KEYS));
    traps.push(proxy[fault]('getData', 10));
    expect(await map.entries()).toEqual(entries);
    traps.push(proxy[fault]('getData', 70));
    using seen = record(map.entries$);
    await seen.started();
    expect([seen.values, traps.every(({ sprung }) => sprung)]).toEqual([[entries], true]);
  });

  test('clear leaves nothing', async () => {
    const { proxy, map, other } = await filled();
    const trap = proxy[fault](writing('delete', '/entries/'), 5);
    await map.clear();
    expect([await other.size(), trap.sprung]).toEqual([0, true]);
  });
});

test('a clear that loses its hold half way does not say that nothing was written', async () => {
  const { clients, path, maps } = await sharedMap(world, 2);
  for (const key of ['a', 'b']) await maps[1].put(key, 1);
  const ifHeld = await new Mutex(clients[0], `${path}/lock`).lock();
  const trap = world.proxyOf(clients[0]).holdRequest(writing('delete', '/entries/'), 2);
  const cleared = track(maps[0].clear({ ifHeld }));
  await trap.reached;
  await expect.poll(() => maps[1].size()).toBe(1);
  await clients[1].delete(`${path}/lock/${(await clients[1].getChildren(`${path}/lock`))[0]}`);
  trap.release();
  expect(await cleared.outcome).toMatchObject({
    code: 'HOLD_LOST',
    message: expect.stringContaining('may have removed some'),
  });
  expect(await maps[1].size()).toBe(1);
  await expect(ifHeld.release()).rejects.toMatchObject({ code: 'HOLD_LOST' });
});

test.each(['countHardLimit=80', 'byteHardLimit=3000'])(
  'at a hard quota of %s a map can be emptied',
  async (limit) => {
    const zk = await world.connect();
    const path = await createWithQuota(zk, `/quota-${limit.slice(0, 4)}`, limit);
    const map = new ConcurrentMap<string>(zk, `${path}/map`);
    let count = 0;
    const fill = async () => {
      for (; ; count++) await map.put(`k${count}`, 'x'.repeat(100));
    };
    await expect(fill()).rejects.toMatchObject({ code: 'QUOTA_EXCEEDED' });
    expect([count > 3, await map.size()]).toEqual([true, count]);
    for (const i of upTo(count)) expect(await map.remove(`k${i}`)).toHaveLength(100);
    expect([await map.put('again', ''), await map.size()]).toEqual([undefined, 1]);
  },
);
