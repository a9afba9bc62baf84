import { describe, expect, test } from 'vitest';
import {
  CancellationError,
  CompletableFuture,
  DestroyedError,
  ExecutionError,
  MismatchError,
  Mutex,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { duringCut, record, untilWatches } from '../support/recording.js';
import { roundTrips, track } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION } from '../support/world.js';

const { MILLISECONDS, MINUTES } = TimeUnit;
const BIGINT = { encode: (value: bigint) => String(value), decode: (data: Buffer) => BigInt(String(data)) };

const flagsOf = (future: CompletableFuture<unknown>) =>
  Promise.all([future.isDone(), future.isCompletedExceptionally(), future.isCancelled()]);

onBothEnsembles((world) => {
  describe('a CompletableFuture', () => {
    async function setUp(options?) {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [future, remote] = [zk, other].map((client) => new CompletableFuture<any>(client, path, options));
      return { zk, other, path, future, remote };
    }

    test('keeps its waiters until it is completed, and gives each a value of its own', async () => {
      const { zk, future, remote } = await setUp();
      const waiters = [future.get(), future.get(), future.get(1, MINUTES)].map(track);
      await untilWatches(world, 1);
      await roundTrips(zk);
      expect(waiters.filter(({ settled }) => settled)).toEqual([]);
      expect([await flagsOf(future), await future.getNow('not yet')]).toEqual([
        [false, false, false],
        'not yet',
      ]);
      expect(await remote.complete({ rows: [1] })).toBe(true);
      const values = await Promise.all([
        ...waiters.map(({ outcome }) => outcome),
        future.getNow(0),
        remote.get(),
      ]);
      expect(values).toEqual(Array.from({ length: 5 }, () => ({ rows: [1] })));
      expect([new Set(values).size, await flagsOf(future)]).toEqual([5, [true, false, false]]);
    });

    test('says true to the first of many who would end it, and keeps what that one said', async () => {
      const { future, remote } = await setUp();
      const won = await repeat(20, (i) => (i % 2 ? future : remote).complete(i));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect([await future.cancel(), await remote.completeExceptionally(new Error('late'))]).toEqual([
        false,
        false,
      ]);
      expect(await future.get()).toBe(won.indexOf(true));
    });

    test.each([undefined, null, false, 0, '', { status: 'pending' }])(
      'takes %j for a value',
      async (value) => {
        const { future, remote } = await setUp();
        await future.complete(value);
        expect([await remote.get(), await remote.getNow('pending')]).toEqual([value, value]);
      },
    );

    test('rejects with an ExecutionError whose cause has the name and the message', async () => {
      const { path, future, remote } = await setUp();
      const waiter = track(remote.get());
      await untilWatches(world, 1);
      expect(await future.completeExceptionally(new SyntaxError('bad "row"\n7'))).toBe(true);
      for (const error of [await waiter.outcome, await track(remote.getNow(0)).outcome]) {
        expect(error).toBeInstanceOf(ExecutionError);
        expect(error.cause).toBeInstanceOf(Error);
        expect(error).toMatchObject({ path, cause: { name: 'SyntaxError', message: 'bad "row"\n7' } });
      }
      expect([await flagsOf(remote), await remote.complete(1)]).toEqual([[true, true, false], false]);
    });

    test.each([
      ['a string', 'plain', 'Error', 'plain'],
      ['a number', 7, 'Error', '7'],
      ['a DOMException', new DOMException('gone', 'AbortError'), 'AbortError', 'gone'],
      ['a huge message', new Error('\0'.repeat(2 ** 21)), 'Error', `${'\0'.repeat(65_535)}…`],
    ])('fails with %s', async (_what, thrown, name, message) => {
      const { future } = await setUp();
      await future.completeExceptionally(thrown);
      await expect(future.get()).rejects.toMatchObject({ cause: { name, message } });
    });

    test.each([
      ['cancel', (future) => future.cancel()],
      ['a CancellationError', (future) => future.completeExceptionally(new CancellationError('no'))],
    ])('is cancelled by %s', async (_how, cancel) => {
      const { future, remote } = await setUp();
      const waiter = track(remote.get());
      await untilWatches(world, 1);
      expect([await cancel(future), await remote.cancel(), await remote.complete(1)]).toEqual([
        true,
        false,
        false,
      ]);
      expect(await waiter.outcome).toBeInstanceOf(CancellationError);
      await expect(remote.getNow(0)).rejects.toThrow(CancellationError);
      expect(await flagsOf(remote)).toEqual([true, true, true]);
    });

    test('stays pending when a waiter times out or is aborted', async () => {
      const { future, remote } = await setUp();
      const giveUp = new AbortController();
      const quitter = track(future.get({ signal: giveUp.signal }));
      for (const timeout of [-1, 0, 10])
        await expect(future.get(timeout, MILLISECONDS)).rejects.toThrow(TimeoutError);
      giveUp.abort();
      expect(await quitter.outcome).toBe(giveUp.signal.reason);
      expect([await remote.complete('late'), await future.get(0, MILLISECONDS)]).toEqual([true, 'late']);
    });

    test('outlasts a time in which nobody waits for it', async () => {
      const { zk, path, future } = await setUp();
      await expect(future.get(10, MILLISECONDS)).rejects.toThrow(TimeoutError);
      await expect.poll(() => world.leftovers()).toMatchObject({ ephemerals: 0 });
      // Once this has vanished, the server has looked for empty containers.
      await new Mutex(zk, `${path}/later`).withLock(() => undefined);
      await expect.poll(() => zk.exists(`${path}/later`)).toBeNull();
      expect(await future.complete('still here')).toBe(true);
    });

    test('uses its codec for any value but undefined, and refuses what was stored the other way', async () => {
      const { zk, path, future, remote } = await setUp({ codec: BIGINT });
      await future.complete(2n ** 70n);
      expect(await remote.get()).toBe(2n ** 70n);
      await expect(new CompletableFuture(zk, path).get()).rejects.toThrow(MismatchError);
      await new CompletableFuture(zk, `${path}/json`).complete(1);
      await expect(new CompletableFuture(zk, `${path}/json`, { codec: BIGINT }).get()).rejects.toThrow(
        MismatchError,
      );
      const empty = new CompletableFuture<any>(zk, `${path}/empty`, { codec: BIGINT });
      expect([await empty.complete(undefined), await empty.get()]).toEqual([true, undefined]);
    });

    test('stays pending after bad input', async () => {
      const { zk, path, future } = await setUp();
      expect(() => new CompletableFuture(zk, path, { codek: BIGINT } as any)).toThrow(TypeError);
      for (const value of [1n, new Date(), Promise.resolve(1)])
        await expect(future.complete(value)).rejects.toThrow(TypeError);
      await expect(future.complete('x'.repeat(512 * 1024))).rejects.toThrow(RangeError);
      await expect(future.completeExceptionally(undefined)).rejects.toThrow(TypeError);
      await expect(future.get(5 as any)).rejects.toThrow(TypeError);
      expect([await future.isDone(), 'then' in future]).toEqual([false, false]);
    });

    test('gives even the largest value to a waiter that is cut off while it is completed and destroyed', async () => {
      const { zk, other, path, future, remote } = await setUp({
        codec: { encode: (bytes) => bytes, decode: (data) => data },
      });
      const value = Buffer.alloc(512 * 1024, 7);
      const waiter = track(future.get());
      await untilWatches(world, 1);
      await duringCut(world, zk, () => remote.complete(value).then(() => remote.destroy()));
      expect(value.equals(await waiter.outcome)).toBe(true);
      await expect.poll(() => other.exists(path)).toBeNull();
    });

    test('gives its waiters DestroyedError if it is destroyed while pending, and a new object starts afresh', async () => {
      const { zk, path, future, remote } = await setUp();
      const waiter = track(future.get());
      await untilWatches(world, 1);
      await remote.destroy();
      expect(await waiter.outcome).toBeInstanceOf(DestroyedError);
      await expect(future.complete(1)).rejects.toThrow(DestroyedError);
      expect(await new CompletableFuture(zk, path).complete(1)).toBe(true);
    });

    test('keeps a waiter through an expiry', async () => {
      const { path, remote } = await setUp();
      const zk = await world.connect(SHORT_SESSION);
      const waiter = track(new CompletableFuture(zk, path).get());
      await untilWatches(world, 1);
      await world.expire(zk);
      await remote.complete('done');
      expect(await waiter.outcome).toBe('done');
    });

    test.each([
      [(future) => future.complete(3n), { status: 'completed', value: 3n }],
      [(future) => future.cancel(), { status: 'cancelled' }],
      [
        (future) => future.completeExceptionally(new TypeError('no')),
        { status: 'failed', error: expect.objectContaining({ name: 'TypeError', message: 'no' }) },
      ],
    ])('shows its end on state$ (%#)', async (end, state) => {
      const { future, remote } = await setUp({ codec: BIGINT });
      using states = record(future.state$);
      await states.started();
      await end(remote);
      await expect.poll(() => states.values).toEqual([{ status: 'pending' }, state]);
    });
  });
});
