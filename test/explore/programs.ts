/** Scenarios as users would write them, right and wrong. */
import assert from 'node:assert/strict';
import { AtomicLong, Mutex, withLocks, type Client } from 'zookeeper-concurrent';
import { ExplorationError, explore, type ExploreOptions, type World } from 'zookeeper-concurrent/testing';

export const pair = (world: World) => Promise.all([world.connect(), world.connect()]);

export async function failureOf(scenario: (world: World) => unknown, options?: ExploreOptions) {
  const outcome = await explore(scenario, options).catch((error: unknown) => error);
  if (outcome instanceof ExplorationError) return outcome;
  throw outcome ?? new Error('every run passed');
}

export async function lockOrder(world: World) {
  const [a, b] = await pair(world);
  const both = (zk: Client, first: string, second: string) =>
    new Mutex(zk, first).withLock(() => new Mutex(zk, second).withLock(() => {}));
  await Promise.all([both(a, '/x', '/y'), both(b, '/y', '/x')]);
}

export async function readThenWrite(world: World) {
  const counters = (await pair(world)).map((zk) => new AtomicLong(zk, '/count'));
  await Promise.all(counters.map(async (counter) => counter.set((await counter.get()) + 1n)));
  assert.equal(await counters[0].get(), 2n);
}

/** Each client adds one under a lock, and takes a while over it. */
export const slowIncrement = (isGuarded: boolean) => async (world: World) => {
  const increment = (zk: Client) =>
    new Mutex(zk, '/lock').withLock(async (hold) => {
      const counter = new AtomicLong(zk, '/count');
      const value = await counter.get();
      await world.sleep(100);
      await counter.set(value + 1n, isGuarded ? { ifHeld: hold } : {});
      written++;
    });
  let written = 0;
  await Promise.allSettled((await pair(world)).map(increment));
  await world.withoutFaults(async () => {
    const count = await new AtomicLong(await world.connect(), '/count').get();
    assert.ok(count >= written, `${written} increments made ${count}`);
  });
};

const balanceOf = async (zk: Client, name: string) => Number(String((await zk.getData(`/${name}`))!.data));

export const total = async (zk: Client) => (await balanceOf(zk, 'x')) + (await balanceOf(zk, 'y'));

export function openAccounts(world: World, zk: Client) {
  return world.withoutFaults(() => Promise.all([zk.create('/x', '50'), zk.create('/y', '50')]));
}

export function transfer(zk: Client, from: string, to: string) {
  return withLocks([new Mutex(zk, `/locks/${from}`), new Mutex(zk, `/locks/${to}`)], async ([hold]) => {
    const [source, target] = [await balanceOf(zk, from), await balanceOf(zk, to)];
    await zk.transaction(
      [
        { op: 'setData', path: `/${from}`, data: String(source - 10) },
        { op: 'setData', path: `/${to}`, data: String(target + 10) },
      ],
      { ifHeld: hold },
    );
  });
}
