/** SASL DIGEST-MD5: on a real server that enforces it, on ones set up otherwise, and in memory. */
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { firstValueFrom } from 'rxjs';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { AtomicLong, connect, ReentrantLock, watchData, watchTree, type Client } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { answer } from '../../src/wire/digest-md5.js';
import { stopClock } from '../support/clock.js';
import { duringCut, duringExpiry, record } from '../support/recording.js';
import { startServer } from '../support/server.js';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { greeting, int, reply, startMockServer, text } from '../wire/mock-server.js';
import { proxyTo } from '../wire/peer.js';
import { failureOf, printed, recordDiagnostics } from './secrets.js';

const ALICE = { username: 'alice', password: 'alice-s3cret' };
const BOB = { username: 'bob', password: 'bob-s3cret' };
const WRONG = { ...ALICE, password: 'wrong-s3cret' };
const UNUSUAL = [
  { username: 'åse', password: 'blåbær' },
  { username: '用户', password: 'пароль 😀' },
  { username: 'åsa', password: '密码' },
  { username: 'юля', password: 'crème' },
  { username: 'quoter', password: 'a"b\\c, d=e:f' },
  { username: 'nobody', password: '' },
];

const folder = mkdtempSync(join(tmpdir(), 'jaas-'));
afterAll(() => rmSync(folder, { recursive: true }));
const users = [ALICE, BOB, ...UNUSUAL].map(
  ({ username, password }) => `user_${username}=${JSON.stringify(password)}`,
);
writeFileSync(
  join(folder, 'jaas.conf'),
  `Server { org.apache.zookeeper.server.auth.DigestLoginModule required ${users.join(' ')}; };`,
);
const JAAS = { 'java.security.auth.login.config': join(folder, 'jaas.conf'), 'zookeeper.fips-mode': false };
const ENFORCING = {
  properties: { ...JAAS, 'zookeeper.sessionRequireClientSASLAuth': true },
  config: { 'authProvider.1': 'org.apache.zookeeper.server.auth.SASLAuthenticationProvider' },
};

const authFailed = (why: string) => ({
  name: 'ZooKeeperError',
  code: 'AUTH_FAILED',
  message: expect.stringContaining(why),
});
const REFUSED = authFailed('SASL username or password');
const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  );

function contract(world: World) {
  test("by default what a user makes is that user's alone, under ancestors that others may share", async () => {
    const [alice, twin, bob] = await Promise.all([ALICE, ALICE, BOB].map((sasl) => world.connect({ sasl })));
    const path = world.path();
    await new AtomicLong(alice!, `${path}/alice`).set(5);
    expect(await new AtomicLong(twin!, `${path}/alice`).incrementAndGet()).toBe(6n);
    expect(await codeOf(new AtomicLong(bob!, `${path}/alice`).get())).toBe('NO_AUTH');
    expect(await new ReentrantLock(bob!, `${path}/bob`).withLock(() => 'held')).toBe('held');
  });

  test('an ACL names users by the scheme sasl', async () => {
    const acl = [
      { scheme: 'auth', id: '' },
      { scheme: 'sasl', id: 'bob', permissions: ['read'] as const },
    ];
    const [alice, bob] = await Promise.all([
      world.connect({ sasl: ALICE, acl }),
      world.connect({ sasl: BOB }),
    ]);
    const path = await alice.create(world.path(), '', { parents: true });
    const calls = [alice.setData(path, 'x'), bob.getData(path), bob.setData(path, 'x')];
    expect(await Promise.all(calls.map(codeOf))).toEqual(['ok', 'ok', 'NO_AUTH']);
  });

  test.each([
    ['bob/host@REALM', 'ok'],
    ['a/b/c', 'ok'],
    ['a@b@c', 'INVALID_ACL'],
    ['a/b/c@d', 'INVALID_ACL'],
  ])('an ACL for the user %s is %s', async (id, outcome) => {
    const zk = await world.connect({ sasl: ALICE, acl: [{ scheme: 'sasl', id }] });
    expect(await codeOf(zk.create(`/acl-${id.replaceAll('/', '-')}`))).toBe(outcome);
  });

  test('with auth too, the creator is both identities', async () => {
    const auth = { scheme: 'digest', credentials: 'carol:secret' };
    const both = await world.connect({ sasl: ALICE, auth });
    const path = await both.create(world.path(), '', { parents: true });
    const others = await Promise.all(
      [{ sasl: ALICE }, { sasl: BOB, auth }, { sasl: BOB }].map((who) => world.connect(who)),
    );
    expect(await Promise.all(others.map((zk) => codeOf(zk.getData(path))))).toEqual(['ok', 'ok', 'NO_AUTH']);
  });

  test.each([
    ['a cut', duringCut],
    ['an expiry', duringExpiry],
  ])('after %s the client is the same user, and its watches catch up', async (_, during) => {
    const zk = await world.connect({ sasl: ALICE, ...(during === duringExpiry && SHORT_SESSION) });
    const writer = await world.connect({ sasl: ALICE });
    const path = await writer.create(world.path(), '0', { parents: true });
    using data = record(watchData(zk, path));
    using tree = record(watchTree(zk, path));
    const untilSeen = (value: string) =>
      expect
        .poll(() => [data.latest(), tree.latest()?.get(path)].map((node) => String(node?.data)))
        .toEqual([value, value]);
    await untilSeen('0');
    await during(world, zk, () => writer.setData(path, '1'));
    await untilSeen('1');
    await zk.setData(path, '2');
    await untilSeen('2');
  });

  test.each(UNUSUAL)(
    '$username logs in with the password "$password", and is known by that name',
    async (sasl) => {
      const alice = await world.connect({ sasl: ALICE, acl: [{ scheme: 'sasl', id: sasl.username }] });
      const path = await alice.create(`/for-${sasl.username}`);
      expect(await codeOf((await world.connect({ sasl })).getData(path))).toBe('ok');
    },
  );

  test('no password is printed with a client, a primitive, a hold, an error or a diagnostic', async () => {
    const diagnostics = recordDiagnostics();
    const [alice, bob] = await Promise.all([world.connect({ sasl: ALICE }), world.connect({ sasl: BOB })]);
    const path = world.path();
    const lock = new ReentrantLock(alice, path);
    await using hold = await lock.lock();
    const error = await failureOf(new ReentrantLock(bob, path).lock());
    await duringCut(world, alice);
    expect(diagnostics).not.toEqual([]);
    expect(printed(alice, lock, hold, watchTree(alice, path), error, diagnostics)).not.toContain('s3cret');
  });

  test.each([
    ['alice:s3cret', TypeError, 'sasl must be { username, password }'],
    [{ username: 'alice' }, TypeError, 'sasl.password must be a string'],
    [{ username: 'alice', password: 53_357 }, TypeError, 'sasl.password must be a string'],
    [{ password: 's3cret' }, TypeError, 'sasl.username must be a string'],
    [{ username: '', password: 's3cret' }, RangeError, 'sasl.username must be'],
    [{ user: 'alice', password: 's3cret' }, TypeError, "no option 'user' in sasl"],
    [null, TypeError, 'sasl must be given a value'],
  ])('the option %j is refused, and not repeated', async (sasl: any, kind, message) => {
    const error = await failureOf(world.connect({ sasl }));
    expect(error).toBeInstanceOf(kind);
    expect(error.message).toContain(message);
    expect(printed(error)).not.toMatch(/s3cret|53357/);
  });
}

describe('in memory', () => contract(useMemoryWorld()));

describe('on a ZooKeeper that enforces it', () => {
  const world = useRealWorld(ENFORCING);
  contract(world);

  test.each([WRONG, { username: 'mallory', password: 's3cret' }])(
    '$username with "$password" is refused once',
    async (sasl) => {
      const diagnostics = recordDiagnostics();
      const proxy = await proxyTo(world.server.connectString);
      const error = await failureOf(connect(proxy.connectString, { sasl }));
      expect(error).toMatchObject(REFUSED);
      expect(printed(error, diagnostics)).not.toContain('s3cret');
      expect(proxy.requests.map(({ op }) => op)).toEqual(['connect', 'sasl', 'sasl']);
    },
  );

  test.each<[string, (zk: Client) => Promise<unknown>]>([
    ['a read', (zk) => zk.exists('/')],
    ['a write', (zk) => zk.create('/unwritten')],
    [
      'the second of two writes',
      (zk) =>
        Promise.allSettled([zk.create('/a'), zk.create('/b')]).then(([, b]) =>
          Promise.reject((b as PromiseRejectedResult).reason),
        ),
    ],
    ['a lock', (zk) => new ReentrantLock(zk, '/unheld').lock()],
    ['an update', (zk) => new AtomicLong(zk, '/uncounted').incrementAndGet()],
    ['a stream', (zk) => firstValueFrom(watchTree(zk, '/'))],
  ])('a client with no login is told what to pass, by %s', async (_, call) => {
    const zk = await world.connect();
    await expect(call(zk)).rejects.toMatchObject(authFailed('sasl: { username, password }'));
    expect(zk.state).toBe('authFailed');
  });

  test('with a chroot, connect itself tells it', async () => {
    await expect(connect(`${world.server.connectString}/app`)).rejects.toMatchObject(authFailed('pass sasl'));
  });

  describe.each([
    ['cutBefore', 'connect', 1],
    ['dropReply', 'connect', 1],
    ['cutBefore', 'sasl', 1],
    ['dropReply', 'sasl', 1],
    ['cutBefore', 'sasl', 2],
    ['dropReply', 'sasl', 2],
  ] as const)('with %s at %s request %i', (fault, op, nth) => {
    test('the first login starts again', async () => {
      const proxy = await proxyTo(world.server.connectString);
      const trap = proxy[fault](op, nth);
      await using zk = await connect(proxy.connectString, { sasl: ALICE });
      expect([trap.sprung, await codeOf(zk.getData('/'))]).toEqual([true, 'ok']);
    });

    test('a later one starts again, ahead of the watches, and the hold lasts', async () => {
      const zk = await world.connect({ sasl: ALICE });
      const proxy = world.proxyOf(zk);
      const path = await zk.create(world.path(), '', { parents: true });
      await using hold = await new ReentrantLock(zk, `${path}/lock`).lock();
      using data = record(watchData(zk, path));
      await data.started();
      const trap = proxy[fault](op, nth);
      await duringCut(world, zk);
      const ops = proxy.requests.map((request) => request.op);
      expect(ops.slice(ops.lastIndexOf('connect')).slice(0, 4)).toEqual([
        'connect',
        'sasl',
        'sasl',
        'setWatches',
      ]);
      await zk.setData(path, 'new');
      await expect.poll(() => String(data.latest()!.data)).toBe('new');
      expect([trap.sprung, hold.signal.aborted]).toEqual([true, false]);
    });
  });

  test('closing in the middle of a login finishes it, to end the session at once', async () => {
    const zk = await world.connect({ sasl: ALICE });
    await zk.create(world.path(), '', { mode: 'ephemeral', parents: true });
    const held = world.proxyOf(zk).holdReply('sasl');
    world.proxyOf(zk).cut();
    await held.reached;
    const closed = zk.close();
    held.release();
    await closed;
    expect(await world.leftovers()).toMatchObject({ ephemerals: 0 });
  });

  test('a password that has been changed ends the client, and its holds, at the next reconnect', async () => {
    const zk = await world.connect({ sasl: ALICE, ...SHORT_SESSION });
    const hold = await new ReentrantLock(zk, world.path()).lock();
    // The client's password changes in place of the server's, which would take a restart.
    Object.assign(runtimeOf(zk).settings.sasl!, WRONG);
    world.proxyOf(zk).cut();
    await until(() => zk.state === 'authFailed');
    expect(hold.signal.aborted).toBe(true);
    await expect(zk.exists('/')).rejects.toMatchObject(REFUSED);
  });
});

describe('on a ZooKeeper set up otherwise', () => {
  test('one with no JAAS file is said to need one', async () => {
    await using server = await startServer();
    await expect(connect(server.connectString, { sasl: ALICE })).rejects.toMatchObject(
      authFailed('JAAS file'),
    );
  });

  test('one that does not enforce it refuses a wrong password too, and is said to lack the provider', async () => {
    await using server = await startServer({ properties: JAAS });
    await expect(connect(server.connectString, { sasl: WRONG })).rejects.toMatchObject(REFUSED);
    await using zk = await connect(server.connectString, { sasl: ALICE });
    await expect(zk.create('/a')).rejects.toThrow(/SASLAuthenticationProvider.*INVALID_ACL/);
  });

  test('one that lets failed logins stay is not taken to have accepted one', async () => {
    await using server = await startServer({
      properties: { ...JAAS, 'zookeeper.allowSaslFailedClients': true },
    });
    await expect(connect(server.connectString, { sasl: WRONG })).rejects.toMatchObject(REFUSED);
  });
});

describe('against a mock', () => {
  const CHALLENGE = text('realm="zk-sasl-md5",nonce="abc",charset=utf-8,algorithm=md5-sess');

  async function failureWith(...tokens: Buffer[]) {
    const mock = await startMockServer();
    const seen: string[] = [];
    mock.onRequest = (socket, { op, xid }) =>
      socket.write(reply(xid, 0, tokens[(seen.push(op) - 1) % tokens.length]!));
    const auth = { scheme: 'digest', credentials: 'in:clear' };
    // The time is up only once an attempt has failed and another has begun.
    using clock = stopClock();
    mock.onConnect = (socket) => (seen.length > 0 ? clock.resume() : socket.write(greeting()));
    return {
      error: await failureOf(connect(mock.connectString, { sasl: ALICE, auth, connectTimeout: 5 })),
      seen,
    };
  }

  test('a server that does not know the password is sent nothing more', async () => {
    expect(await failureWith(CHALLENGE, text(`rspauth=${'0'.repeat(32)}`))).toMatchObject({
      error: authFailed('did not prove'),
      seen: ['sasl', 'sasl'],
    });
  });

  test('a huge token that is no challenge is not answered', async () => {
    expect(await failureWith(text('a'.repeat(1_000_000)))).toMatchObject({
      error: authFailed('offers no'),
      seen: ['sasl'],
    });
  });

  test('a token that is cut short fails that attempt', async () => {
    const { error } = await failureWith(int(100));
    expect(error).toMatchObject({ code: 'CONNECTION', message: expect.stringContaining('Malformed') });
  });
});

test("the JDK's server takes names with quotes, backslashes and commas", async () => {
  const source = fileURLToPath(new URL('DigestServer.java', import.meta.url));
  const java = spawn(findLocalInstall()!.java, [source], { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void java.kill());
  const lines = createInterface(java.stdout)[Symbol.asyncIterator]();
  const read = async () => Buffer.from((await lines.next()).value, 'base64').toString();
  const write = (line: string) => java.stdin.write(`${Buffer.from(line).toString('base64')}\n`);

  for (const username of ['a"b', 'DOMAIN\\ann', 'a\\', 'x",authzid="root', ' a, b=c ', 'é"😀', 'a\nb']) {
    write(username);
    const ours = answer(await read(), { username, password: username }, 'cnonce')!;
    write(ours.token);
    expect([ours.isProvedBy(await read()), await read()]).toEqual([true, username]);
  }
});
