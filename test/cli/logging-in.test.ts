/** The flags for SASL and TLS, against one server that has a secure port and takes both kinds of identity. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { AtomicLong, connect, HoldLostError, Mutex } from 'zookeeper-concurrent';
import { freePort } from '../../src/testing/free-port.js';
import { aborted } from '../contract/scoped.js';
import { track, untilInLine } from '../support/waiting.js';
import { useRealWorld } from '../support/world.js';
import { commandLine } from './terminal.js';

const folder = mkdtempSync(join(tmpdir(), 'login-'));
afterAll(() => rmSync(folder, { recursive: true }));
const file = (name: string) => join(folder, name);
const read = (name: string) => readFileSync(file(name), 'utf8');
const openssl = (args: string) => execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe' });

for (const name of ['server', 'ops', 'unknown']) {
  const subject = `-subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
  openssl(
    `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt ${subject}`,
  );
}
openssl('pkey -in ops.key -aes256 -passout pass:phr4se -out locked.key');
writeFileSync(file('server.pem'), read('server.key') + read('server.crt'));
writeFileSync(file('trusted.pem'), read('ops.crt'));
writeFileSync(
  file('jaas.conf'),
  'Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_alice="s3cret" user_bob="b0b"; };',
);

const securePort = await freePort();
const world = useRealWorld({
  properties: { 'java.security.auth.login.config': file('jaas.conf'), 'zookeeper.fips-mode': false },
  config: {
    'authProvider.1': 'org.apache.zookeeper.server.auth.SASLAuthenticationProvider',
    serverCnxnFactory: 'org.apache.zookeeper.server.NettyServerCnxnFactory',
    secureClientPort: securePort,
    secureClientPortAddress: '127.0.0.1',
    'ssl.keyStore.location': file('server.pem'),
    'ssl.trustStore.location': file('trusted.pem'),
  },
});

const ALICE = { username: 'alice', password: 's3cret' };
const SECURE = ['--connect', `127.0.0.1:${securePort}`];
const TRUST = ['--tls-ca', file('server.crt')];
const identity = (cert: string, key: string) => ['--tls-cert', file(cert), '--tls-key', file(key)];
const OPS = identity('ops.crt', 'ops.key');
const cli = commandLine(world);
const withPassword = (ZOOKEEPER_PASSWORD: string) => commandLine(world, { env: { ZOOKEEPER_PASSWORD } });

test.each([
  ['a plain port', []],
  ['TLS', [...SECURE, ...TRUST, ...OPS]],
])('with --sasl on %s, it reads, writes and evicts as that user', async (_name, flags) => {
  const [zk, path] = [await world.connect({ sasl: ALICE, name: 'job' }), world.path()];
  const alice = (...args: string[]) => withPassword('s3cret')(...args, '--sasl', 'alice', ...flags);
  const counter = new AtomicLong(zk, `${path}/counter`);
  await counter.set(1);
  const holder = track(new Mutex(zk, `${path}/lock`).withLock(({ signal }) => aborted(signal)));
  await untilInLine(zk, `${path}/lock`, 1);

  expect((await alice('ls', path, '--json')).json).toMatchObject([{ value: '1' }, { holders: ['job'] }]);
  expect(await alice('set', `${path}/counter`, '2')).toMatchObject({ status: 0, err: '' });
  expect(await alice('evict', `${path}/lock`)).toMatchObject({ status: 0, out: 'job has let go.\n' });
  expect([await counter.get(), await holder.outcome]).toEqual([2n, expect.any(HoldLostError)]);
});

test('a wrong password, another user and no login are each told what to do', async () => {
  const path = world.path();
  await new AtomicLong(await world.connect({ sasl: ALICE }), path).set(1);
  expect([
    await withPassword('hunter2')('get', path, '--sasl', 'alice'),
    await withPassword('b0b')('get', path, '--sasl', 'bob'),
    await cli('get', path),
  ]).toMatchObject([
    { status: 2, err: expect.stringMatching(/^(?!.*hunter2).*AUTH_FAILED.*ZOOKEEPER_PASSWORD/) },
    { status: 2, err: expect.stringMatching(/NO_AUTH.*Check the user/) },
    { status: 2, err: expect.stringMatching(/NO_AUTH.*Log in with/) },
  ]);
});

test('a certificate is an identity, and its key may have a passphrase', async () => {
  const tls = { ca: read('server.crt'), cert: read('ops.crt'), key: read('ops.key') };
  await using zk = await connect(SECURE[1]!, { tls, acl: [{ scheme: 'auth', id: '' }] });
  const path = world.path();
  await new AtomicLong(zk, path).set(7);
  const unlocking = commandLine(world, { env: { ZOOKEEPER_KEY_PASSPHRASE: 'phr4se' } });
  expect([
    await cli('get', path, ...SECURE, ...TRUST, ...OPS),
    await unlocking('get', path, ...SECURE, ...TRUST, ...identity('ops.crt', 'locked.key')),
    await cli('get', path),
  ]).toMatchObject([{ out: '7\n' }, { out: '7\n' }, { status: 2, err: expect.stringContaining('NO_AUTH') }]);
});

test.each([
  ['a server that nothing vouches for', OPS, /--tls-ca its authority/],
  [
    'a certificate that the server does not trust',
    [...TRUST, ...identity('unknown.crt', 'unknown.key')],
    /--tls-cert/,
  ],
  ['a secure port with no --tls', [], /add --tls/],
  ['an authority that is no certificate', ['--tls-ca', file('jaas.conf')], /--tls-ca needs a certificate/],
  ['a folder', ['--tls-ca', folder], /--tls-ca needs a certificate/],
  ['a key for a certificate', identity('ops.key', 'ops.key'), /--tls-cert needs a certificate/],
  ["another certificate's key", identity('ops.crt', 'unknown.key'), /--tls-key needs the certificate's key/],
  ['a missing passphrase', identity('ops.crt', 'locked.key'), /ZOOKEEPER_KEY_PASSPHRASE/],
  ['a certificate with no key', ['--tls-cert', file('ops.crt')], /go together/],
])('%s is refused, with the flag to look at', async (_name, flags, message) => {
  expect(await cli('ls', ...SECURE, '--connect-timeout', '400ms', ...flags)).toMatchObject({
    status: 2,
    out: '',
    err: expect.stringMatching(message),
  });
});
