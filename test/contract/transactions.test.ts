import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Mutex, toNodeName, ZooKeeperError, type Operation } from 'zookeeper-concurrent';
import { lineAt } from '../support/waiting.js';
import { onBothEnsembles } from '../support/world.js';

const creating = (paths: string[]) => paths.map((path): Operation => ({ op: 'create', path }));
const below = (path: string, count: number) => Array.from({ length: count }, (_, i) => `${path}/${i}`);

onBothEnsembles((world) => {
  async function setUp() {
    const zk = await world.connect();
    return { zk, path: await zk.create(world.path(), 'old', { parents: true }) };
  }

  describe('a transaction', () => {
    test('gives one result for each operation', async () => {
      const { zk, path } = await setUp();
      const results = await zk.transaction([
        { op: 'check', path, version: 0 },
        { op: 'create', path: `${path}/job-`, data: 'x', mode: 'persistentSequential' },
        { op: 'create', path: `${path}/draft` },
        { op: 'delete', path: `${path}/draft/` },
        { op: 'setData', path, data: Uint8Array.of(1), version: 0 },
      ]);
      const stat = await zk.exists(path);
      expect(results).toEqual([undefined, `${path}/job-0000000000`, `${path}/draft`, undefined, stat]);
      expect(String((await zk.getData(results[1]))!.data)).toBe('x');
      expect(await zk.transaction([])).toEqual([]);
    });

    test.each([
      ['BAD_VERSION', (path) => ({ op: 'check', path, version: 7 })],
      ['BAD_VERSION', (path) => ({ op: 'setData', path, data: '', version: -2 })],
      ['NO_NODE', (path) => ({ op: 'check', path: `${path}/absent` })],
      ['NODE_EXISTS', (path) => ({ op: 'create', path })],
    ])('that is refused with %s names the operation, and changes nothing', async (code, make) => {
      const { zk, path } = await setUp();
      const culprit = make(path) as Operation;
      for (const before of [[], creating([`${path}/a`])]) {
        const error = await zk.transaction([...before, culprit]).catch((each) => each);
        expect(error).toBeInstanceOf(ZooKeeperError);
        expect(error).toMatchObject({ code, path: culprit.path, index: before.length });
      }
      expect(await zk.getChildren(path)).toEqual([]);
    });

    test('with a bad operation says which, and sends nothing', async () => {
      const { zk, path } = await setUp();
      for (const [bad, message] of [
        [undefined, /op must be one of/],
        [{ op: 'set', path }, /op must be one of check, create, setData, delete/],
        [{ op: 'delete', path, verison: 1 }, /no option .verison./],
        [{ op: 'delete', path, version: null }, /version/],
        [{ op: 'setData', path }, /data must be/],
        [{ op: 'create', path: 'a' }, /absolute/],
        [{ op: 'create', path, mode: 'forever' }, /mode must be/],
        [{ op: 'setData', path, data: Buffer.alloc(1_000_000) }, /1000000 bytes in all/],
      ] as const) {
        const call = zk.transaction([...creating([`${path}/a`]), bad as any]);
        await expect(call).rejects.toThrow(message);
        await expect(call).rejects.toThrow(/^operations\[1\]: /);
      }
      await expect(zk.transaction({ op: 'delete', path } as any)).rejects.toThrow(/must be an array/);
      await expect(zk.transaction(creating(below(path, 10_001)))).rejects.toThrow(/10000 operations/);
      expect(await zk.getChildren(path)).toEqual([]);
    });

    test('works at its limits', async () => {
      const { zk, path } = await setUp();
      const many = Array.from({ length: 10_000 }, () => ({ op: 'setData', path, data: '' }) as const);
      expect((await zk.transaction(many)).at(-1)!.version).toBe(10_000);
      const large = below(path, 2).map(
        (each) => ({ op: 'create', path: each, data: Buffer.alloc(499_900) }) as const,
      );
      expect(await zk.transaction(large)).toEqual(below(path, 2));
    });
  });

  describe('setData with create', () => {
    test('makes the node and its parents, and then only sets it', async () => {
      const { zk, path } = await setUp();
      const flag = `${path}/flags/new`;
      expect(await zk.setData(flag, 'on', { create: true })).toEqual(await zk.exists(flag));
      expect(await zk.getData(flag)).toMatchObject({ data: Buffer.from('on'), version: 0 });
      expect(await zk.setData(flag, 'off', { create: true })).toMatchObject({ version: 1 });
      await expect(zk.setData(flag, '', { create: true, version: 1 })).rejects.toThrow(TypeError);
    });

    test('takes effect once for each of many who race', async () => {
      const [clients, path] = [await world.clients(4), `${world.path()}/a/b`];
      const stats = await Promise.all(clients.map((zk) => zk.setData(path, zk.name, { create: true })));
      expect(new Set(stats.map(({ version }) => version))).toEqual(new Set([0, 1, 2, 3]));
    });
  });

  describe('a recursive delete', () => {
    test('removes a wide and deep tree, and no neighbour', async () => {
      const { zk, path } = await setUp();
      const tree = `${path}/tree`;
      await zk.create(`${tree}${'/deep'.repeat(30)}`, '', { parents: true });
      await zk.transaction(creating([`${tree}2`, ...below(tree, 2000), ...below(`${tree}/7`, 50)]));
      await zk.delete(tree, { recursive: true });
      expect(await zk.getChildren(path)).toEqual(['tree2']);
      await expect(zk.delete(tree, { recursive: true })).rejects.toMatchObject({
        code: 'NO_NODE',
        path: tree,
      });
    });

    test('deletes nothing at the wrong version, or at the root', async () => {
      const { zk, path } = await setUp();
      await zk.transaction(creating(below(path, 2000)));
      await expect(zk.delete(path, { recursive: true, version: 3 })).rejects.toMatchObject({
        code: 'BAD_VERSION',
      });
      await expect(zk.delete('/', { recursive: true })).rejects.toThrow(RangeError);
      expect(await zk.getChildren(path)).toHaveLength(2000);
    });

    test('copes with others who delete and create meanwhile', async () => {
      const { zk, path } = await setUp();
      const other = await world.connect();
      await zk.transaction(creating(below(path, 600)));
      const meddle = async () => {
        for (const each of below(path, 20))
          await Promise.allSettled([other.delete(each), other.create(`${each}x`)]);
      };
      await Promise.all([zk.delete(path, { recursive: true }), meddle()]);
      expect(await zk.exists(path)).toBeNull();
    });
  });

  test('toNodeName gives any text a lock of its own, beside the lock at its parent', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const texts = [
      '',
      '%',
      '.',
      '..',
      'a/b',
      '~state',
      'x-lock-0000000001',
      '__READ__0000000001',
      '😀',
      '\ud800',
    ];
    texts.push(
      '\ufffd',
      '\0',
      '\u0085',
      'é',
      'e\u0301',
      'x'.repeat(100_000),
      `${'x'.repeat(99_999)}y`,
      '語'.repeat(90),
    );
    const holds = await Promise.all(
      texts.map((text) => new Mutex(zk, `${path}/${toNodeName(text)}`).tryHold()),
    );
    expect([await zk.getChildren(path), await lineAt(zk, path)]).toEqual([texts.map(toNodeName).sort(), []]);
    expect(await new Mutex(zk, path).isLocked()).toBe(false);
    await Promise.all(holds.map((hold) => hold!.release()));
  });
});

test('toNodeName never changes', () => {
  const texts = [
    'ann@example.com',
    'Müller',
    '東京',
    'order-1234567890',
    'a/b c',
    '',
    '..',
    'lock-0000000001',
    '😀\ud800',
  ];
  expect([...texts, 'x'.repeat(256)].map(toNodeName)).toEqual([
    ...texts.slice(0, 4),
    'a%2Fb%20c',
    '%',
    '.%2E',
    'lock-000000000%31',
    '%F0%9F%98%80%uD800',
    `${'x'.repeat(64)}~2fb07a8ca0613d2936869ab0871403b731458453`,
  ]);
  expect(() => toNodeName(7 as any)).toThrow(TypeError);
});

test('a name that is not shortened can be read back, so no two texts share one', () => {
  const parts = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 3 }),
    fc.constantFrom('%', '%2F', '.', 'lock-', '0123456789'),
  );
  const property = fc.property(fc.array(parts, { minLength: 1, maxLength: 5 }), (pieces) => {
    const text = pieces.join('');
    fc.pre(text !== '');
    expect(decodeURIComponent(toNodeName(text))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
