/** `deadlocks` and `evict`. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { HoldLostError, Mutex, ReentrantLock } from 'zookeeper-concurrent';
import { cyclesIn, type WaitEdge } from '../../src/cli/wait-graph.js';
import { aborted } from '../contract/scoped.js';
import { bundled } from '../support/bundled.js';
import { gate, lineAt, track } from '../support/waiting.js';
import { until, useRealWorld } from '../support/world.js';
import { commandLine } from './terminal.js';

const world = useRealWorld();
const cli = commandLine(world);

/** Each client takes one lock, and inside it the next one's. */
function ring(clients, paths: string[]) {
  const all = gate();
  let inside = 0;
  return clients.map((zk, i) => {
    const nested = async ({ signal }) => {
      if (++inside === clients.length) all.open();
      await all.opened;
      await new ReentrantLock(zk, paths[(i + 1) % paths.length]!).withLock(() => 0, { signal });
    };
    return track(new ReentrantLock(zk, paths[i]!).withLock(nested, { label: `job ${i}` }));
  });
}

test('each deadlock is found, also within one process, and an eviction ends it', async () => {
  const [[a, b, c], path] = [await world.clients(3), world.path()];
  const [wide, local] = [
    ['a', 'b', 'c'],
    ['x', 'y'],
  ].map((names) => names.map((name) => `${path}/${name}`));
  const calls = [...ring([a, b, c], wide!), ...ring([a, a], local!)];
  const paths = async () => (await cli('deadlocks', '--json')).json.map((cycle) => cycle.paths);
  await expect.poll(paths, { interval: 200 }).toEqual([wide, local]);
  const { status, out } = await cli('deadlocks', path);
  expect([status, out]).toEqual([1, expect.stringMatching(`c1 +job 1 .* ${path}/b +${path}/c +\\ds\n`)]);

  const evictions = await Promise.all([cli('evict', wide![1]!), cli('evict', local![0]!, '--json')]);

  expect(evictions).toMatchObject([
    { status: 0, out: 'c1 (job 1) has let go.\n' },
    { status: 0, json: { evicted: [{ name: 'c0' }], stayed: [] } },
  ]);
  const outcomes = await Promise.all(calls.map(({ outcome }) => outcome));
  expect(outcomes.map((each) => each instanceof HoldLostError)).toEqual([false, true, false, true, false]);
  expect(await cli('deadlocks', path)).toMatchObject({ status: 0, out: `No deadlock at or under ${path}\n` });
});

test('deadlocks follows waits out of its path, and gives no all-clear for what it cannot see', async () => {
  const [path, auth] = [world.path(), { scheme: 'digest', credentials: 'ops:s3cret' }];
  const [a, b, behind] = await world.clients(3, { auth });
  const paths = [`${path}/one/a`, `${path}/two/b`];
  const calls = ring([a, b], paths);
  const ops = (...args: string[]) =>
    commandLine(world, { env: { ZOOKEEPER_PASSWORD: 's3cret' } })('deadlocks', '--auth=ops', ...args);
  await until(async () => (await ops(path)).status === 1);
  const bystander = new Mutex(behind, `${path}/three`).withLock(() =>
    new Mutex(behind, paths[0]!).withLock(() => 0),
  );
  await until(async () => (await lineAt(a, paths[0]!)).length === 3);

  expect(await ops(paths[1]!, '--json')).toMatchObject({ status: 1, json: [{ paths: paths.toReversed() }] });
  expect(await ops(`${path}/three`, '--json')).toMatchObject({ status: 0, json: [] });
  expect(await ops('--connect', `${world.server.connectString}${path}/one`)).toMatchObject({
    status: 2,
    err: expect.stringContaining(`${paths[1]}: left out, since it is outside the chroot`),
  });
  expect(await cli('deadlocks', path)).toMatchObject({
    status: 2,
    out: expect.stringContaining('may be in what was left out'),
    err: expect.stringContaining(`${paths[0]}: left out`),
  });
  expect((await cli('ls', path)).out).toContain('Nothing that this identity may read');

  await a.close();
  await Promise.all([bystander, ...calls.map(({ outcome }) => outcome)]);
  await b.delete(path, { recursive: true }).catch(({ code }) => expect(code).toBe('NO_NODE'));
});

test('a cycle that is gone at the second read does not count', async () => {
  const [[a, b], path] = [await world.clients(2), world.path()];
  const calls = ring([a, b], [`${path}/a`, `${path}/b`]);
  await until(async () => (await cli('deadlocks', path)).status === 1);
  const proxy = world.proxyOf(await world.connect());
  // The walk lists the first lock, and each read lists it twice.
  const trap = proxy.holdRequest(({ op, path: asked }) => op === 'getChildren' && asked === `${path}/a`, 4);
  const looking = cli('deadlocks', path, '--connect', proxy.connectString);
  await trap.reached;
  await cli('evict', `${path}/a`);
  await Promise.all(calls.map(({ outcome }) => outcome));
  trap.release();
  expect((await looking).status).toBe(0);
});

test('those who only wait behind a cycle are no part of it', () => {
  const edges = ['ab', 'bc', 'cb', 'cd', 'db', 'ee', 'fa'].map(
    (id) => ({ id, from: { holder: { node: id[0] } }, to: { holder: { node: id[1] } } }) as WaitEdge,
  );
  expect(cyclesIn(edges).map((cycle) => cycle.map(({ id }) => id))).toEqual([
    ['bc', 'cb'],
    ['db', 'bc', 'cd'],
    ['ee'],
  ]);
});

test('an evicted holder hears of it before the next is granted, and only it goes', async () => {
  const [[a, b], path] = [await world.clients(2), world.path()];
  const [steps, inside] = [[] as string[], gate()];
  const first = track(
    new Mutex(a, path).withLock(
      async (hold) => (inside.open(), await aborted(hold.signal), steps.push('aborted')),
    ),
  );
  await inside.opened;
  const next = new Mutex(b, path).lock().finally(() => steps.push('granted'));
  expect((await cli('evict', path)).status).toBe(0);
  await using hold = await next;
  expect([steps, await first.outcome, hold.isValid()]).toEqual([
    ['aborted', 'granted'],
    expect.any(HoldLostError),
    true,
  ]);
});

test('a holder that does not answer keeps its node, until --force', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  expect(await cli('evict', path)).toMatchObject({
    status: 1,
    out: expect.stringContaining('Nothing to evict'),
  });
  await zk.create(`${path}/_c_x-lock-`, '10.0.0.7', { mode: 'ephemeralSequential', parents: true });
  const before = await zk.getChildren(path);
  const asked = await cli('evict', path, '--timeout', '0.2s');
  expect(asked).toMatchObject({ status: 2, err: expect.stringMatching(/10.0.0.7 within 200 ms.*--force/) });
  expect(await zk.getChildren(path)).toEqual(before);
  expect((await cli('evict', path, '--force')).status).toBe(0);
  expect(await lineAt(zk, path)).toEqual([]);
});

test('as a process, it withdraws its request on Ctrl-C, and prints no colour into a pipe', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  const node = await zk.create(`${path}/_c_x-lock-`, '', { mode: 'ephemeralSequential', parents: true });
  const env = { ZOOKEEPER_CONNECT: world.server.connectString, FORCE_COLOR: '1' };
  const start = (command) =>
    spawn(process.execPath, [bundled('../../src/cli/main.ts', import.meta.url), command, path], { env });
  const [looking, evicting] = [start('who'), start('evict')];
  expect(String(await looking.stdout.toArray())).toMatch(/^ROLE[ -~\n]+$/);
  await until(async () => (await zk.getChildren(path)).length === 2);
  evicting.kill('SIGINT');
  expect([await once(evicting, 'exit'), (await zk.getChildren(path)).length]).toEqual([[2, null], 1]);
  await zk.delete(node);
});
