/** Digest identities and mutual TLS, on one real server with a plain port and a secure one. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { firstValueFrom } from 'rxjs';
import { afterAll, describe, expect, test } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  connect,
  ConnectionError,
  CountDownLatch,
  CyclicBarrier,
  Group,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  TimeUnit,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { freePort } from '../../src/testing/free-port.js';
import { untilWatching } from '../support/recording.js';
import { untilInLine } from '../support/waiting.js';
import { started } from '../faults/calls.js';
import { useRealWorld } from '../support/world.js';
import { failureOf, printed, recordDiagnostics } from './secrets.js';

const folder = mkdtempSync(join(tmpdir(), 'tls-'));
afterAll(() => rmSync(folder, { recursive: true }));

function selfSigned(name: string) {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=${name}`;
  const args = [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  return { key: readFileSync(join(folder, 'key'), 'utf8'), cert: readFileSync(join(folder, 'cert'), 'utf8') };
}

const keys = {
  server: selfSigned('server'),
  alice: selfSigned('alice'),
  bob: selfSigned('bob'),
  unknown: selfSigned('unknown'),
};
writeFileSync(join(folder, 'own.pem'), keys.server.key + keys.server.cert);
writeFileSync(join(folder, 'trusted.pem'), keys.alice.cert + keys.bob.cert);
const securePort = await freePort();
const world = useRealWorld({
  config: {
    serverCnxnFactory: 'org.apache.zookeeper.server.NettyServerCnxnFactory',
    secureClientPort: securePort,
    secureClientPortAddress: '127.0.0.1',
    'ssl.keyStore.location': join(folder, 'own.pem'),
    'ssl.trustStore.location': join(folder, 'trusted.pem'),
  },
});

const NO_AUTH = { name: 'ZooKeeperError', code: 'NO_AUTH' };

function primitives(zk: Client, root: string) {
  return {
    lock: new ReentrantLock(zk, `${root}/lock`),
    rw: new ReadWriteLock(zk, `${root}/rw`),
    leased: new Semaphore(zk, `${root}/leased`, 2),
    ownerless: new Semaphore(zk, `${root}/ownerless`, 2, { leased: false }),
    latch: new CountDownLatch(zk, `${root}/latch`, 2),
    barrier: new CyclicBarrier(zk, `${root}/barrier`, 1),
    counter: new AtomicLong(zk, `${root}/counter`),
    queue: new BlockingQueue(zk, `${root}/queue`),
    topic: new Topic(zk, `${root}/topic`),
    group: new Group(zk, `${root}/group`),
    election: new LeaderElection(zk, `${root}/election`),
  };
}

/** Runs `fn` while every primitive under `root` exists. */
async function whileInUse(zk: Client, root: string, fn: () => Promise<void>) {
  const ours = primitives(zk, root);
  await using _lock = await ours.lock.lock();
  await using _read = await ours.rw.readLock().lock();
  await using _permit = await ours.leased.acquire();
  await using _member = await ours.group.join('member');
  await Promise.all([ours.ownerless.acquire(), ours.latch.countDown({ id: 'a' }), ours.barrier.await()]);
  await Promise.all([ours.counter.set(1), ours.queue.put('item'), ours.topic.publish('message')]);
  await ours.election.lead(fn);
}

async function nodesBelow(zk: Client, path: string): Promise<string[]> {
  const names = (await zk.getChildren(path)).filter((name) => !name.startsWith('receipt-'));
  const below = await Promise.all(names.map((name) => nodesBelow(zk, `${path}/${name}`)));
  return [...names.map((name) => `${path}/${name}`), ...below.flat()];
}

/** Has `other` try each primitive and each node of `owner`'s, and gives the errors. */
async function expectShutOut(owner: Client, other: Client, root: string): Promise<unknown[]> {
  const theirs = primitives(other, root);
  const calls: Promise<unknown>[] = [
    theirs.lock.tryLock(1, TimeUnit.MINUTES),
    theirs.lock.isLocked(),
    firstValueFrom(theirs.lock.state$),
    theirs.rw.readLock().lock(),
    theirs.leased.acquire(),
    theirs.leased.setPermits(9),
    theirs.ownerless.release(),
    theirs.latch.countDown(),
    theirs.latch.destroy(),
    theirs.barrier.await(),
    theirs.barrier.reset(),
    theirs.counter.get(),
    theirs.queue.take(),
    theirs.topic.publish('forged'),
    firstValueFrom(theirs.topic.messages$),
    theirs.group.join('forged'),
    theirs.group.getMembers(),
    theirs.election.lead(() => 'elected'),
    theirs.election.getLeader(),
  ];
  const errors = await Promise.all(calls.map(failureOf));
  for (const name of Object.keys(theirs)) {
    const nodes = await nodesBelow(owner, `${root}/${name}`);
    expect(nodes).not.toEqual([]);
    for (const node of nodes) {
      const plain = [
        other.getData(node),
        other.setData(node, ''),
        other.create(`${node}/x`),
        other.delete(node),
      ];
      errors.push(...(await Promise.all(plain.map(failureOf))));
    }
  }
  expect(errors).toMatchObject(errors.map(() => NO_AUTH));
  return errors;
}

describe('digest auth', () => {
  const PASSWORD = 'correct-horse';
  const as = (credentials: string) => world.connect({ auth: { scheme: 'digest', credentials } });

  test('another identity, a wrong password and no identity are all shut out, and no secret shows', async () => {
    const diagnostics = recordDiagnostics();
    const [owner, root] = [await as(`alice:${PASSWORD}`), world.path()];
    const others = [await as(`bob:${PASSWORD}`), await as(`alice:${PASSWORD}!`), await world.connect()];
    await whileInUse(owner, root, async () => {
      for (const zk of [owner, ...others]) world.proxyOf(zk).cut();
      for (const other of others) {
        const errors = await expectShutOut(owner, other, root);
        expect(printed(errors, other, primitives(other, root))).not.toContain(PASSWORD);
      }
    });
    expect(diagnostics).not.toEqual([]);
    expect(printed(diagnostics)).not.toContain(PASSWORD);
  });

  test('the identity is back before any request or watch, after each of two cuts', async () => {
    const [holder, waiter, path] = [await as('alice:x'), await as('alice:x'), world.path()];
    const held = await new ReentrantLock(holder, path).lock();
    const lock = new ReentrantLock(waiter, path);
    const next = started(lock.lock());
    await untilWatching(world);
    const secondCut = world.proxyOf(waiter).cutBefore('auth');
    world.proxyOf(waiter).cut();
    expect(await lock.getQueueLength()).toBe(1);
    expect(secondCut.sprung).toBe(true);
    await held.release();
    await (await next.result).release();
  });

  test('a new session has the identity of the one that expired', async () => {
    const zk = await world.connect({
      auth: { scheme: 'digest', credentials: 'alice:x' },
      sessionTimeout: 1500,
    });
    const counter = new AtomicLong(zk, world.path());
    await counter.set(1);
    await world.expire(zk);
    expect(await counter.get()).toBe(1n);
  });

  test('credentials that the server refuses fail connect(), and do not show', async () => {
    const diagnostics = recordDiagnostics();
    const auth = { scheme: 'no-such-scheme', credentials: PASSWORD };
    const error = await failureOf(connect(world.server.connectString, { auth }));
    expect(error).toMatchObject({ code: 'AUTH_FAILED', message: expect.stringContaining('credentials') });
    expect(printed(error, diagnostics)).not.toContain(PASSWORD);
  });
});

describe('mutual TLS', () => {
  const SECURE = `127.0.0.1:${securePort}`;
  const ca = keys.server.cert;
  const as = (name: 'alice' | 'bob') =>
    connect(SECURE, {
      tls: { ...keys[name], ca },
      acl: [{ scheme: 'x509', id: `CN=${name}` }],
      sessionTimeout: 60_000,
      connectTimeout: 40_000,
    });

  test("a hold and a wait outlast a server's restart, and another certificate is shut out", async () => {
    await using owner = await as('alice');
    await using waiter = await as('alice');
    await using other = await as('bob');
    const root = world.path();
    let next!: Promise<string>;
    await whileInUse(owner, root, async () => {
      next = started(new ReentrantLock(waiter, `${root}/lock`).withLock(() => 'granted')).result;
      await untilInLine(owner, `${root}/lock`, 2);
      await world.server.restart();
      await expectShutOut(owner, other, root);
    });
    expect(await next).toBe('granted');
  });

  test('an untrusted certificate on either side fails connect() with the reason, and no key shows', async () => {
    const diagnostics = recordDiagnostics();
    const attempt = (tls: object) => failureOf(connect(SECURE, { tls, connectTimeout: 3000 }));
    const errors = await Promise.all([
      attempt(keys.alice),
      attempt({ ...keys.unknown, ca }),
      attempt({ ca }),
    ]);
    expect(errors).toEqual(errors.map(() => expect.any(ConnectionError)));
    expect(errors.map(String)).toEqual([
      expect.stringMatching(/self.signed certificate/),
      expect.stringMatching(/certificate/),
      expect.stringMatching(/certificate/),
    ]);
    expect(printed(errors, diagnostics)).not.toContain('PRIVATE KEY');
  });
});
