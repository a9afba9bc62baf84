import { Socket } from 'node:net';
import { inspect } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import type { Reply } from '../../src/core/connection.js';
import { MAX_DATA_BYTES } from '../../src/core/znode.js';
import { createDialer } from '../../src/wire/dialer.js';
import { Link } from '../../src/wire/link.js';
import { WireSession } from '../../src/wire/session.js';
import { nodeCount, watchCount } from '../support/four-letter.js';
import { startServer, wipe, type LocalServer } from '../support/server.js';
import {
  connected,
  CONNECTION_LOSS,
  create,
  exists,
  getChildren,
  getData,
  NOT_SENT,
  Peer,
  proxyTo,
  remove,
  setData,
} from './peer.js';

const auth = { scheme: 'digest', credentials: 'ann:open-sesame' };
const creatorOnly = [{ scheme: 'auth', id: '' }];

let server: LocalServer;
let direct: string;

beforeAll(async () => {
  server = await startServer({ config: { enforceQuota: true } });
  direct = server.connectString;
});
afterAll(() => server.stop());
afterEach(() => void vi.restoreAllMocks());

describe('requests', () => {
  test('a node can be created, read, listed, changed and deleted', async () => {
    const peer = await connected(direct);
    const parent = await peer.ok(create('/crud', 'persistent', Buffer.from('é')));
    const child = await peer.ok(create('/crud/ü-', 'ephemeralSequential'));

    expect(child.path).toBe('/crud/ü-0000000000');
    expect(child.stat).toMatchObject({
      czxid: parent.stat.czxid + 1n,
      ephemeralOwner: peer.handshakes[0]!.sessionId,
    });
    expect(Math.abs(child.stat.ctime - Date.now())).toBeLessThan(60_000);
    expect(await peer.ok(getData('/crud'))).toEqual({
      data: Buffer.from('é'),
      stat: { ...parent.stat, dataLength: 2, cversion: 1, numChildren: 1, pzxid: child.stat.czxid },
    });
    expect((await peer.ok(getChildren('/crud'))).children).toEqual(['ü-0000000000']);
    expect(await peer.ok(setData('/crud', 'new', 0))).toMatchObject({ version: 1, dataLength: 3 });
    expect(await peer.connection.send(remove('/crud'))).toEqual({ ok: false, code: 'NOT_EMPTY' });
    await peer.ok(remove(child.path));
    await peer.ok({ op: 'sync', path: '/' });
    expect(await peer.connection.send(exists(child.path))).toEqual({ ok: false, code: 'NO_NODE' });
  });

  test('version 0 in a multi means version 0, and the failing step is named', async () => {
    const peer = await connected(direct);
    await peer.ok(create('/cas'));
    const check = { op: 'check', path: '/cas', version: 0 } as const;
    expect(
      await peer.ok({
        op: 'multi',
        writes: [check, create('/cas/a'), setData('/cas', 'x', 0), remove('/cas/a')],
      }),
    ).toEqual([{}, { path: '/cas/a' }, { stat: expect.objectContaining({ version: 1 }) }, {}]);

    for (const stale of [check, setData('/cas', 'y', 0), remove('/cas', 0)]) {
      const writes = [create('/cas-before'), stale, create('/cas-after')];
      expect(await peer.connection.send({ op: 'multi', writes })).toEqual({
        ok: false,
        code: 'BAD_VERSION',
        step: 1,
      });
    }
    expect(await peer.ok({ op: 'multi', writes: [] })).toEqual([]);
  });

  test('a container goes after its last child, whether made alone or in a multi', async () => {
    const peer = await connected(direct);
    const before = await nodeCount(direct);
    await peer.ok(create('/box', 'container'));
    const writes = [create('/crate', 'container'), create('/crate/a'), create('/box/a')];
    expect(await peer.ok({ op: 'multi', writes })).toEqual(writes.map(({ path }) => ({ path })));
    await peer.ok({ op: 'multi', writes: [remove('/crate/a'), remove('/box/a')] });
    await expect.poll(() => nodeCount(direct)).toBe(before);
  });

  test('an ACL allows only the permissions it lists', async () => {
    const peer = await connected(direct);
    const acl = [{ scheme: 'world', id: 'anyone', permissions: ['read', 'create'] }] as const;
    await peer.ok({ ...create('/acl'), acl });
    await peer.ok(getData('/acl'));
    await peer.ok(create('/acl/a'));
    expect(await peer.connection.send(setData('/acl', 'x'))).toEqual({ ok: false, code: 'NO_AUTH' });
    expect(await peer.connection.send(remove('/acl/a'))).toEqual({ ok: false, code: 'NO_AUTH' });
  });

  test('the largest value, and bytes that are not a Buffer, arrive whole', async () => {
    const peer = await connected(direct);
    const largest = Buffer.alloc(MAX_DATA_BYTES, 'abc');
    await peer.ok(create('/large', 'ephemeral', largest));
    expect((await peer.ok(getData('/large'))).data.equals(largest)).toBe(true);
    await peer.ok(create('/bytes', 'ephemeral', Uint8Array.of(1, 2) as Buffer));
    expect((await peer.ok(getData('/bytes'))).data).toEqual(Buffer.of(1, 2));
  });

  test('a list of children may exceed 1 MiB', async () => {
    const peer = await connected(direct);
    await peer.ok(create('/wide'));
    const names = Array.from({ length: 300 }, (_, index) => `${index}`.padEnd(5000, 'x'));
    await Promise.all(names.map((name) => peer.ok(create(`/wide/${name}`))));
    expect((await peer.ok(getChildren('/wide'))).children.sort()).toEqual(names.sort());
  });

  test('a request that cannot be encoded fails alone', async () => {
    const peer = await connected(direct);
    expect(await peer.connection.send(remove('/any', 2 ** 31))).toEqual({ ok: false, code: 'BAD_ARGUMENTS' });
    await peer.ok(exists('/'));
    expect(peer.news).toEqual(['connected']);
  });

  test('an exceeded quota is a failure like any other', async () => {
    const peer = await connected(direct);
    await peer.ok(create('/quota'));
    await peer.ok(create('/zookeeper/quota/quota'));
    const limits = Buffer.from('count=-1,bytes=-1=;countHardLimit=1');
    await peer.ok(create('/zookeeper/quota/quota/zookeeper_limits', 'persistent', limits));
    await peer.ok(
      create('/zookeeper/quota/quota/zookeeper_stats', 'persistent', Buffer.from('count=0,bytes=0')),
    );
    expect(await peer.connection.send(create('/quota/a'))).toEqual({ ok: false, code: 'QUOTA_EXCEEDED' });
  });

  test('the request id wraps to 1', async () => {
    const link = new Link({ notified: () => undefined, lost: () => undefined });
    const session = new WireSession({ timeoutMs: 5000, auth: undefined });
    await session.attach(link, createDialer([], undefined), { host: '127.0.0.1', port: server.port });
    link.xid = 2 ** 31 - 2;
    await Promise.all([link.require(exists('/')), link.require(exists('/'))]);
    expect(link.xid).toBe(1);
    await link.closeSession();
    link.destroy(new Error('done'));
  });

  test('the requests of one tick leave in one write, and settle in order', async () => {
    const peer = await connected(direct);
    const gathered = vi.spyOn(Socket.prototype as Required<Socket>, '_writev');
    const order: number[] = [];
    const indexes = Array.from({ length: 50 }, (_, index) => index);
    await Promise.all(indexes.map((index) => peer.ok(exists('/')).then(() => order.push(index))));
    expect(gathered.mock.calls.map(([chunks]) => chunks.length)).toEqual([50]);
    expect(order).toEqual(indexes);
  });
});

describe('reconnecting', () => {
  test('identity and watches are acknowledged before any request may go', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString, { auth });
    await peer.ok({ ...create('/private'), acl: creatorOnly });
    await peer.ok(getData('/private', true));
    const restoring = proxy.holdReply('setWatches');
    proxy.clearLog();
    proxy.cut();

    await restoring.reached;
    expect(await peer.connection.send(getData('/private'))).toEqual(NOT_SENT);
    restoring.release();
    await peer.until('connected', 2);
    await peer.ok(getData('/private'));
    expect(proxy.requests.map(({ op }) => op)).toEqual(['connect', 'auth', 'setWatches', 'getData']);
    expect(peer.handshakes[1]!.sessionId).toBe(peer.handshakes[0]!.sessionId);
  });

  test('each kind of watch reports a change made during a cut, once', async () => {
    const proxy = await proxyTo(direct);
    const [peer, other] = await Promise.all([connected(proxy.connectString), connected(direct)]);
    for (const path of ['/changed', '/deleted', '/parent']) await peer.ok(create(path));
    await peer.ok(getData('/changed', true));
    await peer.ok(exists('/deleted', true));
    await peer.ok(getChildren('/parent', true));
    await peer.connection.send(exists('/born', true));
    await peer.connection.send(getData('/unwatched', true));

    proxy.refuse();
    proxy.cut();
    const writes = [setData('/changed', 'x'), remove('/deleted'), create('/parent/a'), create('/born')];
    await other.ok({ op: 'multi', writes: [...writes, create('/unwatched')] });
    proxy.accept();
    await peer.until('connected', 2);
    proxy.clearLog();
    proxy.cut();
    await peer.until('connected', 3);

    expect(peer.news.filter((news) => news.startsWith('Node')).sort()).toEqual([
      'NodeChildrenChanged /parent',
      'NodeCreated /born',
      'NodeDataChanged /changed',
      'NodeDeleted /deleted',
    ]);
    expect(proxy.requests.map(({ op }) => op)).toEqual(['connect']);
  });

  test('5,500 long watches are restored in batches, and a second cut among them loses none', async () => {
    const proxy = await proxyTo(direct);
    const [peer, other] = await Promise.all([connected(proxy.connectString), connected(direct)]);
    const paths = Array.from({ length: 5500 }, (_, index) => `/absent-${index}-`.padEnd(200, 'x'));
    await Promise.all(paths.map((path) => peer.connection.send(exists(path, true))));
    await peer.ok(create('/last-batch'));
    await peer.ok(getData('/last-batch', true));

    proxy.refuse();
    proxy.cut();
    await other.ok(setData('/last-batch', 'changed'));
    const secondCut = proxy.cutBefore('setWatches', 2);
    proxy.accept();
    await secondCut.reached;
    await peer.until('connected', 2);

    expect(peer.news).toContain('NodeDataChanged /last-batch');
    const sizes = proxy.requests.filter(({ op }) => op === 'setWatches').map(({ bytes }) => bytes);
    expect(Math.max(...sizes)).toBeLessThan(129 * 1024);
    await expect.poll(() => watchCount(direct)).toBe(5500);
  });

  test('a removed watch is gone, whether the link was up, down or being restored', async () => {
    await expect.poll(() => watchCount(direct)).toBe(0);
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString);
    const unwatch = (path: string, kind: 'data' | 'children' = 'data') =>
      peer.connection.send({ op: 'removeWatches', path, kind });
    for (const path of ['/down', '/restoring', '/kept']) await peer.connection.send(exists(path, true));
    await Promise.all([peer.ok(getChildren('/', true)), unwatch('/', 'children')]);
    expect(await watchCount(direct)).toBe(3);
    expect(await unwatch('/never')).toEqual({ ok: false, code: 'NO_WATCHER' });

    const restoring = proxy.holdReply('setWatches');
    peer.connection.drop();
    expect(await unwatch('/down')).toEqual(NOT_SENT);
    await restoring.reached;
    expect(await unwatch('/restoring')).toEqual(NOT_SENT);
    restoring.release();
    await peer.until('connected', 2);
    await peer.ok(exists('/'));
    await expect.poll(() => watchCount(direct)).toBe(1);
  });

  test('drop() leaves a silent link: the listener hears first, then requests fail in order', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString);
    const note = (reply: Reply<unknown>) => peer.news.push(reply.ok ? 'ok' : reply.code);
    proxy.silence();
    const inFlight = peer.connection.send(exists('/')).then(note);
    peer.connection.drop();
    expect(peer.news).toEqual(['connected']);
    await Promise.all([inFlight, peer.connection.send(exists('/')).then(note)]);
    expect(peer.news).toEqual(['connected', 'disconnected', 'CONNECTION_LOSS', 'NOT_SENT']);
    proxy.resume();
    await peer.until('connected', 2);
  });

  test('a create whose reply is lost is never sent again', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString);
    await peer.ok(create('/once'));
    proxy.dropReply('create');
    expect(await peer.connection.send(create('/once/n-', 'ephemeralSequential'))).toEqual(CONNECTION_LOSS);
    await peer.until('connected', 2);
    expect((await peer.ok(getChildren('/once'))).children).toHaveLength(1);
  });

  test('retrying the moment a request fails does not freeze the event loop', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString);
    proxy.cutBefore('exists');
    const codes = new Set<string>();
    for (;;) {
      const reply = await peer.connection.send(exists('/'));
      if (reply.ok) break;
      codes.add(reply.code);
    }
    expect([...codes]).toEqual(['CONNECTION_LOSS', 'NOT_SENT']);
  });

  test('a listener that throws stops neither reconnection nor later events', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockReturnValue();
    const onNews = (): never => {
      throw new Error('careless');
    };
    const peer = await connected(direct, { onNews });
    for (const path of ['/first', '/second']) await peer.connection.send(exists(path, true));
    peer.connection.drop();
    await peer.until('connected', 2);
    await peer.ok({ op: 'multi', writes: [create('/first'), create('/second')] });
    expect(peer.news.slice(3)).toEqual(['NodeCreated /first', 'NodeCreated /second']);
    expect(warn).toHaveBeenCalledTimes(5);
  });

  test('a server that never answers the handshake is left for the next', async () => {
    const proxies = await Promise.all([proxyTo(direct), proxyTo(direct)]);
    const traps = proxies.map((proxy) => proxy.holdRequest('connect'));
    const peer = new Peer(proxies.map((proxy) => proxy.connectString).join(), { timeoutMs: 2000 });
    await Promise.race(traps.map((trap) => trap.reached));
    traps.find((trap) => !trap.sprung)!.release();
    await peer.until('connected');
    expect(peer.failures[0]).toEqual({
      server: proxies[traps.findIndex((trap) => trap.sprung)]!.connectString,
      cause: new Error('No answer within 1000 ms'),
    });
  });

  test('the same deadline covers restoring the watches', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString, { timeoutMs: 1000 });
    await peer.ok(exists('/', true));
    proxy.holdReply('setWatches');
    proxy.cut();
    await expect.poll(() => peer.failures[0]?.cause.message).toBe('No answer within 1000 ms');
  });
});

describe('ending', () => {
  test('expiry is final, and every later request is answered', async () => {
    const other = await connected(direct);
    const peer = await connected(direct, { timeoutMs: 600 });
    await peer.ok(create('/mortal', 'ephemeral'));
    await peer.until('expired');
    expect(await peer.connection.send(exists('/'))).toEqual(NOT_SENT);
    await peer.connection.close();
    expect(peer.news).toEqual(['connected', 'disconnected', 'expired']);
    await expect.poll(() => other.connection.send(exists('/mortal'))).toMatchObject({ code: 'NO_NODE' });
  });

  test('close() answers what is in flight, and ends the session at once', async () => {
    const [peer, other] = await Promise.all([connected(direct), connected(direct)]);
    const inFlight = peer.connection.send(create('/closing', 'ephemeral'));
    await Promise.all([peer.connection.close(), peer.connection.close()]);
    expect(await inFlight).toMatchObject({ ok: true });
    expect(await peer.connection.send(exists('/'))).toEqual(NOT_SENT);
    expect(await other.connection.send(exists('/closing'))).toMatchObject({ code: 'NO_NODE' });
    expect(peer.news).toEqual(['connected']);
  });

  test('close() while connecting says nothing, and leaves no link', async () => {
    const proxy = await proxyTo(direct);
    const atOnce = new Peer(proxy.connectString);
    await atOnce.connection.close();
    const greeting = proxy.holdReply('connect');
    const midway = new Peer(proxy.connectString);
    await greeting.reached;
    await midway.connection.close();
    greeting.release();
    await expect.poll(() => proxy.links).toBe(0);
    expect([atOnce, midway].flatMap(({ news, failures }) => [...news, ...failures])).toEqual([]);
  });

  test('close() from the disconnected handler gives up the session and its nodes', async () => {
    const proxy = await proxyTo(direct);
    let closed: Promise<void> | undefined;
    const peer = await connected(proxy.connectString, {
      onNews: (news, connection) => void (news === 'disconnected' && (closed = connection.close())),
    });
    const other = await connected(direct);
    await peer.ok(create('/held', 'ephemeral'));
    proxy.cut();
    await peer.until('disconnected');
    await closed;
    expect(await other.connection.send(exists('/held'))).toMatchObject({ code: 'NO_NODE' });
    expect(peer.news).toEqual(['connected', 'disconnected']);
  });

  test('close() on a silent link settles, and fails what is in flight', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString);
    proxy.silence();
    const inFlight = peer.connection.send(exists('/'));
    await peer.connection.close();
    expect(await inFlight).toEqual(CONNECTION_LOSS);
  });

  test('refused credentials end the connection, and show nowhere', async () => {
    const peer = new Peer(direct, { auth: { ...auth, scheme: 'no-such-scheme' } });
    await peer.until('authFailed');
    expect(peer.news).toEqual(['authFailed']);

    const proxy = await proxyTo(direct);
    proxy.cutBefore('auth');
    const retried = await connected(proxy.connectString, { auth });
    expect(retried.failures).toHaveLength(1);
    expect(inspect([peer, retried], { depth: null, showHidden: true })).not.toContain('open-sesame');
  });
});

describe('a server that comes back', () => {
  test('with its data, long after the session timeout, is synced with and then restores the watches', async () => {
    const proxy = await proxyTo(direct);
    const peer = await connected(proxy.connectString, { timeoutMs: 1500 });
    await peer.ok(create('/survivor', 'ephemeral'));
    await peer.ok(getData('/survivor', true));
    await server.kill();
    await peer.until('disconnected');
    const downAtMs = performance.now();
    await expect.poll(() => performance.now() - downAtMs).toBeGreaterThan(1500);
    await server.restart();

    await peer.until('connected', 2);
    expect(proxy.requests.slice(-3).map(({ op }) => op)).toEqual(['connect', 'sync', 'setWatches']);
    await peer.ok(setData('/survivor', 'x'));
    expect(peer.news).toEqual(['connected', 'disconnected', 'connected', 'NodeDataChanged /survivor']);
  });

  test('with its data wiped ends the session, instead of refusing it for ever', async () => {
    const peer = await connected(direct, { timeoutMs: 1500 });
    await peer.ok(create('/forgotten'));
    await wipe(server);
    await peer.until('expired');
    expect(peer.news).toEqual(['connected', 'disconnected', 'expired']);
  });
});
