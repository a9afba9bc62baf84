/** Bad arguments are refused with what was wanted and what came, before anything is asked of the ensemble. */
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  connect,
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
  Task,
  TimeUnit,
} from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { startMockServer } from '../wire/mock-server.js';

const { SECONDS } = TimeUnit;
const noop = () => undefined;

// The client is cut off, so a call that went to the ensemble first would hang.
const ensemble = new MemoryEnsemble();
let zk;
beforeAll(async () => ensemble.partition((zk = await ensemble.connect({ sessionTimeout: 600_000 }))));
afterAll(() => zk.close());

const lock = () => new ReentrantLock(zk, '/lock');
const readLock = () => new ReentrantReadWriteLock(zk, '/rw').readLock();
const semaphore = () => new Semaphore(zk, '/semaphore', 1);
const latch = () => new CountDownLatch(zk, '/latch', 1);
const barrier = () => new CyclicBarrier(zk, '/barrier', 2);

const bad = (wrongType: any[], outOfRange: any[] = []) => [
  ...wrongType.map((value) => ({ value, kind: TypeError })),
  ...outOfRange.map((value) => ({ value, kind: RangeError })),
];
const PATH = bad(
  [undefined, null, 7, ['/a']],
  ['', 'a/b', '/a//b', '/a/./b', '/a/..', '/a\0', '/🙂', '/'.padEnd(4097, 'x')],
);
const OWN_PATH = [
  ...PATH,
  ...bad([], ['/', '/~state', '/a/~b/c', '/a/lock-0000000001', '/a/x__READ__0000000001']),
];
const COUNT = bad(['3', 3n, null, true], [-1, 1.5, NaN, Infinity, 2 ** 31]);
const NEEDED_COUNT = [...COUNT, ...bad([undefined])];
const TIMEOUT = bad(['5', 5n, null], [NaN]);
const UNIT = bad([undefined, 'SECONDS', 1000]);
const SIGNAL = bad([new AbortController(), 'stop', true]);
/** It keeps its settings out of sight, as configuration libraries do. */
class Configuration {
  readonly #values = { timeout: 5 };
  get(name) {
    return this.#values[name];
  }
}
const NOT_PLAIN = [
  Promise.resolve({}),
  new Map(),
  [],
  new Date(),
  new AbortController(),
  new Configuration(),
];
const OPTIONS = bad([true, 'fair', 5000, null, ...NOT_PLAIN]);
const FLAG = bad(['true', 1, null]);
const FUNCTION = bad([undefined, 'run', Promise.resolve()]);
const NAME = bad([7, {}], ['', 'x'.repeat(257)]);
const DATA = bad([7, {}, [1], null, new ArrayBuffer(1)]);
const VERSION = bad(['1', 1n, null], [-(2 ** 31) - 1, 0.5, 2 ** 31]);

/** Each class, with the arguments that it needs after the path. */
type Primitive = [Kind: new (...args: any[]) => unknown, ...rest: number[]];
const WITH_OPTIONS: Primitive[] = [[ReentrantLock], [ReentrantReadWriteLock], [Semaphore, 1]];
const PRIMITIVES: Primitive[] = [...WITH_OPTIONS, [CountDownLatch, 1], [CyclicBarrier, 1]];

type Row = [title: string, cases: ReturnType<typeof bad>, call: (value: any) => any];

const CONSTRUCTORS: Row[] = [
  ...PRIMITIVES.map(([Kind, ...rest]): Row => [
    `${Kind.name}: path`,
    OWN_PATH,
    (it) => new Kind(zk, it, ...rest),
  ]),
  ...WITH_OPTIONS.flatMap(([Kind, ...rest]): Row[] => [
    [`${Kind.name}: options`, OPTIONS, (it) => new Kind(zk, '/a', ...rest, it)],
    [`${Kind.name}: fair`, FLAG, (fair) => new Kind(zk, '/a', ...rest, { fair })],
  ]),
  ['Semaphore: permits', NEEDED_COUNT, (it) => new Semaphore(zk, '/a', it)],
  ['Semaphore: leased', FLAG, (leased) => new Semaphore(zk, '/a', 1, { leased })],
  ['CountDownLatch: count', NEEDED_COUNT, (it) => new CountDownLatch(zk, '/a', it)],
  [
    'CyclicBarrier: parties',
    [...NEEDED_COUNT, ...bad([], [0, 1e6])],
    (it) => new CyclicBarrier(zk, '/a', it),
  ],
  ['CyclicBarrier: action', bad(['run', {}]), (it) => new CyclicBarrier(zk, '/a', 1, it)],
  ['Task: name', NAME, (it) => new Task(it)],
  ['newCondition: name', NAME, (it) => lock().newCondition(it)],
];

const JAVA_TIMED = {
  tryLock: (...args) => lock().tryLock(...args),
  'readLock().tryLock': (...args) => readLock().tryLock(...args),
  tryAcquire: (...args) => semaphore().tryAcquire(1, ...args),
  'latch.await': (...args) => latch().await(...args),
  'barrier.await': (...args) => barrier().await(...args),
};
const OPTION_TIMED = {
  withLock: (options) => lock().withLock(noop, options),
  'lock.tryHold': (options) => lock().tryHold(options),
  withPermits: (options) => semaphore().withPermits(1, noop, options),
  'semaphore.tryHold': (options) => semaphore().tryHold(1, options),
};
const UNTIMED = {
  lock: (options) => lock().lock(options),
  lockInterruptibly: (options) => lock().lockInterruptibly(options),
  acquire: (options) => semaphore().acquire(1, options),
};

const METHODS: Row[] = [
  ...Object.entries(JAVA_TIMED).flatMap(([name, call]): Row[] => [
    [`${name}: timeout`, TIMEOUT, (it) => call(it, SECONDS)],
    [`${name}: unit`, UNIT, (it) => call(5, it)],
    [`${name}: signal`, SIGNAL, (signal) => call(5, SECONDS, { signal })],
  ]),
  ...Object.entries(OPTION_TIMED).map(([name, call]): Row => [
    `${name}: timeout`,
    TIMEOUT,
    (timeout) => call({ timeout }),
  ]),
  ...Object.entries({ ...OPTION_TIMED, ...UNTIMED }).flatMap(([name, call]): Row[] => [
    [`${name}: options`, [...OPTIONS, ...bad([new AbortController().signal])], call],
    [`${name}: signal`, SIGNAL, (signal) => call({ signal })],
  ]),
  ...['acquire', 'acquireUninterruptibly', 'tryAcquire', 'tryHold', 'release'].map((name): Row => [
    `${name}: permits`,
    COUNT,
    (it) => semaphore()[name](it),
  ]),
  ['setPermits: permits', NEEDED_COUNT, (it) => semaphore().setPermits(it)],
  ['reducePermits: reduction', NEEDED_COUNT, (it) => semaphore().reducePermits(it)],
  ['withPermits: permits', NEEDED_COUNT, (it) => semaphore().withPermits(it, noop)],
  ['withPermits: fn', FUNCTION, (it) => semaphore().withPermits(1, it)],
  ['withLock: fn', FUNCTION, (it) => lock().withLock(it)],
  ['Task.run: fn', FUNCTION, (it) => Task.run(it)],
  ['hasWaiters: condition', bad([undefined, 'name']), (it) => lock().hasWaiters(it)],
  ['getWaitQueueLength: condition', bad([undefined, {}]), (it) => lock().getWaitQueueLength(it)],
  ['countDown: options', OPTIONS, (it) => latch().countDown(it)],
  ['countDown: id', NAME, (id) => latch().countDown({ id })],
  ...['create', 'getData', 'delete', 'exists', 'getChildren'].map((name): Row => [
    `${name}: path`,
    PATH,
    (it) => zk[name](it),
  ]),
  ['setData: path', PATH, (it) => zk.setData(it, '')],
  ['create: data', DATA, (it) => zk.create('/a', it)],
  ['create: mode', bad([], ['EPHEMERAL', 'sequential']), (mode) => zk.create('/a', '', { mode })],
  ['create: parents', FLAG, (parents) => zk.create('/a', '', { parents })],
  ['setData: data', [...DATA, ...bad([undefined])], (it) => zk.setData('/a', it)],
  ['setData: version', VERSION, (version) => zk.setData('/a', '', { version })],
  ['delete: version', VERSION, (version) => zk.delete('/a', { version })],
  ['delete: options', OPTIONS, (it) => zk.delete('/a', it)],
];

/** The title of a row ends in the name of the argument. */
function expectRefusal(error, title, { value, kind }) {
  const came = inspect(value);
  expect(error, came).toBeInstanceOf(kind);
  expect(error.message, came).toContain(`${title.split(': ')[1]} must be`);
  if (typeof value === 'string' && /(path|mode)$/.test(title))
    expect(error.message).toContain(came.slice(0, 7));
  else if (typeof value === 'string')
    expect(error.message).toContain(`got a string of length ${value.length}`);
  else if (Array.isArray(value)) expect(error.message).toContain(`got an array of length ${value.length}`);
  else if (value?.constructor === Object) expect(error.message).toContain('got an object');
  else if (value instanceof Object)
    expect(error.message).toContain(`got an instance of ${value.constructor.name}`);
  else expect(error.message).toContain(`got ${came}`);
}

test.each(CONSTRUCTORS)('throws for a bad %s', (title, cases, call) => {
  for (const each of cases) {
    let error;
    try {
      call(each.value);
    } catch (thrown) {
      error = thrown;
    }
    expectRefusal(error, title, each);
  }
});

test.each(METHODS)('rejects for a bad %s', async (title, cases, call) => {
  for (const each of cases) expectRefusal(await call(each.value).catch((error) => error), title, each);
});

test.each(Object.entries({ ...UNTIMED, ...JAVA_TIMED }))(
  '%s refuses a timeout option instead of ignoring it',
  async (_, call) => {
    await expect(call({ timeout: 5 })).rejects.toThrow(TypeError);
    await expect(call({ timeout: 5 })).rejects.toThrow('(timeout, unit)');
  },
);

test('a client that is missing, or was not awaited, is refused with advice', () => {
  for (const [Kind, ...rest] of PRIMITIVES) {
    for (const client of [undefined, '/path', {}, Promise.resolve(zk)]) {
      expect(() => new Kind(client, '/a', ...rest)).toThrow(TypeError);
      expect(() => new Kind(client, '/a', ...rest)).toThrow('await connect');
    }
  }
});

describe('connect', () => {
  // With this signal, an argument that was let through would still dial nothing.
  const signal = AbortSignal.abort();

  test.each([
    ...bad([undefined, null, 2181, { host: 'zk' }, ['zk']]),
    ...bad(
      [],
      ['', ' , ', '/chroot', 'zk:', 'zk:port', 'zk:0', 'zk:65536', 'zk1 zk2', 'zk://zk', '::1', 'zk/a//b'],
    ),
  ])('refuses the connect string $value', async ({ value, kind }) => {
    await expect(connect(value, { signal })).rejects.toThrow(kind);
    await expect(connect(value, { signal })).rejects.toThrow(/(connect string|chroot) must .* got /);
  });

  test.each([
    ['sessionTimeout', bad(['15s', null], [0, -1, NaN, Infinity])],
    ['connectTimeout', bad(['15s', null], [0, -1, NaN])],
    ['name', NAME],
    ['signal', SIGNAL],
    ['tls', bad([null, ...NOT_PLAIN.slice(0, -1)])],
    ['acl', bad([null])],
    ['parentAcl', bad([null])],
    ['auth', bad([null])],
  ])('refuses a bad %s', async (option, cases) => {
    const { connectString } = await startMockServer();
    for (const each of cases) {
      const error = await connect(connectString, { signal, [option]: each.value }).catch((thrown) => thrown);
      expectRefusal(error, `connect: ${option}`, each);
    }
  });

  test.each([
    ['auth', 'user:hunter2'],
    ['auth', { scheme: 'digest', password: 'hunter2' }],
    ['acl', []],
    ['acl', [{ scheme: 'digest', id: 'user:hunter2', permissions: ['fly'] }]],
    ['acl', [Promise.resolve('hunter2')]],
    ['parentAcl', 'hunter2'],
    ['tls', 'hunter2'],
  ])('refuses %s: %j without showing what may be a secret', async (option, value) => {
    const { connectString } = await startMockServer();
    const error = await connect(connectString, { signal, [option]: value }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toContain(`${option} must be`);
    expect(inspect(error)).not.toContain('hunter2');
  });

  test('refuses options that are not a plain object', async () => {
    for (const each of OPTIONS)
      expectRefusal(await ensemble.connect(each.value).catch((error) => error), 'connect: options', each);
  });

  test.each([
    ["no option 'perms' in an entry of acl", { acl: [{ scheme: 'world', id: 'anyone', perms: ['read'] }] }],
    ["no option 'perms' in an entry of parentAcl", { parentAcl: [{ scheme: 'auth', id: '', perms: 1 }] }],
    ['permissions must be', { acl: [{ scheme: 'world', id: 'anyone', permissions: null }] }],
    ["no option 'acl' in auth", { auth: { scheme: 'digest', credentials: 'a:b', acl: [] } }],
    ["no option 'tsl' here", Object.create({ tsl: true })],
    ['tls.ca must be', { tls: { ca: null } }],
  ])('drops no setting in silence: %s', async (message, options) => {
    await expect(ensemble.connect(options)).rejects.toThrow(TypeError);
    await expect(ensemble.connect(options)).rejects.toThrow(message);
  });

  test("takes options from another realm, from defaults and from a class's getters", async () => {
    class ReadOnly {
      scheme = 'world';
      id = 'anyone';
      get permissions() {
        return ['read'];
      }
    }
    class Settings {
      acl = [new ReadOnly()];
      validate() {}
    }
    const literal = "({ acl: [{ scheme: 'world', id: 'anyone', permissions: ['read'] }] })";
    const inherited = Object.create({ acl: [new ReadOnly()] });
    for (const options of [runInNewContext(literal), inherited, new Settings()]) {
      await using client = await new MemoryEnsemble().connect(options);
      await client.create('/node', runInNewContext('new Uint8Array(1)'));
      await expect(client.setData('/node', '')).rejects.toMatchObject({ code: 'NO_AUTH' });
    }
  });
});

test('an invisible character in a path shows in the error', async () => {
  await expect(zk.exists('\ufeff/a')).rejects.toThrow("got '\\u{FEFF}/a'");
  await using client = await ensemble.connect();
  await expect(client.delete('/a\u202e')).rejects.toThrow('/a\\u{202E}: ');
});

test.each([
  ['timeoutMs', 'timeout, signal', (options) => lock().withLock(noop, options)],
  ['unit', 'timeout, signal', (options) => semaphore().withPermits(1, noop, options)],
  ['abort', 'signal', (options) => barrier().await(options)],
  ['fiar', 'fair', async (options) => new ReentrantLock(zk, '/lock', options)],
  ['key', 'id', (options) => latch().countDown(options)],
  ['ephemeral', 'mode, parents', (options) => zk.create('/node', '', options)],
  ['password', 'sessionTimeout, connectTimeout', (options) => ensemble.connect(options)],
])(
  'the unknown option %s is refused, naming those there are but not its value',
  async (name, known, call) => {
    const error = await call({ [name]: 'hunter2' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toContain(`no option '${name}' here; the options are ${known}`);
    expect(inspect(error)).not.toContain('hunter2');
  },
);
