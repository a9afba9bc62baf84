/** `ls`, `who`, `get` and `set`, and what they make of bad arguments. */
import { hostname } from 'node:os';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  CompletableFuture,
  ConcurrentMap,
  CountDownLatch,
  CyclicBarrier,
  ExecutorService,
  Group,
  LeaderElection,
  Mutex,
  Phaser,
  RateLimiter,
  ReadWriteLock,
  ScheduledExecutorService,
  Semaphore,
  Topic,
} from 'zookeeper-concurrent';
import { freePort } from '../../src/testing/free-port.js';
import { gate, track, untilInLine } from '../support/waiting.js';
import { aborted, untilJobs, working } from '../support/workers.js';
import { until, useRealWorld } from '../support/world.js';
import { commandLine } from './terminal.js';

const world = useRealWorld();
const cli = commandLine(world);

describe('ls', () => {
  test('shows every kind of primitive under a path, and writes nothing', async () => {
    const [zk, path] = [await world.connect({ name: 'web' }), world.path()];
    const stop = new AbortController();
    await using _lock = await new Mutex(zk, `${path}/a`).lock();
    await using _read = await new ReadWriteLock(zk, `${path}/a/nested`).readLock().lock();
    await using _permits = await new Semaphore(zk, `${path}/b`, 5).acquire(2);
    await using _member = await new Group(zk, `${path}/c`).join('one');
    const [leading, done] = [gate(), gate()];
    const led = new LeaderElection(zk, `${path}/d`).lead(() => (leading.open(), done.opened));
    await new Semaphore(zk, `${path}/e`, 1, { leased: false }).release(2);
    await new CountDownLatch(zk, `${path}/f`, 3).countDown();
    const barrier = new CyclicBarrier(zk, `${path}/g`, 4);
    const party = track(barrier.await({ signal: stop.signal }));
    await new AtomicLong(zk, `${path}/h`).set(2n ** 60n);
    await new AtomicReference(zk, `${path}/i`, {}).set({ on: true });
    await new BlockingQueue(zk, `${path}/j`, { capacity: 9 }).put(1);
    await new Topic(zk, `${path}/k`).publish(1);
    await new Phaser(zk, `${path}/l`, 2).arrive();
    await new CompletableFuture(zk, `${path}/m`).cancel();
    await new RateLimiter(zk, `${path}/n`, 7).acquire();
    await zk.create(`${path}/o/~state`, 'rubbish', { parents: true });
    await zk.create(`${path}/plain`);
    await leading.opened;
    await until(async () => (await barrier.getNumberWaiting()) === 1);
    const before = await zk.exists(`${path}/h/~state`);

    const [{ status, out }, { json }] = [await cli('ls', `${path}/`), await cli('ls', '--json')];

    const [header, ...rows] = out.trimEnd().split('\n');
    expect(rows.map((row) => row.replace(path, '').split(/ {2,}/))).toEqual([
      ['/a', 'ReentrantLock', 'held by web'],
      ['/a/nested', 'ReadWriteLock', 'read by web'],
      ['/b', 'Semaphore', '3 of 5 available; held by web'],
      ['/c', 'Group', '1 joined: one'],
      ['/d', 'LeaderElection', 'led by web'],
      ['/e', 'Semaphore', '3 of 1 available, ownerless'],
      ['/f', 'CountDownLatch', '2 of 3 to go'],
      ['/g', 'CyclicBarrier', '1 of 4 waiting'],
      ['/h', 'AtomicLong', '1152921504606846976'],
      ['/i', 'AtomicReference', '{"on":true}'],
      ['/j', 'BlockingQueue', '1 of 9 items, 0 being worked on'],
      ['/k', 'Topic', '1 published'],
      ['/l', 'Phaser', 'phase 0, 1 of 2 arrived'],
      ['/m', 'CompletableFuture', 'cancelled'],
      ['/n', 'RateLimiter', '7 a second, in bursts of 1'],
      ['/o', 'unknown', 'its state is damaged, or of a kind that this release does not know'],
    ]);
    const kindsAt = rows.map((row) => /^\S+ +/.exec(row)![0].length);
    expect([status, new Set(kindsAt)]).toEqual([0, new Set([header!.indexOf('KIND')])]);
    expect(json).toHaveLength(rows.length);
    expect(json[2]).toMatchObject({ path: `${path}/b`, kind: 'Semaphore', permits: 5, available: 3 });
    expect(await zk.exists(`${path}/h/~state`)).toEqual(before);
    stop.abort();
    done.open();
    await Promise.all([party.outcome, led]);
  });

  test('counts the entries of a map, and neither lists nor reads them', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const map = new ConcurrentMap(zk, path);
    await Promise.all(['a', 'b/c', '~state'].map((key) => map.put(key, 1)));
    const proxy = world.proxyOf(await world.connect());

    const { json } = await cli('ls', path, '--json', '--connect', proxy.connectString);

    expect(json).toEqual([{ path, kind: 'ConcurrentMap', state: '3 entries', size: 3 }]);
    const inside = proxy.operations.filter((request) => request.path.includes('/entries'));
    expect(inside.map(({ op }) => op)).toEqual(Array(64).fill('exists'));
  });

  test("shows an executor's jobs, and each schedule's next tick", async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const jobs = new ExecutorService<number>(zk, `${path}/jobs`);
    for (let i = 0; i < 6; i++) await jobs.submit(i, { attempts: 1 });
    const finish = new AbortController();
    const fn = (i: number) =>
      i === 0 ? Promise.reject(new Error('no')) : aborted(finish.signal).then(() => {});
    await using _worker = working(jobs, fn, { concurrency: 2 });
    await untilJobs(jobs, { waiting: 3, running: 2 });
    const scheduler = new ScheduledExecutorService(zk, `${path}/schedules`);
    await (await scheduler.scheduleCron('new\nyear', () => {}, '0 0 1 1 *')).withdraw();
    const nextTick = `${new Date().getUTCFullYear() + 1}-01-01T00:00:00.000Z`;

    const [{ out }, { json }] = [await cli('ls', path), await cli('ls', path, '--json')];
    finish.abort();

    expect(out).toMatch(/jobs +ExecutorService +3 waiting, 2 running, 1 failed\n/);
    expect(out).toMatch(new RegExp(`ScheduledExecutorService +new\\S+year next at ${nextTick}\n`));
    expect(json).toMatchObject([
      { waiting: 3, running: 2, failed: 1 },
      { schedules: [{ name: 'new\nyear', timing: { expression: '0 0 1 1 *', timezone: 'UTC' }, nextTick }] },
    ]);
  });

  test('says when there is nothing, and makes no chroot', async () => {
    const zk = await world.connect();
    expect(await cli('ls', '/absent')).toMatchObject({ status: 0, out: 'Nothing at or under /absent\n' });
    expect((await cli('ls', '/absent', '--json')).json).toEqual([]);
    const mistyped = await cli('ls', '-c', `${world.server.connectString}/absent`);
    expect(mistyped).toMatchObject({ status: 2, err: expect.stringMatching(/\/absent: .*does not exist/) });
    expect(await zk.exists('/absent')).toBeNull();
  });

  test('goes past what it may not read, and reads that once logged in', async () => {
    const [zk, path] = [
      await world.connect({ auth: { scheme: 'digest', credentials: 'ops:s3cret' } }),
      world.path(),
    ];
    await new AtomicLong(zk, `${path}/mine`).set(1);
    const stranger = await cli('ls', path, '--json');
    expect(stranger).toMatchObject({
      status: 0,
      json: [],
      err: expect.stringContaining(`${path}/mine: left out`),
    });
    expect(await cli('get', `${path}/mine`)).toMatchObject({
      status: 2,
      err: expect.stringContaining('--auth'),
    });
    const loggedIn = commandLine(world, { env: { ZOOKEEPER_PASSWORD: 's3cret' } });
    expect(await loggedIn('set', `${path}/mine`, '2', '--auth', 'ops')).toMatchObject({
      status: 0,
      out: '2\n',
    });
    expect((await loggedIn('ls', path, '--json', '--auth=ops')).json).toMatchObject([{ value: '2' }]);
  });
});

describe('who', () => {
  test("shows holders and waiters, and other libraries' too", async () => {
    const [[first, second], path] = [await world.clients(2), world.path()];
    const hold = await new Mutex(first, path).lock({ label: 'nightly report' });
    const kazoo = await second.create(`${path}/0f0f__lock__`, 'py-7', { mode: 'ephemeralSequential' });
    const next = new Mutex(second, path).withLock(() => 1);
    await untilInLine(second, path, 2);

    expect((await cli('who', path, '--json')).json).toMatchObject({
      holders: [
        {
          name: 'c0',
          label: 'nightly report',
          host: hostname(),
          pid: process.pid,
          heldMs: expect.any(Number),
        },
      ],
      waiters: [{ name: 'py-7' }, { name: 'c1', waitedMs: expect.any(Number) }],
    });
    const { out } = await cli('who', path);
    expect(out).toMatch(
      /^ROLE +NAME +LABEL +HOST +PID +FOR +NOTE\nholds +c0 +nightly report .*\nwaits +py-7 +- +- +- +<?\d+s\n/,
    );
    await Promise.all([second.delete(kazoo), hold.release(), next]);
  });

  test('prints names as text, and colour only on a terminal', async () => {
    const [name, label] = ['\u001b[2J\u009b1mred', 'two\nlines\u202e\u{e0041}'];
    const [zk, path] = [await world.connect({ name }), world.path()];
    await using _hold = await new Mutex(zk, path).lock({ label });
    for (const args of [['who'], ['ls'], ['who', '--json'], ['ls', '--json']])
      expect((await cli(...args, path)).out).toMatch(/^[ -~\n]+$/);
    expect((await cli('who', path)).out.split('\n')).toHaveLength(3);
    expect((await cli('who', path, '--json')).json.holders).toMatchObject([{ name, label }]);
    const { out } = await commandLine(world, { hasColour: true })('who', path);
    expect([out.includes('\u001b[32mholds'), out.includes('\u001b[2J')]).toEqual([true, false]);
  });

  test('tells a path with nothing at it from one of another kind', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    expect(await cli('who', path)).toMatchObject({
      status: 0,
      out: expect.stringContaining(`nothing at ${path}`),
    });
    expect((await cli('who', path, '--json')).json).toEqual({ holders: [], waiters: [] });
    await new CountDownLatch(zk, path, 2).countDown();
    expect((await cli('who', path)).out).toBe(`Nobody holds ${path}. CountDownLatch: 1 of 2 to go.\n`);
  });
});

describe('get and set', () => {
  test('keep all the digits of a long, and take a negative one', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const long = new AtomicLong(zk, path);
    await long.set(5);
    expect((await cli('get', path, '--json')).json).toBe(5);
    for (const text of ['-9223372036854775808', '"9007199254740993"', ' +7 ']) {
      const value = BigInt(text.replaceAll('"', ''));
      expect((await cli('set', path, text)).status).toBe(0);
      expect([await long.get(), (await cli('get', path)).out]).toEqual([value, `${value}\n`]);
    }
    for (const text of ['1.5', '9223372036854775808', 'true', ''])
      expect(await cli('set', path, text)).toMatchObject({ status: 2, err: expect.stringMatching(/must/) });
    expect(await long.incrementAndGet()).toBe(8n);
  });

  test("read and write a reference's JSON, and leave a codec's bytes alone", async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const reference = new AtomicReference<unknown>(zk, path, null);
    await reference.get();
    expect((await cli('get', path)).out).toBe('null\n');
    await cli('set', path, '{"workers": [1, "é"]}');
    expect(await cli('set', path, 'on')).toMatchObject({
      status: 2,
      err: expect.stringContaining('double quotes'),
    });
    expect(await cli('set', path, '[12345678901234567890]')).toMatchObject({ status: 2 });
    expect([await reference.get(), (await cli('get', path, '--json')).json]).toEqual(
      Array(2).fill({ workers: [1, 'é'] }),
    );
    const coded = new AtomicReference(zk, `${path}/coded`, 'a', {
      codec: { encode: String, decode: String },
    });
    await coded.get();
    expect(await cli('set', `${path}/coded`, '"b"')).toMatchObject({
      status: 2,
      err: expect.stringContaining('codec'),
    });
    expect(await coded.get()).toBe('a');
  });

  test.each([true, false])('resize a semaphore that is in use, leased: %s', async (leased) => {
    const [zk, path] = [await world.connect(), world.path()];
    const semaphore = new Semaphore(zk, path, 1, { leased });
    await semaphore.acquire();
    const waiter = semaphore.acquire(2);
    await until(() => semaphore.hasQueuedThreads());
    expect((await cli('get', path)).out).toBe('1\n');
    expect((await cli('set', path, '3')).status).toBe(0);
    await waiter;
    await semaphore.release(3);
    expect((await cli('get', path)).out).toBe('3\n');
    expect(await new Semaphore(zk, path, 1, { leased }).withPermits(3, () => 'granted')).toBe('granted');
  });

  test("do not guess the ACL of a semaphore's first stored size", async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const semaphore = new Semaphore(zk, path, 1);
    await using _hold = await semaphore.acquire();
    const loggedIn = commandLine(world, { env: { ZOOKEEPER_PASSWORD: 'x' } });
    expect(await loggedIn('set', path, '2', '--auth', 'ops')).toMatchObject({
      status: 2,
      err: expect.stringContaining('--acl'),
    });
    await loggedIn('set', path, '2', '--auth', 'ops', '--acl', 'open');
    expect(await semaphore.availablePermits()).toBe(1);
  });

  test('create nothing, and touch no other kind', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    for (const args of [
      ['get', path],
      ['set', path, '1'],
    ])
      expect(await cli(...args)).toMatchObject({
        status: 2,
        out: '',
        err: expect.stringContaining('no atomic here'),
      });
    expect(await zk.exists(path)).toBeNull();
    await new CountDownLatch(zk, path, 2).countDown();
    expect((await cli('set', path, '0')).err).toContain('found a CountDownLatch');
  });
});

test.each([
  [[], /a command is missing/],
  [['lock'], /no command 'lock'; the commands are ls, who/],
  [['ls', '--jsno'], /Unknown option '--jsno'. See --help/],
  [['ls', '--connect'], /--connect.*missing/],
  [['who'], /who takes <path>/],
  [['set', '/a'], /set takes <path> <json>/],
  [['ls', '/a', '/b'], /ls takes \[path\]/],
  [['who', 'locks/a'], /absolute/],
  [['ls', '--force'], /--force is only for evict/],
  [['evict', '/a', '--timeout', '5'], /needs a unit: 5s or 5ms/],
  [['evict', '/a', '--timeout', 'soon'], /must be a time/],
  [['ls', '--sasl', 'bob'], /ZOOKEEPER_PASSWORD/],
  [['ls', '--auth', 'bob:hunter2'], /^(?!.*hunter2).*ZOOKEEPER_PASSWORD/],
  [['ls', '--sasl', 'bob:hunter2'], /^(?!.*hunter2).*the user alone/],
  [['ls', '--tls-ca', '/no/such.pem'], /no\/such.pem/],
])('%j is refused in one line', async (args, message) => {
  const { status, out, err } = await cli(...args);
  expect([status, out, err.split('\n').length]).toEqual([2, '', 2]);
  expect(err).toMatch(message);
});

test('--help names every command, and needs no server', async () => {
  const { status, out } = await commandLine(world, { env: { ZOOKEEPER_CONNECT: '?' } })('who', '--help');
  expect([status, out.match(/^ {2}[a-z]+ [<[]/gm)!.length]).toEqual([0, 6]);
});

test('an unreachable server is named', async () => {
  const server = `127.0.0.1:${await freePort()}`;
  const { status, err } = await cli('ls', '--connect', server, '--connect-timeout', '200ms');
  expect([status, err]).toEqual([2, expect.stringMatching(`could not connect.*${server}.*--connect`)]);
});
