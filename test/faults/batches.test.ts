/** So many locks at once that their requests are batched. */
import { describe, expect, test } from 'vitest';
import { HoldLostError, Mutex, type Client } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { deletion } from '../../src/client/tree.js';
import type { SeenRequest } from '../support/proxy.js';
import { lineAt, roundTrips, track, untilInLine } from '../support/waiting.js';
import {
  onBothEnsembles,
  SHORT_SESSION,
  useMemoryWorld,
  useRealWorld,
  type World,
} from '../support/world.js';
import { repeat } from './calls.js';

const COUNT = 24;

/** Locks whose folders stand already. The first few that are taken together go singly. */
async function standing(world: World, zk: Client, count = COUNT, tail = '') {
  const root = await zk.create(`${world.path()}${tail}`, '', { parents: true });
  const paths = await repeat(count, (i) => zk.create(`${root}/${i}`));
  return { root, paths, locks: paths.map((path) => new Mutex(zk, path, { fair: true })) };
}

const takeAll = (locks: Mutex[]) => Promise.all(locks.map((lock) => lock.lock()));
const linesAt = (zk: Client, paths: string[]) => repeat(paths.length, (i) => lineAt(zk, paths[i]));
const batchOf = (op: string) => (request: SeenRequest) =>
  request.op === 'multi' && request.steps[0]?.op === op;

async function checkTokens(world: World, zk: Client) {
  const { paths, locks } = await standing(world, zk);
  const holds = await takeAll(locks);
  for (const [i, path] of paths.entries()) {
    const [name, ...others] = await zk.getChildren(path);
    expect([holds[i].fencingToken >> 8n, others]).toEqual([(await zk.exists(`${path}/${name}`))!.czxid, []]);
  }
  expect(holds.at(-1)!.fencingToken).toBe(holds.at(-2)!.fencingToken);
  await Promise.all(holds.map((hold) => hold.release()));
  expect((await linesAt(zk, paths)).flat()).toEqual([]);
}

onBothEnsembles((world) => {
  test("a batched lock's token comes from its own node", async () =>
    checkTokens(world, await world.connect()));

  test('a batched caller waits for a lock that is held, and the others do not', async () => {
    const [zk, other] = await world.clients(2);
    const { paths, locks } = await standing(world, zk);
    const held = await new Mutex(other, paths.at(-2)!).lock();
    const calls = locks.map((lock) => track(lock.withLock((hold) => hold.fencingToken)));
    const [blocked] = calls.splice(-2, 1);
    await Promise.all(calls.map(({ outcome }) => outcome));
    await roundTrips(zk);
    expect(blocked.settled).toBe(false);
    await held.release();
    expect(await blocked.outcome).toBeGreaterThan(held.fencingToken);
  });

  test.each(['succeeds', 'is refused'])('fair callers keep their order when a batch %s', async (fate) => {
    const zk = await world.connect();
    const { root, locks } = await standing(world, zk);
    if (fate === 'is refused') locks.push(new Mutex(zk, `${root}/new/deep`, { fair: true }));
    const served = locks.map((): { turn: number; token: bigint }[] => []);
    const calls = [0, 1, 2].flatMap((turn) =>
      locks.map((lock, i) => lock.withLock((hold) => served[i].push({ turn, token: hold.fencingToken }))),
    );
    await Promise.all(calls);
    for (const [a, b, c] of served) {
      expect([a.turn, b.turn, c.turn]).toEqual([0, 1, 2]);
      expect(a.token < b.token && b.token < c.token).toBe(true);
    }
  });

  test('of a batch of releases, only the one whose node was deleted reports a loss', async () => {
    const [zk, outsider] = await world.clients(2);
    const { paths, locks } = await standing(world, zk);
    const holds = await takeAll(locks);
    await outsider.delete(`${paths.at(-2)}/${(await lineAt(outsider, paths.at(-2)))[0]}`);
    const outcomes = await Promise.all(holds.map((hold) => track(hold.release()).outcome));
    expect(outcomes).toEqual(holds.map((_, i) => (i === COUNT - 2 ? expect.any(HoldLostError) : undefined)));
    expect((await linesAt(zk, paths)).flat()).toEqual([]);
  });

  test('a query finds a lock held whose batched take was called before', async () => {
    const { locks } = await standing(world, await world.connect());
    const holds = takeAll(locks);
    expect(await locks.at(-1)!.isLocked()).toBe(true);
    await Promise.all((await holds).map((hold) => hold.release()));
  });

  test('a query or a try finds a lock free whose batched release was called before', async () => {
    const zk = await world.connect();
    const { locks } = await standing(world, zk);
    let releases = (await takeAll(locks)).map((hold) => hold.release());
    expect(await locks.at(-1)!.isLocked()).toBe(false);
    await Promise.all(releases);
    releases = (await takeAll(locks)).map((hold) => hold.release());
    await (await locks.at(-1)!.tryHold())!.release();
    await Promise.all(releases);
  });

  test.each([
    ['a query', async (lock: Mutex) => !(await lock.isLocked())],
    ['a try', (lock: Mutex) => lock.tryHold().then((hold) => hold?.release().then(() => true))],
  ])('%s finds it free too if that batch is refused', async (_, isFree) => {
    const [zk, outsider] = await world.clients(2);
    const { paths, locks } = await standing(world, zk);
    const holds = await takeAll(locks);
    await outsider.delete(`${paths.at(-2)}/${(await lineAt(outsider, paths.at(-2)))[0]}`);
    const releases = holds.map((hold) => track(hold.release()).outcome);
    expect(await isFree(locks.at(-1)!)).toBe(true);
    await Promise.all(releases);
  });
});

describe('on ZooKeeper, with a batch under way', () => {
  const world = useRealWorld();

  test('paths stay inside the chroot', async () => {
    const zk = await world.connect({}, '/rooted');
    await new Mutex(zk, '/first').withLock(() => undefined);
    world.proxyOf(zk).clearLog();
    await checkTokens(world, zk);
    const steps = world.proxyOf(zk).operations.flatMap((request) => request.steps);
    expect(steps.filter(({ op }) => op === 'getChildren').length).toBeGreaterThan(0);
    expect(steps.filter(({ path }) => !path.startsWith('/rooted/'))).toEqual([]);
  });

  test.each(['dropReply', 'cutBefore'] as const)('%s leaves one node each, and then none', async (fault) => {
    const zk = await world.connect();
    const { paths, locks } = await standing(world, zk);
    const traps = ['create', 'delete'].map((op) => world.proxyOf(zk)[fault](batchOf(op)));
    const holds = await takeAll(locks);
    expect((await linesAt(zk, paths)).map(({ length }) => length)).toEqual(paths.map(() => 1));
    await Promise.all(holds.map((hold) => hold.release()));
    expect((await linesAt(zk, paths)).flat()).toEqual([]);
    expect(traps.map(({ sprung }) => sprung)).toEqual([true, true]);
  });

  test('a delete whose batch went unanswered says that it may itself have removed the node', async () => {
    const zk = await world.connect();
    const { paths } = await standing(world, zk);
    const { batches } = runtimeOf(zk).session;
    const trap = world.proxyOf(zk).dropReply(batchOf('delete'));
    const answers = await Promise.all(paths.map((path) => batches.delete(deletion(path))));
    const { steps } = await trap.reached;
    expect(answers.slice(-steps.length)).toEqual(
      steps.map(() => ({ ok: false, code: 'NO_NODE', resent: true })),
    );
  });

  test('callers who leave meanwhile leave no node', async () => {
    const zk = await world.connect();
    const { paths, locks } = await standing(world, zk);
    const trap = world.proxyOf(zk).holdReply(batchOf('create'));
    const leave = new AbortController();
    const calls = locks.map((lock) => track(lock.withLock(() => undefined, { signal: leave.signal })));
    await trap.reached;
    leave.abort(new Error('enough'));
    trap.release();
    expect((await Promise.all(calls.map(({ outcome }) => outcome))).at(-1)).toBe(leave.signal.reason);
    expect((await linesAt(zk, paths)).flat()).toEqual([]);
  });

  test('an expiry makes its callers queue again', async () => {
    const [zk, observer] = [await world.connect(SHORT_SESSION), await world.connect()];
    const { paths, locks } = await standing(world, zk);
    const trap = world.proxyOf(zk).holdReply(batchOf('create'));
    const calls = locks.map((lock) => lock.lock());
    await trap.reached;
    await untilInLine(observer, paths.at(-1), 1);
    await world.expire(zk);
    const last = (await Promise.all(calls)).at(-1)!;
    expect([last.isValid(), await lineAt(observer, paths.at(-1))]).toMatchObject([true, { length: 1 }]);
    await zk.close();
  });
});

describe('in memory, batches', () => {
  const world = useMemoryWorld();

  test("leave alone the reserve of a session's ephemeral nodes", async () => {
    const zk = await world.connect();
    const { paths, locks } = await standing(world, zk, 2500, `/${'x'.repeat(600)}`);
    await Promise.allSettled(locks.map((lock) => lock.lock()));
    const nodes = (await linesAt(zk, paths)).flatMap((names, i) =>
      names.map((name) => `${paths[i]}/${name}`),
    );
    expect(nodes.join('').length).toBeGreaterThan(1_400_000);
    expect(nodes.join('').length).toBeLessThan(1_500_000);
    await zk.close();
  });
});
