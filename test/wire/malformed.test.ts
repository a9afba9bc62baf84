import type { Socket } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect, ReentrantLock } from 'zookeeper-concurrent';
import type { Reply, Request } from '../../src/core/connection.js';
import { FrameSplitter } from '../../src/wire/frames.js';
import { Rotation } from '../../src/wire/rotation.js';
import { stopClock } from '../support/clock.js';
import {
  END_OF_STEPS,
  frame,
  greeting,
  int,
  long,
  reply,
  startMockServer,
  STAT,
  stepHeader,
  text,
} from './mock-server.js';
import { connected, CONNECTION_LOSS, create, exists, getChildren, getData, Peer, setData } from './peer.js';

const RUNS = { seed: 2181, numRuns: 60 };
const multi: Request = { op: 'multi', writes: [create('/a'), setData('/a', 'x')] };
const multiRead: Request = {
  op: 'multiRead',
  reads: [
    { op: 'getData', path: '/a' },
    { op: 'getChildren', path: '/a' },
  ],
};
const DATA_STEP = [stepHeader(4), text('value'), STAT];
const LISTING_STEP = [stepHeader(8), int(1), text('one')];

/** Requests, each with a sound reply's body. */
const EXCHANGES = (
  [
    [create('/a'), [text('/a'), STAT]],
    [exists('/a'), [STAT]],
    [getData('/a'), [text('value'), STAT]],
    [getChildren('/a'), [int(2), text('one'), text('two'), STAT]],
    [{ op: 'sync', path: '/a' }, [text('/a')]],
    [multi, [stepHeader(1), text('/a'), stepHeader(5), STAT, END_OF_STEPS]],
    [multiRead, [...DATA_STEP, ...LISTING_STEP, END_OF_STEPS]],
    [multiRead, [stepHeader(-1), int(-101), ...LISTING_STEP, END_OF_STEPS]],
  ] satisfies [Request, Buffer[]][]
).map(([request, body]) => ({ request, body: Buffer.concat(body) }));

const exchanges = fc.constantFrom(...EXCHANGES);
const bytes = (minLength = 0) => fc.uint8Array({ minLength, maxLength: 100 }).map((raw) => Buffer.from(raw));

type Answer = (xid: number, socket: Socket) => Buffer;

/** For a test that loses hundreds of links, and is not about how soon the next is dialled. */
function skipPauses(): void {
  const pause = vi.spyOn(Rotation.prototype, 'pauseMs').mockReturnValue(0);
  onTestFinished(() => pause.mockRestore());
}

/** Gives a function that has one request answered as told, and then checks that the connection recovers. */
async function scripted(): Promise<(request: Request, answer: Answer) => Promise<Reply<unknown>>> {
  skipPauses();
  const mock = await startMockServer();
  const peer = await connected(mock.connectString);
  return async (request, answer) => {
    mock.onRequest = (socket, { xid, path }) =>
      socket.write(path === '/recovered' ? reply(xid, 0, STAT) : answer(xid, socket));
    const outcome = await peer.connection.send(request);
    await expect
      .poll(() => peer.connection.send(exists('/recovered')), { interval: 2 })
      .toHaveProperty('value');
    return outcome;
  };
}

test('the sound replies that the other tests damage are accepted', async () => {
  const ask = await scripted();
  for (const { request, body } of EXCHANGES) {
    expect(await ask(request, (xid) => reply(xid, 0, body))).toMatchObject({ ok: true });
  }
});

test('a truncated or overlong record drops the link', async () => {
  const ask = await scripted();
  const property = fc.asyncProperty(exchanges, fc.oneof(fc.nat(), bytes(1)), async (exchange, damage) => {
    const answer: Answer = (xid) => {
      const sound = reply(xid, 0, exchange.body).subarray(4);
      return typeof damage === 'number'
        ? frame(sound.subarray(0, damage % sound.length))
        : frame(sound, damage);
    };
    expect(await ask(exchange.request, answer)).toEqual(CONNECTION_LOSS);
  });
  await fc.assert(property, RUNS);
});

test('an impossible length, of a frame or within one, drops the link', async () => {
  const ask = await scripted();
  const lengths = fc.oneof(fc.integer({ max: -2 }), fc.integer({ min: 2 ** 28 + 1 }));
  const requests = fc.constantFrom<Request>(getData('/a'), getChildren('/a'), create('/a'));
  const property = fc.asyncProperty(requests, lengths, fc.boolean(), async (request, length, inner) => {
    const answer: Answer = (xid) => (inner ? reply(xid, 0, int(length), STAT) : int(length));
    expect(await ask(request, answer)).toEqual(CONNECTION_LOSS);
  });
  await fc.assert(property, RUNS);
});

test('a reply to another request drops the link', async () => {
  const ask = await scripted();
  const xids = fc.oneof(fc.integer(), fc.integer({ min: -8, max: 8 })).filter((xid) => xid !== -1);
  const property = fc.asyncProperty(exchanges, xids, async ({ request, body }, other) => {
    expect(await ask(request, (xid) => reply(other === xid ? 0 : other, 0, body))).toEqual(CONNECTION_LOSS);
  });
  await fc.assert(property, RUNS);
});

test('noise is never taken for a reply, and the half of a frame that a dead socket left is not kept', async () => {
  const ask = await scripted();
  const noise = fc.oneof(
    bytes(),
    bytes().map((body) => frame(body)),
    bytes().map((body) => reply(-1, 0, int(1), int(3), body)),
    fc.nat(80).map((length) => reply(1, 0, STAT).subarray(0, length)),
  );
  const property = fc.asyncProperty(exchanges, noise, async ({ request }, junk) => {
    const answer: Answer = (_, socket) => {
      queueMicrotask(() => socket.end());
      return junk;
    };
    expect(await ask(request, answer)).toEqual(CONNECTION_LOSS);
  });
  await fc.assert(property, RUNS);
});

test.each([
  ['too few steps', [stepHeader(1), text('/a')]],
  ['too many steps', [stepHeader(1), text('/a'), stepHeader(5), STAT, stepHeader(2)]],
  ['the wrong kind of step', [stepHeader(2), stepHeader(5), STAT]],
  ['errors but none at fault', [stepHeader(-1), int(0), stepHeader(-1), int(0)]],
  ['a success beside a failure', [stepHeader(1), text('/a'), stepHeader(-1), int(-101)]],
  ['an expired session', [stepHeader(-1), int(-112), stepHeader(-1), int(-2)]],
])('a multi answered with %s drops the link', async (_, steps) => {
  const ask = await scripted();
  expect(await ask(multi, (xid) => reply(xid, 0, ...steps, END_OF_STEPS))).toEqual(CONNECTION_LOSS);
});

test.each([
  ['too few steps', DATA_STEP],
  ['too many steps', [...DATA_STEP, ...LISTING_STEP, ...LISTING_STEP]],
  ['the wrong kind of step', [stepHeader(8), text('value'), STAT, ...LISTING_STEP]],
])('a multiRead answered with %s drops the link', async (_, steps) => {
  const ask = await scripted();
  expect(await ask(multiRead, (xid) => reply(xid, 0, ...steps, END_OF_STEPS))).toEqual(CONNECTION_LOSS);
});

test.each([
  [-127, 'THROTTLED'],
  [-999, 'ERROR_-999'],
  [42, 'ERROR_42'],
  [-112, 'CONNECTION_LOSS'],
  [-118, 'CONNECTION_LOSS'],
])('the error number %i is the failure %s', async (error, code) => {
  const ask = await scripted();
  expect(await ask(exists('/a'), (xid) => reply(xid, error))).toEqual({ ok: false, code });
});

test('a bad handshake is a failed attempt: never a session, nor the end of one', async () => {
  skipPauses();
  const mock = await startMockServer();
  const peer = await connected(mock.connectString);
  const handshakes = fc.oneof(
    bytes().map((body) => frame(body)),
    fc.nat(35).map((length) => frame(greeting().subarray(4, 4 + length))),
    fc.constantFrom(
      greeting(8),
      greeting(0),
      greeting(7, -1),
      frame(int(0), int(0), long(0), int(2 ** 31 - 1)),
      Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n'),
    ),
  );
  const property = fc.asyncProperty(handshakes, async (bad) => {
    const answers = [bad];
    mock.onConnect = (socket) => socket.write(answers.pop() ?? greeting());
    peer.news.length = peer.failures.length = 0;
    peer.connection.drop();
    await peer.until('connected');
    expect(peer.news).toEqual(['disconnected', 'connected']);
    expect(peer.failures.map(({ cause }) => cause.message)).toEqual([
      expect.stringMatching(/^Malformed reply/),
    ]);
  });
  await fc.assert(property, { ...RUNS, numRuns: 40 });
});

test('a handshake that claims more than any could need is refused without waiting for the rest', async () => {
  const mock = await startMockServer();
  mock.onConnect = (socket) => socket.write(int(2000));
  const peer = new Peer(mock.connectString);
  await expect.poll(() => peer.failures[0]?.cause.message).toMatch(/^Malformed reply: a frame of 2000 bytes/);
});

test('only a listing or data may be long', async () => {
  const ask = await scripted();
  const long = text('x'.repeat(2 ** 23));
  expect(await ask(exists('/a'), () => int(2 ** 23 + 1))).toEqual(CONNECTION_LOSS);
  expect(await ask(getData('/a'), () => int(2 ** 26 + 1))).toEqual(CONNECTION_LOSS);
  expect((await ask(getData('/a'), (xid) => reply(xid, 0, long, STAT))).ok).toBe(true);
  expect((await ask(getChildren('/a'), (xid) => reply(xid, 0, int(1), long, STAT))).ok).toBe(true);
});

test('a call that malformed replies defeat has them for its cause', async () => {
  const mock = await startMockServer();
  // No time passes until a link has failed, so that there is a cause to name.
  const stopClockUntilRedial = () => {
    const { resume } = stopClock();
    let dials = 0;
    mock.onConnect = (socket) => (++dials === 2 && resume(), socket.write(greeting(7, 400)));
  };
  stopClockUntilRedial();
  await using zk = await connect(mock.connectString);
  mock.onRequest = (socket, { xid }) => socket.write(reply(xid, 0, int(7)));
  const calls = [
    zk.setData('/a', ''),
    zk.getData('/a'),
    new ReentrantLock(zk, '/lock').withLock(() => 0, { timeout: 50 }),
  ];
  const errors = await Promise.all(calls.map((call) => call.catch((error) => error)));
  const malformed = expect.stringContaining('Malformed reply');
  expect(errors).toMatchObject([
    { code: 'OUTCOME_UNKNOWN', cause: { message: malformed } },
    { code: 'CONNECTION', message: malformed, cause: { message: malformed } },
    { code: 'TIMEOUT', cause: { message: malformed } },
  ]);
  await zk.close();
  stopClockUntilRedial();
  await expect(connect(`${mock.connectString}/app`, { connectTimeout: 300 })).rejects.toMatchObject({
    message: malformed,
    cause: { message: malformed },
  });
});

test('a refusal that comes ahead of its turn is kept if the link is then lost', async () => {
  const mock = await startMockServer();
  const { connection } = await connected(mock.connectString);
  mock.onRequest = (socket, { op, xid }) => op === 'getEphemerals' && socket.end(reply(xid, -6));
  const replies = [connection.send(exists('/a')), connection.send({ op: 'getEphemerals', path: '/' })];
  expect(await Promise.all(replies)).toEqual([CONNECTION_LOSS, { ok: false, code: 'UNIMPLEMENTED' }]);
});

test('a session that has really expired is not taken for a local one', async () => {
  const mock = await startMockServer();
  const peer = await connected(mock.connectString);
  mock.onRequest = (socket, { xid }) => socket.write(reply(xid, 0, stepHeader(-1), int(-112), END_OF_STEPS));
  mock.onConnect = (socket) => socket.write(greeting(0, 0));
  const answer = await peer.connection.send({ op: 'multi', writes: [create('/a', 'ephemeral')] });
  expect(answer).toEqual({ ok: false, code: 'THROTTLED' });
  await peer.until('expired');
});

test('a link that dies right behind its handshake is not left looking connected', async () => {
  const mock = await startMockServer();
  const answers = [Buffer.concat([greeting(), int(-5)])];
  mock.onConnect = (socket) => socket.write(answers.pop() ?? greeting());
  const peer = new Peer(mock.connectString);
  await peer.until('connected');
  expect(peer.news).toEqual(['connected']);
  expect(peer.failures).toHaveLength(1);
});

test('frames come out whole however the bytes are cut up', () => {
  const property = fc.property(fc.array(fc.string()), fc.integer({ min: 1, max: 50 }), (sent, size) => {
    const stream = Buffer.concat(sent.map((value) => frame(text(value))));
    const splitter = new FrameSplitter(() => Infinity);
    const received: string[] = [];
    for (let start = 0; start < stream.length; start += size) {
      splitter.push(stream.subarray(start, start + size), (reader) => received.push(reader.string()));
    }
    expect(received).toEqual(sent);
  });
  fc.assert(property, { ...RUNS, numRuns: 300 });
});

test.each([
  ['a burst of replies', 3000, 80],
  ['one long reply', 1, 240_000],
])('%s is not copied over and over', (_, count, size) => {
  const stream = Buffer.concat(Array.from({ length: count }, () => frame(Buffer.alloc(size))));
  const splitter = new FrameSplitter(() => Infinity);
  const concat = vi.spyOn(Buffer, 'concat');
  let frames = 0;
  for (let start = 0; start < stream.length; start += 1500) {
    splitter.push(stream.subarray(start, start + 1500), () => frames++);
  }
  const copied = concat.mock.results.reduce((sum, { value }) => sum + value.length, 0);
  concat.mockRestore();
  expect(frames).toBe(count);
  expect(copied).toBeLessThan(2 * stream.length);
});
