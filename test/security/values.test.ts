/** Users' values: what is refused before it is stored, and what errors may say of it. */
import { firstValueFrom, take, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  connect,
  Group,
  MismatchError,
  ReentrantLock,
  Topic,
} from 'zookeeper-concurrent';
import { until, useRealWorld } from '../support/world.js';
import { failureOf, printed } from './secrets.js';

const world = useRealWorld();
const SECRET = 'hunter2';

function nested(depth: number, leaf: unknown = 0): unknown {
  let value = leaf;
  for (let level = 0; level < depth; level++) value = { in: value };
  return value;
}

/** Each way to store a value with a codec. */
const WRITES = {
  'a reference': (zk, path, value, options?) => new AtomicReference(zk, path, 0, options).set(value),
  'an update': (zk, path, value, options?) =>
    new AtomicReference(zk, path, 0, options).updateAndGet(() => value),
  'an initial value': async (zk, path, value, options?) =>
    new AtomicReference(zk, path, value, options).get(),
  'a put': (zk, path, value, options?) => new BlockingQueue(zk, path, options).put(value),
  'an offer': (zk, path, value, options?) => new BlockingQueue(zk, path, options).offer(value),
  'a topic': (zk, path, value, options?) => new Topic(zk, path, options).publish(value),
};
const JSON_WRITES = { ...WRITES, 'a group': (zk, path, value) => new Group(zk, path).join('id', value) };

test.each(Object.entries(JSON_WRITES))(
  '%s refuses what JSON would change, or nest too deep',
  async (_, write) => {
    const zk = await world.connect();
    class Tags extends Array {
      toJSON() {
        return this.join();
      }
    }
    for (const [value, kind, message] of [
      [Tags.from([SECRET]), TypeError, 'toJSON'],
      [
        { a: [Object.defineProperty({}, 'toJSON', { value: () => SECRET })] },
        TypeError,
        "value['a'][0] must",
      ],
      [Object.create(Object.assign(Object.create(null), { a: SECRET })), TypeError, 'inherited properties'],
      [[Symbol(SECRET)], TypeError, 'got a symbol'],
      [nested(513), RangeError, 'nested at most 512 levels'],
      [nested(100_000), RangeError, 'nested at most 512 levels'],
    ]) {
      const error = await failureOf(write(zk, world.path(), value));
      expect(error).toBeInstanceOf(kind);
      expect(error.message).toContain(message);
      expect(printed(error)).not.toContain(SECRET);
    }
  },
);

test('the deepest value allowed reaches a subscriber, twice', async () => {
  const reference = new AtomicReference(await world.connect(), world.path(), nested(512, 1));
  await reference.get();
  const seen: unknown[] = [];
  const all = firstValueFrom(reference.value$.pipe(take(2), toArray()));
  reference.value$.pipe(take(1)).subscribe((value) => seen.push(value));
  await until(() => seen.length > 0);
  await reference.set(nested(512, 2));
  expect(JSON.stringify(await all)).toBe(JSON.stringify([nested(512, 1), nested(512, 2)]));
});

test('a value is stored as it was when it was checked', async () => {
  const queue = new BlockingQueue(await world.connect(), world.path());
  const answers = [undefined, 1];
  await queue.put({
    toJSON: 'a field like any other',
    ['__proto__']: 2,
    get fickle() {
      return answers.pop();
    },
  });
  expect(JSON.stringify(await queue.take())).toBe(
    '{"toJSON":"a field like any other","__proto__":2,"fickle":1}',
  );
});

test('a value that is too large is refused without being read to its end', async () => {
  const queue = new BlockingQueue(await world.connect(), world.path());
  let reads = 0;
  const counted = (array: unknown[]) =>
    new Proxy(array, { get: (target, key) => (reads++, Reflect.get(target, key)) });
  const row = counted(Array(1000).fill('x'.repeat(100)));
  for (const value of [counted(Array(3_000_000).fill(0)), Array(1000).fill(row)])
    await expect(queue.put(value)).rejects.toThrow(/must be at most 524288 bytes/);
  expect(reads).toBeLessThan(10_000);
});

test('a value of exactly the largest size is accepted', async () => {
  const queue = new BlockingQueue(await world.connect(), world.path());
  const value = [{ a: 0 }, [], [0], ''];
  value[3] = 'x'.repeat(512 * 1024 - JSON.stringify(value).length);
  await queue.put(value);
  expect(await queue.take()).toEqual(value);
});

describe('a codec', () => {
  const codec = {
    encode: (value) => JSON.stringify(value),
    decode(data) {
      if (data.includes('password')) throw new RangeError(`not valid: ${data}`);
      return JSON.parse(data);
    },
  };

  test.each(Object.entries(WRITES))('cannot store through %s what it would not read', async (name, write) => {
    const [zk, path] = [await world.connect(), world.path()];
    const error = await failureOf(write(zk, path, { password: SECRET }, { codec }));
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toContain('decode threw an instance of RangeError for its 22 bytes');
    expect(printed(error)).not.toContain(SECRET);
    // An update has to create the reference before it can know the value.
    if (name === 'an update') expect(await new AtomicReference(zk, path, 1, { codec }).get()).toBe(0);
    else expect(await zk.exists(path)).toBeNull();
  });

  test('may decode in place, but not later', async () => {
    const zk = await world.connect();
    const reversing = {
      encode: (text) => Buffer.from(text).reverse(),
      decode: (data) => String(data.reverse()),
    };
    const queue = new BlockingQueue(zk, world.path(), { codec: reversing });
    await queue.put('abc');
    expect(await queue.take()).toBe('abc');
    const late = { ...codec, decode: async (data) => codec.decode(data) };
    await expect(WRITES['a put'](zk, world.path(), 'password', { codec: late })).rejects.toThrow(
      'synchronous',
    );
  });

  test('that fails on stored data is reported with the path, the size and the type alone', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    await new BlockingQueue(zk, path).put({ password: SECRET });
    const error = await failureOf(new BlockingQueue(zk, path, { codec }).take());
    expect(error.message).toMatch(/rejected\/0: .* 22 bytes: the codec threw an instance of RangeError$/);
    expect(printed(error)).not.toContain(SECRET);
  });
});

test('a value in the wrong place is not shown', async () => {
  const [zk, path] = [await world.connect(), world.path()];
  const text = { encode: String, decode: String };
  await new BlockingQueue(zk, path, { codec: text }).put(SECRET);
  const calls = [
    new BlockingQueue(zk, path).take(),
    zk.create('/a', { password: SECRET } as never),
    zk.setData('/a', [SECRET] as never),
    zk.setData({ password: SECRET } as never, '/a'),
    connect(world.server.connectString, `user:${SECRET}` as never),
    connect(`user:${SECRET}`),
    new AtomicLong(zk, '/a').set(SECRET as never),
    new AtomicReference(zk, '/a', 0).updateAndGet({ password: SECRET } as never),
    (new BlockingQueue(zk, '/a') as any).offer('item', SECRET),
    new BlockingQueue(zk, '/a', { codec: { ...text, encode: (value) => value } }).put({
      password: SECRET,
    } as never),
    new ReentrantLock(zk, '/a').withLock(SECRET as never),
    new Group(zk, '/a').join({ password: SECRET } as never),
  ];
  expect(printed(await Promise.all(calls.map(failureOf)))).not.toContain(SECRET);
});

describe('a stored record', () => {
  /** Gives what a new object reads after `edit`. */
  async function readAfter(edit: (record: string) => string): Promise<unknown> {
    const [zk, path] = [await world.connect(), world.path()];
    await new AtomicReference(zk, path, '').set(SECRET);
    await zk.setData(`${path}/~state`, edit(String((await zk.getData(`${path}/~state`))!.data)));
    return firstValueFrom(new AtomicReference(zk, path, '').value$).catch((error) => error);
  }

  test('may start with a byte order mark', async () => {
    expect(await readAfter((record) => `\ufeff${record}`)).toBe(SECRET);
  });

  test.each([
    ['foreign data of 7 bytes', () => SECRET],
    ['damaged data of', (record) => record.replace('"value"', '"other"')],
    ['an unknown kind', () => JSON.stringify({ kind: `user:${SECRET}` })],
    ['format version a string', (record) => record.replace('"v":1', `"v":"${SECRET}"`)],
    ['the invisible character \\u{202E} at byte 0', (record) => `\u202e${record}`],
    ["the kind 'Atomic\\u{200B}Reference'", (record) => record.replace('Atomic', 'Atomic\u200b')],
    ['nested more than 512', (record) => record.replace(`"${SECRET}"`, '['.repeat(9000) + ']'.repeat(9000))],
  ])('is refused with "%s", and is not quoted', async (message, edit) => {
    const error = (await readAfter(edit)) as Error;
    expect(error).toBeInstanceOf(MismatchError);
    expect(error.message).toContain(message);
    expect(printed(error)).not.toContain(SECRET);
  });
});
