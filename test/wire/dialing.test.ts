import { execFileSync } from 'node:child_process';
import dns, { type LookupAddress } from 'node:dns';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from 'zookeeper-concurrent';
import { SYSTEM } from '../../src/core/platform.js';
import { freePort } from '../../src/testing/free-port.js';
import { wireConnector } from '../../src/wire/connection.js';
import { Rotation } from '../../src/wire/rotation.js';
import { startServer } from '../support/server.js';
import { greeting, startMockServer } from './mock-server.js';
import { connected, exists, Peer } from './peer.js';

afterEach(() => void vi.restoreAllMocks());

/** Makes every name resolve to whatever `answer` gives at the time. */
function resolveTo(answer: () => string[] | Error): void {
  type Callback = (error: Error | null, found?: LookupAddress[]) => void;
  const lookup = (_host: string, _options: unknown, callback: Callback): void => {
    const found = answer();
    if (found instanceof Error) setImmediate(callback, found);
    else
      setImmediate(() =>
        callback(
          null,
          found.map((address) => ({ address, family: address.includes(':') ? 6 : 4 })),
        ),
      );
  };
  vi.spyOn(dns, 'lookup').mockImplementation(lookup as typeof dns.lookup);
}

test("a server's name is looked up again, and so may appear or move", async () => {
  const mock = await startMockServer();
  let answer: string[] | Error = new Error('no such name');
  resolveTo(() => answer);
  const peer = new Peer(`zk.test:${mock.port}`);
  await expect.poll(() => peer.failures[0]).toEqual({ server: `zk.test:${mock.port}`, cause: answer });

  // The mock listens on IPv4 only.
  answer = ['::1'];
  await expect.poll(() => peer.failures.at(-1)?.cause.message).toContain('::1');
  answer = ['127.0.0.1'];
  await peer.until('connected');
});

test('when all the addresses of a name fail, the cause names each', async () => {
  const port = await freePort();
  resolveTo(() => ['127.0.0.1', '::1']);
  const peer = new Peer(`zk.test:${port}`);
  await expect.poll(() => peer.failures[0]?.cause.message).toContain(`ECONNREFUSED 127.0.0.1:${port}`);
  expect(peer.failures[0]!.cause.message).toContain(`::1:${port}`);
});

test('a client that asks for a very short session still pauses between dials', () => {
  const rotation = new Rotation(SERVERS);
  const pauses = Array.from({ length: 100 }, () => rotation.pauseMs(30));
  expect(Math.min(...pauses.slice(10))).toBeGreaterThanOrEqual(50);
});

test('a server that forgets each session is dialled no faster than one that is down', async () => {
  const mock = await startMockServer();
  const pause = vi.spyOn(SYSTEM, 'shortly');
  let dials = 0;
  mock.onConnect = (socket) => socket.end(dials++ % 2 === 0 ? greeting(dials, 4000) : greeting(0, 0));
  await using _zk = await connect(mock.connectString);
  await expect.poll(() => dials).toBeGreaterThanOrEqual(12);
  expect(pause.mock.calls.filter(([delayMs]) => delayMs >= 5).length).toBeGreaterThanOrEqual(8);
});

const SERVERS = ['a', 'b', 'c'].map((host) => ({ host, port: 2181 }));

test('clients start on different servers, and each goes round them all', () => {
  const rounds = Array.from({ length: 200 }, () => {
    const rotation = new Rotation(SERVERS);
    return SERVERS.map(() => rotation.next().host);
  });
  expect(new Set(rounds.map(([first]) => first)).size).toBe(3);
  expect(new Set(rounds.map((round) => round.toSorted().join()))).toEqual(new Set(['a,b,c']));
});

test('the first reconnect is immediate, and later pauses stay far below the session timeout', () => {
  const rotation = new Rotation(SERVERS);
  const [first, ...later] = Array.from({ length: 2000 }, () => rotation.pauseMs(3000));
  expect(first).toBe(0);
  expect(Math.min(...later)).toBeGreaterThan(0);
  expect(Math.max(...later)).toBeLessThanOrEqual(100);
  expect(new Set(later).size).toBeGreaterThan(1000);

  rotation.served(1);
  expect(rotation.pauseMs(3000)).toBeGreaterThan(0);
  rotation.served(1000);
  expect(rotation.pauseMs(3000)).toBe(0);
});

test('TLS options that cannot work are refused at once, without showing a secret', () => {
  const attempt = () => wireConnector(SERVERS, { key: 'key', passphrase: 31337 as unknown as string });
  expect(attempt).toThrow(TypeError);
  expect(attempt).toThrow(/^tls must be true or usable TLS options: .*passphrase(?!.*31337)/);
});

test('mutual TLS works through a reconnect, and an untrusted server is a failed attempt', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test';
  const args = [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  const key = readFileSync(join(folder, 'key.pem'), 'utf8');
  const cert = readFileSync(join(folder, 'cert.pem'), 'utf8');
  writeFileSync(join(folder, 'both.pem'), key + cert);

  const securePort = await freePort();
  const server = await startServer({
    config: {
      serverCnxnFactory: 'org.apache.zookeeper.server.NettyServerCnxnFactory',
      secureClientPort: securePort,
      secureClientPortAddress: '127.0.0.1',
      'ssl.keyStore.location': join(folder, 'both.pem'),
      'ssl.trustStore.location': join(folder, 'cert.pem'),
    },
  });
  onTestFinished(() => server.stop());

  const peer = await connected(`127.0.0.1:${securePort}`, { tls: { key, cert, ca: cert } });
  peer.connection.drop();
  await peer.until('connected', 2);
  await peer.ok(exists('/'));

  const wary = new Peer(`127.0.0.1:${securePort}`, { tls: { key, cert } });
  await expect.poll(() => wary.failures[0]?.cause.message).toMatch(/self.signed certificate/);
  expect(wary.news).toEqual([]);
  expect(inspect([peer, wary], { depth: null, showHidden: true })).not.toContain('PRIVATE KEY');
});
