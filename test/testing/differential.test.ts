/**
 * Keeps the in-memory server and the simulated ensemble from drifting: they and a real server get the same requests, and must say the same.
 *
 * `DIFFERENTIAL_RUNS` and `DIFFERENTIAL_SEED` choose how many scripts are played, and which.
 */
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { Connector, Request } from '../../src/core/connection.js';
import { nextTurn, SYSTEM } from '../../src/core/platform.js';
import { NO_DATA } from '../../src/core/znode.js';
import { MemoryServer } from '../../src/testing/memory/server.js';
import { SimulatedEnsemble, type Clock } from '../../src/testing/simulation/ensemble.js';
import { parseConnectString } from '../../src/wire/connect-string.js';
import { wireConnector } from '../../src/wire/connection.js';
import { startProxy, type FaultProxy } from '../support/proxy.js';
import { startServer, type LocalServer } from '../support/server.js';
import { create, RecordedSession, valueOf } from './recorded-session.js';
import { allReadable, CORNERS, scripts, SEATS, type Step } from './scripts.js';
import { play, type Seat } from './transcript.js';

const RUNS = Number(process.env.DIFFERENTIAL_RUNS ?? 40);
const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);

const OUTCOMES = [
  'NO_NODE',
  'NODE_EXISTS',
  'BAD_VERSION',
  'NOT_EMPTY',
  'NO_AUTH',
  'INVALID_ACL',
  'BAD_ARGUMENTS',
  'NO_CHILDREN_FOR_EPHEMERALS',
  'NO_WATCHER',
  'NOT_SENT',
  'NodeCreated',
  'NodeDeleted',
  'NodeDataChanged',
  'NodeChildrenChanged',
];

/** Real time, in which a message takes a turn of the event loop. */
const CLOCK: Clock = Object.assign(Object.create(SYSTEM), {
  exactlyAfter(delayMs: number, callback: () => void) {
    if (delayMs >= 1) return SYSTEM.after(delayMs, callback, true);
    let isStopped = false;
    nextTurn(() => isStopped || callback());
    return () => (isStopped = true);
  },
});
const simulated = (servers: 1 | 3) => new SimulatedEnsemble(CLOCK, { servers, latencyMs: () => 0.01 });

let real: LocalServer;
let proxies: FaultProxy[];

beforeAll(async () => {
  real = await startServer();
  proxies = await Promise.all(Array.from({ length: SEATS }, () => startProxy(real.connectString)));
});

afterAll(async () => {
  await Promise.all(proxies.map((proxy) => proxy.stop()));
  await real.stop();
});

function connectorTo({ connectString }: { connectString: string }): Connector {
  return wireConnector(parseConnectString(connectString).servers, undefined);
}

function seatBehind(proxy: FaultProxy): Seat {
  proxy.clearLog();
  proxy.accept();
  return {
    connector: connectorTo(proxy),
    partition: () => {
      proxy.refuse();
      proxy.cut();
    },
    heal: () => proxy.accept(),
  };
}

/** Releases differ on whether `exists` and watch events need the permission to read. */
async function guardedReads(): Promise<{ exists: boolean; events: boolean }> {
  const session = await connected(connectorTo(real));
  const exists: Request = { op: 'exists', path: '/unreadable', watch: true };
  await session.send(exists);
  await session.send({ ...create(exists.path), acl: [{ scheme: 'world', id: 'anyone', permissions: [] }] });
  return { exists: !(await session.send(exists)).ok, events: session.events.length === 0 };
}

/** They differ too on whether a recursive watch shares its place with the one-shot watches of its path. */
async function keepsWatchesApart(): Promise<boolean> {
  const session = await connected(connectorTo(real));
  await session.send({ op: 'addWatch', path: '/apart' });
  return !(await session.send({ op: 'removeWatches', path: '/apart', kind: 'data' })).ok;
}

test('random scripts get the same replies and events', { timeout: 60_000 + RUNS * 3000 }, async () => {
  const guarded = await guardedReads();
  const areApart = await keepsWatchesApart();
  if (!guarded.events)
    console.warn('This ZooKeeper guards reads differently, so unreadable nodes are not compared.');
  const comparable = (script: Step[]) => (guarded.events ? script : allReadable(script));
  const unseen = new Set(OUTCOMES);
  let run = 0;
  const agree = fc.asyncProperty(scripts.map(comparable), async (script) => {
    const root = `/run-${run++}`;
    const memory = new MemoryServer();
    if (!guarded.exists) memory.leaveExistsUnguarded();
    if (areApart) memory.keepWatchesApart();
    const ensemble = simulated(3);
    for (const database of ensemble.databases) {
      database.existsNeedsRead = guarded.exists;
      database.watches.areApart = areApart;
    }
    const expected = await play(script, proxies.map(seatBehind), root);
    for (const imitation of [memory, ensemble]) {
      const endpoints = Array.from({ length: SEATS }, () => imitation.endpoint());
      expect(await play(script, endpoints, root), imitation.constructor.name).toEqual(expected);
    }
    for (const outcome of unseen) if (expected.some((line) => line.includes(outcome))) unseen.delete(outcome);
  });

  // The time limit ends a long shrink with its best counterexample so far.
  await fc.assert(agree, {
    seed: SEED,
    examples: CORNERS.map((script): [Step[]] => [comparable(script)]),
    numRuns: RUNS,
    interruptAfterTimeLimit: 40_000 + RUNS * 2000,
    markInterruptAsFailure: true,
  });
  expect([...unseen], 'outcomes that no script reached').toEqual([]);
});

/** What a script cannot hold: requests outside its root, reaping, and links that the server ends. */
const CASES: Record<string, (connector: Connector) => Promise<unknown>> = {
  async 'an unknown auth scheme'(connector) {
    const session = new RecordedSession(connector, { auth: { scheme: 'unheard-of', credentials: 'x' } });
    await session.reaches('connected', 'authFailed');
    await session.connection.close();
    return session.states;
  },

  async 'the root, the built-in nodes and relative paths'(connector) {
    const session = await connected(connector);
    const paths = ['/', '/zookeeper', '/zookeeper/config', '/zookeeper/quota', '', 'name', 'a/b'];
    const requests = paths.flatMap((path): Request[] => [
      create(path),
      { op: 'delete', path, version: -1 },
      { op: 'setData', path, data: NO_DATA, version: 7 },
      { op: 'exists', path, watch: false },
    ]);
    const replies = await Promise.all(requests.map((request) => session.send(request)));
    return replies.map((reply, index) => [requests[index], reply.ok || reply.code]);
  },

  async 'a recursive watch on the root'(connector) {
    const session = await connected(connector);
    await session.send({ op: 'addWatch', path: '/' });
    for (const path of ['/top', '/top/low']) await session.send(create(path));
    for (const path of ['/', '/top/low'])
      await session.send({ op: 'setData', path, data: NO_DATA, version: -1 });
    expect(session.events).toHaveLength(4);
    return session.events;
  },

  async 'the reaping of nested containers'(connector) {
    const session = await connected(connector);
    for (const path of ['/outer', '/outer/inner', '/outer/inner/leaf']) {
      await session.send(create(path, 'container'));
    }
    await session.send({ op: 'getChildren', path: '/outer/inner', watch: true });
    await session.send({ op: 'getChildren', path: '/outer', watch: true });
    await session.send({ op: 'getData', path: '/outer', watch: true });
    await session.send({ op: 'delete', path: '/outer/inner/leaf', version: 0 });
    await session.until(() => session.events.includes('NodeDeleted /outer'));

    await session.send(create('/outer', 'container'));
    return [session.events, valueOf(await session.send(create('/outer/', 'ephemeralSequential'))).path];
  },

  async 'packets on either side of the size limit'(connector) {
    const session = await connected(connector);
    const outcomes = new Set<string>();
    const write = (bytes: number) => create('/absent/a', 'persistent', Buffer.alloc(bytes));
    for (const [request, overhead] of [
      [write, 56],
      [(bytes: number): Request => ({ op: 'multi', writes: [write(bytes)] }), 74],
    ] as const) {
      for (const size of [0xfffff, 0xfffff + 1]) {
        const reply = await session.send(request(size - overhead));
        outcomes.add(`${size} ${reply.ok || reply.code}`);
        await session.reaches('connected');
      }
    }
    expect([...outcomes]).toEqual(['1048575 NO_NODE', '1048576 CONNECTION_LOSS']);
    return session.states;
  },

  async 'closing just as the link drops'(connector) {
    const [leaver, witness] = [await connected(connector), await connected(connector)];
    await leaver.send(create('/leaver', 'ephemeral'));
    leaver.connection.drop();
    await leaver.connection.close();
    return [leaver.states, await witness.send({ op: 'exists', path: '/leaver', watch: false })];
  },
};

test.each(Object.entries(CASES))('all the servers agree on %s', async (_, observe) => {
  const expected = await observe(connectorTo(real));
  expect(await observe(new MemoryServer().endpoint().connector)).toEqual(expected);
  expect(await observe(simulated(1).endpoint().connector)).toEqual(expected);
});

async function connected(connector: Connector): Promise<RecordedSession> {
  const session = new RecordedSession(connector);
  onTestFinished(() => session.connection.close());
  await session.reaches('connected');
  return session;
}
