import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Request } from '../../src/core/connection.js';
import { afterContinuations } from '../../src/core/platform.js';
import { NO_DATA, type Auth } from '../../src/core/znode.js';
import { REAP_DELAY_MS } from '../../src/testing/memory/reaper.js';
import { MemoryServer, type Endpoint } from '../../src/testing/memory/server.js';
import { bundled } from '../support/bundled.js';
import { create, RecordedSession, valueOf } from './recorded-session.js';

const SYNC: Request = { op: 'sync', path: '/' };
const LOST = { ok: false, code: 'CONNECTION_LOSS' };
const NOT_SENT = { ok: false, code: 'NOT_SENT' };

function start(endpoint: Endpoint, options?: { timeoutMs?: number; auth?: Auth }): RecordedSession {
  const session = new RecordedSession(endpoint.connector, options);
  onTestFinished(async () => {
    endpoint.partition();
    await session.connection.close();
  });
  return session;
}

async function join(server: MemoryServer, timeoutMs?: number): Promise<[RecordedSession, Endpoint]> {
  const endpoint = server.endpoint();
  const session = start(endpoint, { timeoutMs });
  await session.reaches('connected');
  return [session, endpoint];
}

function useVirtualTime(): void {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
}

afterEach(() => void vi.useRealTimers());

describe('sessions', () => {
  test('expire exactly one timeout after their last request, and take their ephemerals along', async () => {
    useVirtualTime();
    const server = new MemoryServer();
    const [idle] = await join(server, 1000);
    const [watcher] = await join(server);
    await idle.send(create('/e', 'ephemeral'));
    await watcher.send({ op: 'exists', path: '/e', watch: true });
    vi.advanceTimersByTime(700);
    await idle.send(SYNC);

    vi.advanceTimersByTime(999);
    expect(server.paths()).toEqual(['/e']);
    vi.advanceTimersByTime(1);
    expect(server.paths()).toEqual([]);

    await idle.reaches('expired');
    expect(idle.states).toEqual(['connected', 'disconnected', 'expired']);
    expect(watcher.events).toEqual(['NodeDeleted /e']);
    vi.useRealTimers();
    expect(await idle.send(SYNC)).toEqual(NOT_SENT);
  });

  test('a partitioned client learns of its expiry only once healed, and may then start afresh', async () => {
    const server = new MemoryServer();
    const [session, endpoint] = await join(server);
    await session.send(create('/e', 'ephemeral'));
    endpoint.partition();
    endpoint.expire();
    expect(server.nodeCount()).toBe(0);
    await session.reaches('attemptFailed');

    endpoint.heal();
    await session.reaches('expired');
    expect(session.states).toEqual(['connected', 'disconnected', 'attemptFailed', 'expired']);
    const next = start(endpoint);
    await next.reaches('connected');
    expect(next.id).not.toBe(session.id);
  });

  test('closing answers what was already sent, and tells the listener nothing more', async () => {
    const server = new MemoryServer();
    const [session] = await join(server);
    void session.send({ op: 'exists', path: '/e', watch: true });
    const created = session.send(create('/e', 'ephemeral'));
    await session.connection.close();

    expect(await created).toMatchObject({ ok: true });
    expect([session.states, session.events]).toEqual([['connected'], []]);
    expect([server.nodeCount(), server.watchCount(), server.sessionCount()]).toEqual([0, 0, 0]);
  });

  test('closing on a silent link gives up, and leaves the session to expire', async () => {
    useVirtualTime();
    const server = new MemoryServer();
    const [session, endpoint] = await join(server, 5000);
    endpoint.silence();
    const closed = session.connection.close();
    vi.advanceTimersByTime(1000);
    await closed;
    expect(server.sessionCount()).toBe(1);
    vi.advanceTimersByTime(4000);
    expect([server.sessionCount(), vi.getTimerCount()]).toEqual([0, 0]);
  });
});

describe('links', () => {
  test('a partition loses what is in flight and the watches, and healing restores the watches', async () => {
    const server = new MemoryServer();
    const [session, endpoint] = await join(server);
    await session.send({ op: 'getChildren', path: '/', watch: true });
    const inFlight = session.send(create('/a'));
    endpoint.partition();

    expect(await inFlight).toEqual(LOST);
    expect(await session.send(SYNC)).toEqual(NOT_SENT);
    expect(server.watchCount()).toBe(0);
    endpoint.heal();
    await session.reaches('connected');
    expect([server.paths(), server.watchCount('children')]).toEqual([[], 1]);
    expect(session.handshakes.map(({ sessionId }) => sessionId)).toEqual([session.id, session.id]);
  });

  test('retrying at once during a partition starves no timer', async () => {
    const [session, endpoint] = await join(new MemoryServer());
    endpoint.partition();
    setTimeout(() => endpoint.heal(), 0);
    let attempts = 0;
    while (attempts < 10_000 && !(await session.send(SYNC)).ok) attempts++;
    expect(attempts).toBeLessThan(10_000);
  });

  test('a write whose reply is lost stands, and a watch whose reply is lost does not', async () => {
    const server = new MemoryServer();
    const [session, endpoint] = await join(server);
    const stop = server.observe((activity) => {
      if (activity.kind === 'served' && activity.request.op === 'exists') endpoint.cut();
    });
    const replies = [session.send(create('/a')), session.send({ op: 'exists', path: '/a', watch: true })];
    expect(await Promise.all(replies)).toEqual([LOST, LOST]);
    stop();

    await session.reaches('connected');
    expect([server.paths(), server.watchCount()]).toEqual([['/a'], 0]);
  });

  test('drop calls the listener later, and outcomes keep the order of the calls', async () => {
    const [session] = await join(new MemoryServer());
    const outcomes: unknown[] = [];
    const send = () => session.send(SYNC).then((reply) => outcomes.push([session.states.at(-1), reply]));
    const before = send();
    session.connection.drop();
    const after = send();
    expect(session.states).toEqual(['connected']);

    await Promise.all([before, after]);
    expect(outcomes).toEqual([
      ['disconnected', LOST],
      ['disconnected', NOT_SENT],
    ]);
    await session.reaches('connected');
  });

  test('silence gives no sign, even of expiry, until it is healed', async () => {
    useVirtualTime();
    const server = new MemoryServer();
    const [session, endpoint] = await join(server, 1000);
    const [bystander] = await join(server);
    endpoint.silence();
    const swallowed = session.send(create('/a'));
    vi.advanceTimersByTime(1000);
    await bystander.send(SYNC);
    expect([server.sessionCount(), server.paths(), session.states]).toEqual([1, [], ['connected']]);

    endpoint.heal();
    expect(await swallowed).toEqual(LOST);
    await session.reaches('expired');
  });

  test('a handshake into silence fails after the session timeout, and is tried again', async () => {
    useVirtualTime();
    const endpoint = new MemoryServer().endpoint();
    endpoint.silence();
    const session = start(endpoint, { timeoutMs: 1000 });
    await vi.advanceTimersByTimeAsync(1000);
    expect(session.states).toEqual(['attemptFailed']);
    endpoint.heal();
    await vi.advanceTimersToNextTimerAsync();
    await session.reaches('connected');
  });

  test('a watch that is removed while the handshake is restoring it does not stay', async () => {
    const server = new MemoryServer();
    const [session, endpoint] = await join(server);
    await session.send({ op: 'getData', path: '/', watch: true });
    endpoint.cut();
    await afterContinuations();
    expect(session.states.at(-1)).toBe('disconnected');

    expect(await session.send({ op: 'removeWatches', path: '/', kind: 'data' })).toEqual(NOT_SENT);
    await session.reaches('connected');
    await session.send(SYNC);
    expect(server.watchCount()).toBe(0);
  });

  test.each([0, 1])('a client comes back from a cut at message %i of its handshake', async (turns) => {
    const endpoint = new MemoryServer().endpoint();
    const session = start(endpoint);
    await afterContinuations();
    if (turns > 0) await new Promise(setImmediate);
    endpoint.cut();
    await session.reaches('connected');
    expect([session.states, (await session.send(SYNC)).ok]).toEqual([['attemptFailed', 'connected'], true]);
  });
});

describe('nodes', () => {
  test('containers go level by level after their last child, but not while unused or refilled', async () => {
    useVirtualTime();
    const server = new MemoryServer();
    const [session] = await join(server);
    for (const path of ['/a', '/a/b', '/refilled', '/unused']) await session.send(create(path, 'container'));
    await session.send({ op: 'exists', path: '/a', watch: true });
    for (const path of ['/a/b/c', '/refilled/c']) {
      await session.send(create(path));
      await session.send({ op: 'delete', path, version: 0 });
    }
    await session.send(create('/refilled/d'));

    vi.advanceTimersByTime(REAP_DELAY_MS);
    expect(server.paths()).toEqual(['/a', '/refilled', '/refilled/d', '/unused']);
    vi.advanceTimersByTime(REAP_DELAY_MS);
    expect(server.paths()).toEqual(['/refilled', '/refilled/d', '/unused']);
    await session.send(SYNC);
    expect(session.events).toEqual(['NodeDeleted /a']);
  });

  test('a sequence number sticks at 2147483647', async () => {
    const server = new MemoryServer();
    const [session] = await join(server);
    await session.send(create('/p'));
    server.setSequence('/p', 2147483646);
    for (const name of 'abc') await session.send(create(`/p/${name}`, 'persistentSequential'));

    expect(server.paths()).toEqual(['/p', '/p/a2147483646', '/p/b2147483647', '/p/c2147483647']);
    expect(await session.send(create('/p/c', 'persistentSequential'))).toEqual({
      ok: false,
      code: 'NODE_EXISTS',
    });
  });

  test('share no buffer with the client', async () => {
    const [session] = await join(new MemoryServer());
    const read = async () => valueOf(await session.send({ op: 'getData', path: '/a', watch: false })).data;
    const data = Buffer.from('kept');
    void session.send(create('/a', 'persistent', data));
    data.fill(0);
    (await read()).fill(0);
    expect(String(await read())).toBe('kept');
  });
});

test('an observer sees events, requests and the ends of sessions in the order they happen', async () => {
  const server = new MemoryServer();
  const [session, endpoint] = await join(server);
  await session.send({ op: 'getData', path: '/', watch: true });
  const seen: unknown[] = [];
  server.observe((activity) => seen.push(activity));
  const request = { op: 'setData', path: '/', data: NO_DATA, version: 0 } as const;
  const reply = await session.send(request);
  endpoint.expire();

  const who = { endpoint: endpoint.id, sessionId: session.id };
  expect(seen).toEqual([
    { ...who, kind: 'notified', type: 'NodeDataChanged', path: '/' },
    { ...who, kind: 'served', request, reply },
    { ...who, kind: 'sessionEnded', reason: 'expired' },
  ]);
});

describe('in a process of its own', () => {
  async function run(program: string, ...args: string[]): Promise<string> {
    const file = bundled(`programs/${program}.ts`, import.meta.url);
    const node = promisify(execFile);
    const options = { timeout: 50_000 };
    return (await node(process.execPath, ['--expose-gc', file, ...args], options)).stdout;
  }

  test('an open client keeps the process alive, and a session that outlives its client does not', async () => {
    expect(await run('idle-client')).toBe('still alive, sessions left: 1\n');
  });

  test('lock cycles on ever-new paths leave the heap flat, and let timers run', async () => {
    const result = JSON.parse(await run('lock-cycles', '30000')) as Record<string, number>;
    expect(result).toMatchObject({ nodes: 0, watches: 0 });
    expect(result.heapGrowthBytes).toBeLessThan(500_000);
  });
});
