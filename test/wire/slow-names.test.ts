/** A look-up here takes for as long as the test withholds its answer. */
import dns from 'node:dns';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { startMockServer } from './mock-server.js';
import { Peer } from './peer.js';

let asked: { host: string; answer: (error?: object) => void }[];

beforeEach(() => {
  asked = [];
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation((host, options, callback?: any) => {
    // The mock server asks too, when it starts to listen.
    if (host === '127.0.0.1') return lookup(host, options as never, callback);
    asked.push({ host, answer: (error) => callback(error ?? null, [{ address: '127.0.0.1', family: 4 }]) });
  });
});
afterEach(() => void vi.restoreAllMocks());

function answerAll(error?: object): void {
  for (const { answer } of asked.splice(0)) answer(error);
}

test('a look-up outlasts the attempt that began it, and the session then moves without waiting for another', async () => {
  const { port } = await startMockServer();
  const peer = new Peer(['a', 'b', 'c'].map((name) => `${name}.test:${port}`).join());
  await expect.poll(() => peer.failures[0]?.cause.message).toContain('No answer to the look-up of the name');
  expect(asked.map(({ host }) => host).sort()).toEqual(['a.test', 'b.test', 'c.test']);
  answerAll();
  await peer.until('connected');

  for (const times of [2, 3]) {
    peer.connection.drop();
    await peer.until('connected', times);
  }
  expect(peer.failures).toHaveLength(1);
});

test('the last answer stands while the name server fails, but not once the name is gone', async () => {
  const { port } = await startMockServer();
  const peer = new Peer(`zk.test:${port}`);
  const whenAsked = (error?: object) =>
    vi.waitUntil(() => asked.length > 0, { interval: 1 }).then(() => answerAll(error));
  await whenAsked();
  await peer.until('connected');

  peer.connection.drop();
  await whenAsked(Object.assign(new Error('try again'), { code: 'EAI_AGAIN' }));
  await peer.until('connected', 2);
  expect(peer.failures).toEqual([]);

  const gone = Object.assign(new Error('no such name'), { code: 'ENOTFOUND' });
  vi.mocked(dns.lookup).mockImplementation((_host, _options, callback?: any) =>
    setImmediate(() => callback(gone)),
  );
  peer.connection.drop();
  await expect.poll(() => peer.failures[0]?.cause).toBe(gone);
});
