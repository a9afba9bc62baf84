/** What a map's calls cost, in the requests that reach a real server. None depends on the size of the map. */
import { expect, test } from 'vitest';
import type { Client } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { stopClock } from '../support/clock.js';
import { fill, sharedMap, untilComputing } from '../support/map-nodes.js';
import { record } from '../support/recording.js';
import { gate } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();

/** A receipt goes with the next write or on its own, as timing has it, so those deletions are left out. */
async function costOf(zk: Client, work: () => Promise<unknown>) {
  using _clock = stopClock();
  const proxy = world.proxyOf(zk);
  await world.untilQuiet();
  proxy.clearLog();
  await work();
  await world.untilQuiet();
  const requests = proxy.operations.filter(({ path }) => !path.includes('/receipt-'));
  const writes = requests.filter(({ write }) => write).length;
  return { reads: requests.length - writes, writes };
}

test.each([10, 2000])('each call costs the same in a map of %i', async (size) => {
  const { clients, path, maps } = await sharedMap<number>(world, 2);
  const [[zk, other], [map, remote]] = [clients, maps];
  await fill(other, path, size);
  const CALLS = {
    get: () => map.get('0'),
    'get of an absent key': () => map.get('absent'),
    put: () => map.put('1', -1),
    'put of a new key': () => map.put('new', -1),
    remove: () => map.remove('2'),
    'computeIfAbsent of a present key': () => map.computeIfAbsent('3', () => -1),
    'computeIfAbsent of an absent key': () => map.computeIfAbsent('computed', () => -1),
    '100 merges together': () => repeat(100, () => map.merge('4', 1, (a, b) => a + b)),
    size: () => map.size(),
    keySet: () => map.keySet(),
  };
  const costs = {};
  for (const [name, call] of Object.entries(CALLS)) costs[name] = await costOf(zk, call);
  expect(costs).toEqual({
    get: { reads: 2, writes: 0 },
    'get of an absent key': { reads: 2, writes: 0 },
    put: { reads: 2, writes: 1 },
    'put of a new key': { reads: 2, writes: 1 },
    remove: { reads: 2, writes: 1 },
    'computeIfAbsent of a present key': { reads: 1, writes: 0 },
    'computeIfAbsent of an absent key': { reads: 13, writes: 6 },
    '100 merges together': { reads: 2, writes: 1 },
    size: { reads: 65, writes: 0 },
    keySet: { reads: 65, writes: 0 },
  });

  using seen = record(map.entries$);
  await seen.started();
  const change = async () => {
    await remote.put('newer', -1);
    await expect.poll(() => seen.latest()!.get('newer')).toBe(-1);
  };
  expect([await costOf(zk, change), seen.latest()!.size]).toEqual([{ reads: 2, writes: 0 }, size + 2]);
  await remote.destroy();
});

test("one client's callers of computeIfAbsent share a node, and their writes do not grow with their number", async () => {
  const { clients, path, maps } = await sharedMap<string>(world, 2);
  const value = gate<string>();
  const runner = maps[0].computeIfAbsent('k', () => value.opened);
  await untilComputing(clients[0], path, 'k', 1);
  const { writes } = await costOf(clients[1], async () => {
    const waiters = repeat(100, () => maps[1].computeIfAbsent('k', () => 'again'));
    await untilComputing(clients[0], path, 'k', 2);
    value.open('once');
    expect(new Set([await runner, ...(await waiters)])).toEqual(new Set(['once']));
  });
  expect(writes).toBeLessThan(10);
});
