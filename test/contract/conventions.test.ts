/** What all five primitives promise about the path they live at. */
import { describe, expect, test } from 'vitest';
import {
  ClosedError,
  CoordinationError,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  MismatchError,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
} from 'zookeeper-concurrent';
import { untilWatching } from '../support/recording.js';
import { onBothEnsembles } from '../support/world.js';
import { lineAt, track } from '../support/waiting.js';

/** `occupy` uses a primitive and leaves its mark at the path, until what it gives is disposed of. */
const KINDS: { kind: string; occupy: (zk, path) => Promise<any> }[] = [
  { kind: 'ReentrantLock', occupy: (zk, path) => new ReentrantLock(zk, path).tryHold() },
  { kind: 'ReadWriteLock', occupy: (zk, path) => new ReentrantReadWriteLock(zk, path).writeLock().tryHold() },
  { kind: 'Semaphore', occupy: (zk, path) => new Semaphore(zk, path, 1).tryHold() },
  { kind: 'CountDownLatch', occupy: (zk, path) => new CountDownLatch(zk, path, 1).countDown() },
  {
    kind: 'CyclicBarrier',
    occupy: (zk, path) => new CyclicBarrier(zk, path, 1).await().then(() => undefined),
  },
];

/** With a `size` of `blocking`, `wait` waits. `ask` then gives `idle` on one that is new. */
const LASTING = [
  { Kind: Semaphore, blocking: 0, wait: (it) => it.acquire(), ask: (it) => it.getQueueLength(), idle: 0 },
  { Kind: CountDownLatch, blocking: 1, wait: (it) => it.await(), ask: (it) => it.getCount(), idle: 7 },
  { Kind: CyclicBarrier, blocking: 2, wait: (it) => it.await(), ask: (it) => it.getNumberWaiting(), idle: 0 },
].map((each) => ({ ...each, kind: each.Kind.name }));

onBothEnsembles((world) => {
  describe.each(KINDS)('a $kind', ({ kind, occupy }) => {
    test('works at a plain znode, and leaves its data and stray children alone', async () => {
      const zk = await world.connect();
      const path = world.path();
      await zk.create(path, 'mine', { parents: true });
      const strays = ['config', 'job-0000000000', 'lock-file', 'unlock-0000000001'];
      for (const stray of strays) await zk.create(`${path}/${stray}`, stray);
      {
        await using hold = await occupy(zk, path);
        expect(hold).not.toBeNull();
      }
      expect(await zk.getData(path)).toMatchObject({ data: Buffer.from('mine'), version: 0 });
      expect((await zk.getChildren(path)).filter((name) => !name.startsWith('~'))).toEqual(strays);
    });

    test('is independent of those above and below it', async () => {
      const zk = await world.connect();
      const path = world.path();
      await using below = await occupy(zk, `${path}/a/b`);
      await using above = await occupy(zk, path);
      await using between = await occupy(zk, `${path}/a`);
      expect([below, above, between]).not.toContain(null);
    });

    test('makes its path a MismatchError for every other kind', async () => {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      await using _hold = await occupy(zk, path);
      const before = await zk.getChildren(path);
      for (const intruder of KINDS.filter((each) => each.kind !== kind)) {
        const error = await track(intruder.occupy(other, path)).outcome;
        expect(error, intruder.kind).toBeInstanceOf(MismatchError);
        expect(error).toBeInstanceOf(CoordinationError);
        expect(error).toMatchObject({ code: 'MISMATCH', path });
      }
      await expect.poll(() => zk.getChildren(path)).toEqual(before);
    });
  });

  test.each([CountDownLatch, CyclicBarrier])(
    'a $name with another number is a MismatchError',
    async (Kind) => {
      const zk = await world.connect();
      const path = world.path();
      const ask = (size) => LASTING.find((each) => each.Kind === Kind)!.ask(new Kind(zk, path, size));
      await ask(31);
      await expect(ask(42)).rejects.toThrow(MismatchError);
      await expect(ask(42)).rejects.toThrow(/31.*42/);
    },
  );

  describe.each(LASTING)('a $kind, which keeps nodes', ({ Kind, kind, blocking, wait, ask, idle }) => {
    async function setUp() {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [mine, theirs] = [zk, other].map((client) => new Kind(client, path, blocking));
      const waiter = track(wait(theirs));
      await untilWatching(world);
      return { zk, other, path, mine, theirs, waiter };
    }

    test('on destroy() fails its waiters and attached objects, while a new object starts afresh', async () => {
      const { zk, path, mine, theirs, waiter } = await setUp();
      await mine.destroy();
      expect(await waiter.outcome).toBeInstanceOf(DestroyedError);
      expect(await ask(new Kind(zk, path, 7))).toBe(idle);
      for (const stale of [mine, theirs]) {
        await expect(ask(stale)).rejects.toThrow(DestroyedError);
        await expect(wait(stale)).rejects.toThrow(DestroyedError);
      }
      expect(await lineAt(zk, path)).toEqual([]);
    });

    test('on destroy() removes its own nodes and no others', async () => {
      const zk = await world.connect();
      const path = world.path();
      await zk.create(path, 'mine', { parents: true });
      const [outer, nested] = [path, `${path}/nested`].map((at) => new Kind(zk, at, 7));
      // A semaphore stores nothing until it is resized.
      await Promise.all([outer, nested].map((each: any) => each.setPermits?.(7) ?? ask(each)));
      await outer.destroy();
      expect([await zk.getChildren(path), await ask(nested)]).toEqual([['nested'], idle]);
      expect(String((await zk.getData(path))!.data)).toBe('mine');
    });

    test('rejects its waiters, and later calls, with ClosedError on close()', async () => {
      const { other, theirs, waiter } = await setUp();
      await other.close();
      expect(await waiter.outcome).toBeInstanceOf(ClosedError);
      await expect(ask(theirs)).rejects.toThrow(ClosedError);
    });

    test('never overwrites state that is foreign, damaged or newer', async () => {
      const zk = await world.connect();
      for (const data of [
        'not JSON',
        'null',
        JSON.stringify({ kind, v: 1 }),
        JSON.stringify({ kind, v: 99 }),
      ]) {
        const path = world.path();
        await zk.create(`${path}/~state`, data, { parents: true });
        await expect(wait(new Kind(zk, path, blocking)), data).rejects.toThrow(MismatchError);
        expect(await zk.getData(`${path}/~state`)).toMatchObject({ data: Buffer.from(data), version: 0 });
      }
    });
  });
});
