import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Mutex, ReentrantLock, Semaphore, Task, withLocks } from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { draw, inMemory } from '../../scripts/diagrams/draw.js';
import { SCENES } from '../../scripts/diagrams/scenes.js';
import { runtimeOf } from '../../src/client/runtime.js';
import { MemoryServer } from '../../src/testing/memory/server.js';
import { StoppedClock } from '../../scripts/diagrams/stage.js';
import { METHODS } from '../../src/trace/methods.js';
import { TraceRecorder } from '../../src/trace/recorder.js';
import { parseConnectString } from '../../src/wire/connect-string.js';
import { wireConnector } from '../../src/wire/connection.js';
import { launch } from '../examples/launch.js';
import { bundled } from '../support/bundled.js';
import { until, useMemoryWorld, useRealWorld, type World } from '../support/world.js';

function hear(name: string, client = 'traced'): any[] {
  const messages: any[] = [];
  const listener = (message) => message.client === client && messages.push(message);
  subscribe(`zookeeper-concurrent:${name}`, listener);
  onTestFinished(() => void unsubscribe(`zookeeper-concurrent:${name}`, listener));
  return messages;
}

const runSecrets = (NODE_DEBUG: string, ZOOKEEPER_CONNECT?: string) =>
  launch(process.execPath, [bundled('secrets.ts', import.meta.url)], { NODE_DEBUG, ZOOKEEPER_CONNECT });

function onEither(world: World, address: () => string | undefined) {
  test('`request` alone tells what each request asked and found, also of a client that was there before', async () => {
    const zk = await world.connect({ name: 'traced' });
    await zk.create('/asked');
    const requests = hear('request');

    const created = await zk.create('/asked/n-', 'data', { mode: 'persistentSequential' });
    await zk.setData(created, 'more', { version: 0 });
    await zk.getChildren('/asked');
    const stale = zk.transaction([
      { op: 'check', path: '/asked' },
      { op: 'delete', path: created, version: 0 },
    ]);
    await expect(stale).rejects.toThrow('BAD_VERSION');

    const common = {
      client: 'traced',
      requestId: expect.any(Number),
      durationMs: expect.any(Number),
      heartbeat: false,
      outcome: 'OK',
    };
    expect(requests.filter(({ operation, steps }) => operation !== 'sync' && steps?.length !== 0)).toEqual([
      { ...common, operation: 'create', path: '/asked/n-', mode: 'persistentSequential', created },
      { ...common, operation: 'setData', path: created, ifVersion: 0, version: 1 },
      { ...common, operation: 'getChildren', path: '/asked', children: ['n-0000000000'] },
      {
        ...common,
        operation: 'multi',
        outcome: 'BAD_VERSION',
        failedStep: 1,
        steps: [
          { operation: 'check', path: '/asked' },
          { operation: 'delete', path: created, ifVersion: 0 },
        ],
      },
    ]);
  });

  test('`event` tells of the watch that `send` showed being set', async () => {
    const [sent, events] = [hear('send'), hear('event')];
    const path = world.path();
    const hold = await new Mutex(await world.connect(), path).lock();
    const zk = await world.connect({ name: 'traced' });
    const waiting = new Mutex(zk, path).withLock(() => {});
    await until(() => sent.some(({ watch }) => watch));
    await zk.exists('/');
    await hold.release();
    await waiting;

    const watched = sent.find(({ watch }) => watch === 'data').path;
    expect(events[0]).toEqual({ client: 'traced', type: 'NodeDeleted', path: watched });
  });

  test('NODE_DEBUG prints calls, requests and outcomes, with no secret and no forged line', async () => {
    const { stdout, stderr } = await runSecrets(
      address() ? 'zookeeper-concurrent' : 'x,ZooKeeper-*',
      address(),
    );

    expect(stdout).toBe('done\n');
    const start =
      /^ZOOKEEPER-CONCURRENT \d+: \[web\\nforged\\r\\u\{1B\}\[2K\\u\{2028\}forged\] [^\p{Cc}\u2028]+$/u;
    expect(
      stderr
        .trimEnd()
        .split('\n')
        .filter((line) => !start.test(line)),
    ).toEqual([]);
    expect(stderr).not.toMatch(/hunter2|424242424242|aHVudGVyMg|68 ?75 ?6e ?74/);
    for (const line of [
      /#\d+ calls Mutex \/mutex withLock\(fn, \{ timeout: 5000, label: '\\nforged/,
      /> \d+ create \S*\/mutex\/_c_\S+-lock- ephemeralSequential\n/,
      /> \d+ setData \S*\/plain if version 0\n.*< \d+ version 1 \(/,
      /Client \/plain create\(…\) throws ZooKeeperError NODE_EXISTS/,
      /Mutex \/mutex withLock\(fn\) throws Error /,
      /Locks \/mutex, \/lock withLocks\(fn\) returns \(/,
      /BlockingQueue \/queue offer\(…, 5000, MILLISECONDS\) returns true/,
      /Membership \/group leave\(\) returns/,
      /Future \/jobs get\(\) throws ExecutionError/,
      /watch fires: Node/,
    ])
      expect(stderr).toMatch(line);
  });
}

describe('on ZooKeeper', () => {
  const world = useRealWorld();
  onEither(world, () => world.server.connectString);

  test.for(Object.keys(SCENES))('the diagram of %s is what a real server gives', async (name) => {
    const { servers } = parseConnectString(world.server.connectString);
    const real = await draw(SCENES[name]!, (platform) => wireConnector(servers, undefined, platform));

    expect(real).toMatch(/watch fires/);
    expect(real).toBe(await draw(SCENES[name]!, inMemory()));
  });
});

describe('in memory', () => {
  const world = useMemoryWorld();
  onEither(world, () => undefined);

  test('another section of NODE_DEBUG prints nothing', async () => {
    expect(await runSecrets('zookeeper,concurrent')).toEqual({ stdout: 'done\n', stderr: '' });
  });

  test('while nobody listens, an object has no methods of its own', async () => {
    const zk = await world.connect();
    expect([Object.hasOwn(new Mutex(zk, '/a'), 'withLock'), Object.hasOwn(zk, 'create')]).toEqual([
      false,
      false,
    ]);
  });

  test('a call is one `call` and one `return`, whatever it calls itself', async () => {
    const [calls, returns] = [hear('call'), hear('return')];
    const zk = await world.connect({ name: 'traced' });
    const lock = new ReentrantLock(zk, '/lock');
    await lock.lockInterruptibly();
    await lock.unlock();
    await expect(lock.unlock()).rejects.toThrow('does not hold');
    const semaphore = new Semaphore(zk, '/permits', 3);
    await using _hold = await semaphore.acquire(2);
    await semaphore.availablePermits();
    await _hold.release();

    expect(
      returns.map((each) => [each.kind, each.method, each.arguments, each.outcome, each.result]),
    ).toEqual([
      ['ReentrantLock', 'lockInterruptibly', '', 'OK', undefined],
      ['ReentrantLock', 'unlock', '', 'OK', undefined],
      ['ReentrantLock', 'unlock', '', 'IllegalMonitorStateError', undefined],
      ['Semaphore', 'acquire', '2', 'OK', undefined],
      ['Semaphore', 'availablePermits', '', 'OK', 1],
      ['Hold', 'release', '', 'OK', undefined],
    ]);
    expect(calls.map(({ callId }) => callId)).toEqual(returns.map(({ callId }) => callId));
  });

  test('traced calls re-enter, and the stack of a TimeoutError names their caller', async () => {
    hear('call');
    const zk = await world.connect();
    const lock = new ReentrantLock(zk, '/lock');
    const inner = () => Promise.all([1, 2].map(() => withLocks([lock], () => lock.getHoldCount())));
    const counts = await Task.run(async () => {
      await using _hold = await lock.lock();
      return await lock.withLock(inner);
    });
    expect(counts).toEqual([3, 3]);

    const mutex = new Mutex(zk, '/mutex');
    await using _hold = await mutex.lock();
    const chargeCustomer = async () => await mutex.withLock(() => {}, { timeout: 1 });
    expect((await chargeCustomer().catch((error) => error)).stack).toContain('chargeCustomer');
  });

  test('heartbeats are marked', async () => {
    const requests = hear('request');
    await world.connect({ name: 'traced', sessionTimeout: 200 });
    await until(() => requests.length > 0);
    expect(requests[0].heartbeat).toBe(true);
  });

  test("a recorder tells only of its own clients, without the library's bookkeeping", async () => {
    const server = new MemoryServer(new StoppedClock());
    const own = await new MemoryEnsemble(server).connect({ name: 'own' });
    onTestFinished(() => own.close());
    const recorder = new TraceRecorder(
      (platform) => platform === runtimeOf(own).platform,
      () => 5,
    );
    onTestFinished(recorder.stop);
    server.observe((did) => did.kind === 'served' && recorder.served('own', did.request, did.reply));
    await new Mutex(await world.connect({ name: 'own' }), '/other').withLock(() => {});
    const pending = await new Mutex(own, '/job').withLock(() => recorder.pending());
    recorder.note('own', 'a\nnote');

    expect(pending).toEqual([{ client: 'own', atMs: 5, text: 'Mutex /job withLock(fn)' }]);
    expect(recorder.format()).not.toMatch(/other|~new|_c_/);
    expect(recorder.format(4).split('\n')).toEqual([
      expect.stringMatching(/^… \d+ earlier lines$/),
      '5.0 ms  own  releases /job (exclusive)',
      '5.0 ms  own    delete /job/lock-001 -> OK',
      '5.0 ms  own  Mutex /job withLock(fn) returns',
      '5.0 ms  own  a\\nnote',
    ]);
  });
});

test('the trace follows exactly the public methods that give a promise', () => {
  const report = readFileSync('etc/zookeeper-concurrent.api.md', 'utf8').replace(
    /\{\n +readonly ifHeld.*\n +\}/g,
    '',
  );
  const methods = Array.from(
    report.matchAll(/^(?: {4}|export function (?=with))(\w+)[<(].*\): Promise<.*;$/gm),
    ([, name]) => name,
  );
  // A TimeUnit's sleep concerns no client.
  expect(METHODS.toSorted()).toEqual([...new Set(methods)].filter((name) => name !== 'sleep').sort());
});
