/** A node's version wraps around after 2^32 writes, and passes -1, which to the server means "any". */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { AtomicLong } from 'zookeeper-concurrent';
import { useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';
import { writing } from './crossing.js';
import { snapshotFolder } from './snapshot.js';

const ID = '00000000-0000-4000-8000-000000000000';
const STATE = JSON.stringify({ kind: 'AtomicLong', v: 1, value: '0', id: ID, recent: [] });
const VERSIONS = [-3, -2, -1];
const counterAt = (version: number) => [
  `/${version} 0 0 `,
  `/${version}/~${ID} 0 0 `,
  `/${version}/~state 0 ${version} ${STATE}`,
];

const snapshot = snapshotFolder([...VERSIONS.flatMap(counterAt), '/plain 0 -3 ']);
beforeAll(snapshot.write);
afterAll(snapshot.remove);
const world = useRealWorld({ dataDir: snapshot.path });

test.each(VERSIONS)('no update is lost from version %i on', async (version) => {
  const clients = await world.clients(7);
  const counters = clients.map((zk) => new AtomicLong(zk, `/${version}`));
  if (version === -3) await counters[0]!.set(0);
  // All have read one version before any writes, and the last six read the next one together too.
  const traps = clients.map((zk) =>
    [1, 1].map(() => world.proxyOf(zk).holdRequest(writing('setData', '/~state'))),
  );
  const results = repeat(7, (i) => counters[i]!.incrementAndGet());
  await Promise.all(traps.map(([first]) => first!.reached));
  for (const [first] of traps) first!.release();
  await expect.poll(() => traps.filter(([, second]) => second!.sprung).length).toBe(6);
  for (const [, second] of traps) second!.release();
  expect([new Set(await results).size, await counters[0]!.get()]).toEqual([7, 7n]);
});

test('setData takes the version that getData gave, and never leaves a node at -1', async () => {
  const zk = await world.connect();
  const versions: number[] = [];
  for (const data of ['a', 'b', 'c']) {
    const { version } = (await zk.getData('/plain'))!;
    versions.push((await zk.setData('/plain', data, { version })).version);
    await expect(zk.setData('/plain', 'stale', { version })).rejects.toMatchObject({ code: 'BAD_VERSION' });
    expect(String((await zk.getData('/plain'))!.data)).toBe(data);
  }
  expect(versions).toEqual([-2, 0, 1]);
});
