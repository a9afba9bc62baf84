import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  connect,
  ConnectionError,
  HoldLostError,
  ReentrantLock,
  watchChildren,
  watchData,
  type Client,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { formatViolations } from '../history/checker.js';
import { only, operationsOf } from '../history/history.js';
import { runChaos } from './chaos.js';
import { Ensemble } from './ensemble.js';
import { leftoversOf } from './leftovers.js';
import { SERVER_FAULTS } from './server-faults.js';
import { SESSION_TIMEOUT_MS } from './setting.js';
import { outcomesByPath } from './summary.js';

let ensemble: Ensemble;
beforeAll(async () => void (ensemble = await Ensemble.start()), 180_000);
afterEach(() => ensemble.mend());
afterAll(() => ensemble.stop());

test('a holder whose follower is cut off from the leader is told before the next grant', async () => {
  const { leader, followers } = await ensemble.roles();
  const follower = followers[0]!;
  await using stranded = await connect(follower.connectString, { sessionTimeout: SESSION_TIMEOUT_MS });
  await using rival = await connect(leader.connectString, { sessionTimeout: 60_000 });
  const hold = await new ReentrantLock(stranded, '/stranded').lock();
  const events: unknown[] = [];
  hold.signal.addEventListener('abort', () => events.push(hold.signal.reason));
  expect(hold.isValid()).toBe(true);

  ensemble.cutOff(follower);
  const token = await new ReentrantLock(rival, '/stranded').withLock((next) => {
    events.push('granted');
    return next.fencingToken;
  });

  expect(events).toEqual([expect.any(HoldLostError), 'granted']);
  expect(token).toBeGreaterThan(hold.fencingToken);
  // It was not the follower that gave the game away: it has noticed nothing yet.
  expect(await ensemble.roleOf(follower)).toBe('follower');
  ensemble.mend();
  await expect(hold.release()).rejects.toThrow(HoldLostError);
});

test('a holder that stays with a deposed leader is told before the next grant', async () => {
  const { leader, followers } = await ensemble.roles();
  await using stranded = await connect(leader.connectString, { sessionTimeout: SESSION_TIMEOUT_MS });
  await using rival = await connect(followers[0]!.connectString, { sessionTimeout: 60_000 });
  const hold = await new ReentrantLock(stranded, '/deposed').lock();
  const lock = new ReentrantLock(rival, '/deposed');
  const atGrant = lock.withLock(() => ({ reason: hold.signal.reason as unknown, isValid: hold.isValid() }));
  await expect.poll(() => lock.getQueueLength()).toBe(1);
  expect(hold.isValid()).toBe(true);

  await ensemble.cutLeaderOff(leader);

  expect(await atGrant).toEqual({ reason: expect.any(HoldLostError), isValid: false });
  // It was not the old leader that gave the game away: it has noticed nothing yet.
  expect(await ensemble.roleOf(leader)).toBe('leader');
  ensemble.mend();
  await expect(hold.release()).rejects.toThrow(HoldLostError);
});

test("no query gives a deposed leader's stale answer", async () => {
  const primitivesOf = (zk: Client) => ({
    zk,
    long: new AtomicLong(zk, '/stale/long'),
    lock: new ReentrantLock(zk, '/stale/lock'),
    polled: new BlockingQueue<string>(zk, '/stale/polled', { capacity: 2 }),
    measured: new BlockingQueue<string>(zk, '/stale/measured', { capacity: 2 }),
  });
  const queries: Record<string, (primitives: ReturnType<typeof primitivesOf>) => Promise<unknown>> = {
    getData: async ({ zk }) => String((await zk.getData('/stale/node'))?.data),
    get: ({ long }) => long.get(),
    compareAndSet: ({ long }) => long.compareAndSet(1, 1),
    isLocked: ({ lock }) => lock.isLocked(),
    poll: ({ polled }) => polled.poll(),
    size: ({ measured }) => measured.size(),
  };
  const { leader, followers } = await ensemble.roles();
  await using rival = await connect(followers[0]!.connectString, { sessionTimeout: 60_000 });
  const theirs = primitivesOf(rival);
  await rival.create('/stale/node', 'old', { parents: true });
  await Promise.all([theirs.long.get(), theirs.polled.size(), theirs.measured.size()]);
  // A client each, since a request that waits for a quorum holds up all that follow it on its link.
  const askers = await Promise.all(
    Object.entries(queries).map(async ([name, query]) => {
      const ours = primitivesOf(await connect(leader.connectString, { sessionTimeout: SESSION_TIMEOUT_MS }));
      onTestFinished(() => ours.zk.close());
      return {
        zk: ours.zk,
        ask: async () => [name, await query(ours).catch((error: unknown) => error)] as const,
      };
    }),
  );
  const answers = async () => Object.fromEntries(await Promise.all(askers.map(({ ask }) => ask())));
  expect(await answers()).toEqual({
    getData: 'old',
    get: 0n,
    compareAndSet: false,
    isLocked: false,
    poll: undefined,
    size: 0,
  });

  await ensemble.cutLeaderOff(leader);
  await expect.poll(() => rival.setData('/stale/node', 'new')).toBeDefined();
  await using _hold = await theirs.lock.lock();
  await Promise.all([theirs.long.set(1), theirs.polled.put('item'), theirs.measured.put('item')]);
  expect(await ensemble.roleOf(leader)).toBe('leader');

  expect(await answers()).toEqual(
    Object.fromEntries(Object.keys(queries).map((name) => [name, expect.any(ConnectionError)])),
  );
  ensemble.mend();
  await expect.poll(() => askers.every(({ zk }) => zk.state === 'connected')).toBe(true);
  expect(await answers()).toEqual({
    getData: 'new',
    get: 1n,
    compareAndSet: true,
    isLocked: true,
    poll: 'item',
    size: 1,
  });
});

test('leftovers are listed with their sessions and servers', async () => {
  await ensemble.roles();
  await using zk = await connect(ensemble.servers[1]!.connectString, { sessionTimeout: 60_000 });
  const session = `0x${runtimeOf(zk).session.id.toString(16)}`;
  await zk.create('/left', '', { mode: 'ephemeral' });
  watchData(zk, '/left').subscribe();
  watchChildren(zk, '/left').subscribe();

  await expect
    .poll(() => leftoversOf(ensemble.servers))
    .toEqual(
      expect.arrayContaining([
        ...[1, 2, 3].map((id) => `server ${id}: the node /left of session ${session}`),
        `server 2: a watch on /left of session ${session}`,
        expect.stringMatching(/^server 2: 1 watches on children/),
      ]),
    );
});

test('safety and progress hold while servers and workers fail', { timeout: 400_000 }, async () => {
  const faults = new Set<string>();

  const { history, violations, historyFile } = await runChaos(ensemble, {
    durationMs: 0,
    seed: 1,
    onFault: (what) => faults.add(what),
  });

  expect(formatViolations(violations), `the history is in ${historyFile}`).toBe('');
  expect(faults).toEqual(new Set([...Object.keys(SERVER_FAULTS), 'pause a worker', 'kill a worker']));
  const outcomes = outcomesByPath(history);
  for (const path of ['/lock', '/read-write', '/semaphore', '/latch', '/barrier', '/jobs'])
    expect(outcomes[path]?.ok, `calls that succeeded on ${path}`).toBeGreaterThan(0);
  const runs = only(operationsOf(history), 'acquire');
  for (const name of ['scheduleAtFixedRate', 'scheduleWithFixedDelay']) {
    const ticks = new Set(runs.filter(({ path }) => path.endsWith(name)).map(({ about }) => about));
    expect(ticks.size, `the ticks of ${name}`).toBeGreaterThan(1);
  }
});
