import { execFile } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  AtomicLong,
  Group,
  HoldLostError,
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  Task,
} from 'zookeeper-concurrent';
import { bundled } from '../support/bundled.js';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';
import { duringCut, duringExpiry } from '../support/recording.js';

/** The messages of these channels, in order, each with the name of its channel. */
function listen(...channels: string[]) {
  const messages: Record<string, unknown>[] = [];
  for (const channel of channels) {
    const listener = (message: unknown) => void messages.push({ channel, ...(message as object) });
    subscribe(`zookeeper-concurrent:${channel}`, listener);
    onTestFinished(() => void unsubscribe(`zookeeper-concurrent:${channel}`, listener));
  }
  return messages;
}

function warnings() {
  const seen: Error[] = [];
  const listener = (warning: Error) => void seen.push(warning);
  process.on('warning', listener);
  onTestFinished(() => void process.off('warning', listener));
  return seen;
}

function contract(world: World) {
  test('a cut and a close are published with the id of the session', async () => {
    const messages = listen('session');
    const zk = await world.connect({ name: 'me' });
    await duringCut(world, zk);
    await zk.close();
    const { sessionId } = messages[0]!;
    expect(sessionId).toBeTypeOf('bigint');
    expect(messages).toEqual(
      ['connected', 'suspended', 'connected', 'closed'].map((state) => ({
        channel: 'session',
        client: 'me',
        state,
        sessionId,
      })),
    );
  });

  test('a grant and a release are published once for a hold, however often it is re-entered', async () => {
    const messages = listen('grant', 'release', 'lost');
    const path = world.path();
    const lock = new ReentrantLock(await world.connect({ name: 'me' }), path);
    const fencingToken = await lock.withLock(() => lock.withLock((hold) => hold.fencingToken));
    const hold = { client: 'me', path, mode: 'exclusive', fencingToken, holdId: messages[0]!.holdId };
    expect(messages).toEqual([
      { channel: 'grant', ...hold, waitedMs: expect.any(Number) },
      { channel: 'release', ...hold, heldMs: expect.any(Number) },
    ]);
  });

  test("a holdId pairs one call's wait with its timeout, or with its grant, loss and release", async () => {
    const messages = listen('wait', 'timeout', 'grant', 'release', 'lost');
    const [zk, other] = await world.clients(2);
    const path = world.path();
    const [lock, rival] = [new ReentrantLock(zk, path), new ReentrantLock(other, path)];
    const hold = await rival.lock();
    const untilLost = ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve));
    const patient = Task.run(() => lock.withLock(untilLost, { maxHold: 20, label: 'patient' })).catch(
      (error) => error,
    );
    expect([await lock.tryHold(), await lock.tryHold({ timeout: 30 })]).toEqual([null, null]);
    await hold.release();
    await patient;
    const ids = [...new Set(messages.map(({ holdId }) => holdId))];
    const calls = ids.map((id) => messages.filter(({ holdId }) => holdId === id));
    const atLeast = (ms) => expect.toSatisfy((value) => value >= ms);
    expect(calls).toMatchObject([
      [{ channel: 'grant' }, { channel: 'release', heldMs: atLeast(30) }],
      [
        { channel: 'wait', client: 'c0', path, mode: 'exclusive', label: 'patient' },
        { channel: 'grant', waitedMs: atLeast(30) },
        { channel: 'lost', heldMs: atLeast(20), error: expect.any(HoldLostError) },
        { channel: 'release', heldMs: atLeast(20) },
      ],
      [
        { channel: 'wait' },
        { channel: 'timeout', client: 'c0', path, mode: 'exclusive', waitedMs: atLeast(30) },
      ],
    ]);
  });

  test('read locks, leased permits and leaders are published too', async () => {
    const messages = listen('grant', 'release');
    const zk = await world.connect();
    await new ReadWriteLock(zk, world.path()).readLock().withLock(() => undefined);
    await new Semaphore(zk, world.path(), 2).withPermits(2, () => undefined);
    await new LeaderElection(zk, world.path()).lead(() => undefined);
    expect(messages.map(({ channel, mode, fencingToken }) => [channel, mode, typeof fencingToken])).toEqual([
      ['grant', 'shared', 'undefined'],
      ['release', 'shared', 'undefined'],
      ['grant', 'permits', 'undefined'],
      ['release', 'permits', 'undefined'],
      ['grant', 'exclusive', 'bigint'],
      ['release', 'exclusive', 'bigint'],
    ]);
  });

  test('an expiry publishes the lost hold, the old session and the new one', async () => {
    const [holds, sessions] = [listen('lost', 'release'), listen('session')];
    const zk = await world.connect(SHORT_SESSION);
    const path = world.path();
    const hold = await new ReentrantLock(zk, path).lock();
    await world.expire(zk);
    await expect(hold.release()).rejects.toBeInstanceOf(HoldLostError);
    expect(holds).toMatchObject([
      { channel: 'lost', path, fencingToken: hold.fencingToken, error: hold.signal.reason },
      { channel: 'release', path },
    ]);
    const [before, expired, after] = sessions.slice(-3);
    expect(expired).toMatchObject({ state: 'expired', sessionId: before!.sessionId });
    expect(after).toMatchObject({ state: 'connected' });
    expect(after!.sessionId).not.toBe(expired!.sessionId);
  });

  test('a member that cannot join again warns', async () => {
    const seen = warnings();
    const [zk, other] = await Promise.all([world.connect(SHORT_SESSION), world.connect()]);
    const path = world.path();
    await using _member = await new Group(zk, path).join('a');
    await duringExpiry(world, zk, () => other.create(`${path}/~state`, 'foreign', { parents: true }));
    await expect
      .poll(() => seen)
      .toMatchObject([{ name: 'ZooKeeperConcurrentWarning', code: 'REJOIN_FAILED' }]);
  });
}

describe('in memory', () => contract(useMemoryWorld()));

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  contract(world);

  test('a repeated read and a failed attempt to connect are published as retries', async () => {
    const messages = listen('retry');
    const zk = await world.connect({ name: 'me' });
    const path = world.path();
    const proxy = world.proxyOf(zk);
    proxy.refuse();
    proxy.dropReply('getData');
    const read = zk.getData(path);
    await until(() => messages.some(({ operation }) => operation === 'connect'));
    proxy.accept();
    await read;
    expect(messages.slice(0, 2)).toEqual([
      { channel: 'retry', client: 'me', operation: 'getData', path, reason: 'CONNECTION_LOSS' },
      {
        channel: 'retry',
        client: 'me',
        operation: 'connect',
        reason: expect.stringContaining(proxy.connectString),
      },
    ]);
  });

  test('a compare-and-set that lost a race is published as a retry', async () => {
    const [slow, quick] = await world.clients(2);
    const path = world.path();
    const counter = new AtomicLong(slow!, path, 0);
    await counter.get();
    const messages = listen('retry');
    const trap = world.proxyOf(slow!).holdRequest('multi');
    const added = counter.incrementAndGet();
    await trap.reached;
    await new AtomicLong(quick!, path).incrementAndGet();
    trap.release();
    expect(await added).toBe(2n);
    expect(messages).toEqual([
      { channel: 'retry', client: 'c0', operation: 'update', path, reason: 'BAD_VERSION' },
    ]);
  });

  test('the library prints nothing', async () => {
    const program = bundled('programs/eventful.ts', import.meta.url);
    const args = [program, world.server.connectString, world.path()];
    expect(await promisify(execFile)(process.execPath, args)).toEqual({ stdout: '', stderr: '' });
  });
});
