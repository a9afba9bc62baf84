/** Submitting jobs, and their futures. executor-work.test.ts has the workers. */
import { inspect } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  CancellationError,
  ClosedError,
  DestroyedError,
  ExecutorService,
  HoldLostError,
  MismatchError,
  TimeoutError,
  TimeUnit,
  type Job,
} from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { duringCut, upTo } from '../support/recording.js';
import { gate, roundTrips, track, untilInLine } from '../support/waiting.js';
import { aborted, untilJobs, working } from '../support/workers.js';
import { onBothEnsembles, until } from '../support/world.js';

const { MILLISECONDS, MINUTES } = TimeUnit;
const BIGINT = { encode: (value: bigint) => String(value), decode: (data: Buffer) => BigInt(String(data)) };
const same = (input) => input;
const fail = () => Promise.reject(new Error('no'));

onBothEnsembles((world) => {
  describe('an ExecutorService', () => {
    async function setUp(options?) {
      const [zk, other] = await world.clients(2);
      const path = world.path();
      const [jobs, remote] = [zk, other].map(
        (client) => new ExecutorService<any, any>(client, path, options),
      );
      return { zk, other, path, jobs, remote };
    }

    test('keeps a job until a worker comes, and gives any process its result', async () => {
      const { jobs, remote, path } = await setUp();
      const future = await jobs.submit({ n: 2 });
      await expect(future.get(1, MILLISECONDS)).rejects.toThrow(TimeoutError);
      await expect(future.get({ signal: AbortSignal.abort(new Error('mine')) })).rejects.toThrow('mine');
      expect([await future.isDone(), await firstValueFrom(remote.state$)]).toEqual([
        false,
        { waiting: 1, running: 0, failed: 0 },
      ]);
      await using _worker = working(remote, ({ n }, { id, attempt }) => ({ n: n * 2, id, attempt }));
      const result = { n: 4, id: future.id, attempt: 1 };
      expect([await future.get(), await (await remote.getFuture(future.id))!.get(1, MINUTES)]).toEqual([
        result,
        result,
      ]);
      expect([await future.isDone(), await future.isCancelled(), await future.cancel()]).toEqual([
        true,
        false,
        false,
      ]);
      expect([await jobs.getFuture('other'), inspect(jobs)]).toEqual([
        undefined,
        `ExecutorService { path: '${path}' }`,
      ]);
    });

    test('carries undefined, null, large values and what its codecs make', async () => {
      const { zk, jobs } = await setUp();
      const large = '\n'.repeat(250 * 1024);
      await using _worker = working(jobs, (input) => (input === 'nothing' ? undefined : input));
      const futures = await Promise.all(['nothing', null, large, large].map((input) => jobs.submit(input)));
      expect(await Promise.all(futures.map((future) => future.get()))).toEqual([
        undefined,
        null,
        large,
        large,
      ]);
      const coded = new ExecutorService(zk, world.path(), { inputCodec: BIGINT, resultCodec: BIGINT });
      await using _coder = working(coded, (input) => input * 2n);
      expect(await (await coded.submit(2n ** 70n)).get()).toBe(2n ** 71n);
    });

    test('stores one job for an id, whether that waits, is done, has failed or was cancelled', async () => {
      const { jobs, remote } = await setUp();
      const id = `https://example.com/ä/${'x'.repeat(1000)}`;
      const futures = await repeat(10, (i) => (i % 2 ? jobs : remote).submit(i, { id }));
      await jobs.submit('fails', { id: 'failed', attempts: 1 });
      await (await jobs.submit(0, { id: 'cancelled' })).cancel();
      const inputs: unknown[] = [];
      await using _worker = working(
        remote,
        (input) => (inputs.push(input), input === 'fails' ? fail() : input),
      );
      await untilJobs(jobs, { failed: 1 });
      futures.push(await jobs.submit('late', { id }));
      expect(await Promise.all(futures.map((future) => future.get()))).toEqual(futures.map(() => inputs[0]));
      await expect((await jobs.submit(1, { id: 'failed' })).get()).rejects.toMatchObject({
        code: 'EXECUTION',
      });
      await expect((await jobs.submit(1, { id: 'cancelled' })).get()).rejects.toThrow(CancellationError);
      expect(inputs).toHaveLength(2);
    });

    test('starts jobs in the order in which they fell due, and a delayed one holds up none', async () => {
      const { jobs, remote } = await setUp();
      await jobs.submit('much later', { delay: 3_600_000 });
      const futures = await repeat(300, (i) => jobs.submit(i, i % 3 ? {} : { id: `job ${i}` }));
      const last = await jobs.submit('later', { delay: 50 });
      await Promise.all(futures.slice(100, 200).map((future) => future.cancel()));
      const inputs: unknown[] = [];
      await using _worker = working(remote, (input) => void inputs.push(input), { concurrency: 20 });
      await last.get();
      expect(inputs).toEqual([...upTo(100), ...upTo(300).slice(200), 'later']);
      await untilJobs(jobs, { waiting: 1, running: 0 });
    });

    test('makes submissions wait, in order, while its capacity is taken by unfinished and failed jobs', async () => {
      const { zk, path, jobs, remote } = await setUp({ capacity: 2 });
      await jobs.submit('fails', { id: 'failed', attempts: 1 });
      {
        await using _worker = working(remote, fail);
        await untilJobs(jobs, { failed: 1 });
      }
      await jobs.submit('a', { id: 'known' });
      await expect(jobs.submit('never', { timeout: 0 })).rejects.toThrow(TimeoutError);
      const giveUp = new AbortController();
      const calls = ['b', 'never', 'c', 'd'].map((input) =>
        track(jobs.submit(input, input === 'never' ? { signal: giveUp.signal } : {})),
      );
      await untilInLine(zk, `${path}/~submitters-*`, 1);
      giveUp.abort(new Error('mine'));
      expect([(await jobs.submit('ignored', { id: 'known' })).id, await calls[1].outcome]).toEqual([
        'known',
        new Error('mine'),
      ]);
      expect(calls.filter(({ settled }) => settled)).toHaveLength(1);
      await remote.discard('failed');
      await calls[0].outcome;
      await roundTrips(zk);
      expect([calls[2].settled, calls[3].settled]).toEqual([false, false]);
      const inputs: unknown[] = [];
      await using _worker = working(remote, (input) => void inputs.push(input));
      await (await calls[3].outcome).get();
      expect(inputs).toEqual(['a', 'b', 'c', 'd']);
    });

    test('answers a submission that waits for room once another has stored its id', async () => {
      const { zk, path, jobs, remote } = await setUp({ capacity: 1 });
      const blocker = await jobs.submit(0);
      const twins = [jobs, remote].map((executor) => executor.submit(1, { id: 'twin' }));
      await untilInLine(zk, `${path}/~submitters-*`, 2);
      await blocker.cancel();
      await Promise.all(twins);
      expect(await firstValueFrom(jobs.state$)).toMatchObject({ waiting: 1 });
    });

    test('takes the settings of the last object to bring any', async () => {
      const { zk, path, jobs } = await setUp();
      await jobs.submit(1);
      await expect(new ExecutorService(zk, path, { capacity: 1 }).submit(2, { timeout: 0 })).rejects.toThrow(
        TimeoutError,
      );
      await expect(jobs.submit(2, { timeout: 0 })).rejects.toThrow(TimeoutError);
      await new ExecutorService(zk, path, { capacity: 3 }).submit(2, { timeout: 0 });
      await jobs.submit(3, { timeout: 0 });
    });

    test('cancels a waiting job for one caller, and tells those who wait', async () => {
      const { jobs, remote } = await setUp();
      const future = await jobs.submit(1);
      const [waiter, twin] = [track(future.get()), (await remote.getFuture(future.id))!];
      expect((await Promise.all([future.cancel(), twin.cancel(false)])).filter(Boolean)).toHaveLength(1);
      expect(await waiter.outcome).toBeInstanceOf(CancellationError);
      expect([await twin.isCancelled(), await twin.isDone()]).toEqual([true, true]);
      await untilJobs(jobs, { waiting: 0 });
    });

    test.each([true, false])(
      'cancels a running job with mayInterruptIfRunning %s, and drops its outcome',
      async (interrupts) => {
        const { other, path, jobs, remote } = await setUp();
        const [began, finish] = [gate<Job>(), gate()];
        const errors: unknown[] = [];
        const fn = (input, job: Job) => (input === 'slow' ? (began.open(job), finish.opened) : input);
        await using _worker = working(remote, fn, { onError: (error) => errors.push(error) });
        const future = await jobs.submit('slow', { backoff: 0 });
        const { signal, hold } = await began.opened;
        expect(await future.cancel(interrupts)).toBe(true);
        const write = await track(other.create(`${path}/note`, '', { ifHeld: hold })).outcome;
        if (interrupts)
          expect([await aborted(signal), write]).toEqual([
            expect.any(CancellationError),
            expect.any(HoldLostError),
          ]);
        else expect([signal.aborted, write]).toEqual([false, `${path}/note`]);
        finish.open('dropped');
        expect(await (await jobs.submit('next')).get()).toBe('next');
        await expect(future.get()).rejects.toThrow(CancellationError);
        expect([errors, await firstValueFrom(jobs.state$)]).toEqual([
          [],
          { waiting: 0, running: 0, failed: 0 },
        ]);
      },
    );

    test('tells a worker of a cancellation without waiting for its heartbeat, and disturbs no other job', async () => {
      const { jobs, remote } = await setUp();
      const signals: AbortSignal[] = [];
      const futures = await repeat(2, (i) => jobs.submit(i));
      await using _worker = working(remote, (_, { signal }) => (signals.push(signal), aborted(signal)), {
        concurrency: 2,
      });
      await until(() => signals.length === 2);
      for (const [i, future] of futures.entries()) {
        expect([signals[i].aborted, await future.cancel()]).toEqual([false, true]);
        // The heartbeats of these sessions are 15 s apart.
        await until(() => signals[i].aborted, 10_000);
      }
    });

    test('aborts a job that was cancelled while its worker was cut off', async () => {
      const { other, jobs, remote } = await setUp();
      const began = gate<AbortSignal>();
      await using _worker = working(remote, (_, { signal }) => (began.open(signal), aborted(signal)));
      const future = await jobs.submit(1);
      const signal = await began.opened;
      await duringCut(world, other, () => future.cancel());
      expect(await aborted(signal)).toBeInstanceOf(CancellationError);
    });

    test('removes results once they have expired, and frees their ids', async () => {
      const { zk, path, jobs, remote } = await setUp({ keepResults: 50 });
      const futures = await repeat(70, (i) => jobs.submit(i, { id: `${i}` }));
      await futures[0].cancel();
      {
        await using _worker = working(remote, same, { concurrency: 10 });
        const folder = (await zk.getChildren(path)).find((name) => /^~[\da-f]{8}-/.test(name));
        await until(async () => (await zk.getChildren(`${path}/${folder}/jobs`)).length === 0);
      }
      expect([await jobs.getFuture('1'), await futures[1].isDone()]).toEqual([undefined, true]);
      const again = await jobs.submit('again', { id: '1' });
      for (const future of futures.slice(0, 2)) await expect(future.get()).rejects.toThrow(DestroyedError);
      expect([await futures[1].cancel(), await again.isDone()]).toEqual([false, false]);
    });

    test('on destroy() ends its workers, waiters and running jobs, and leaves nothing', async () => {
      const { zk, path, jobs, remote } = await setUp({ capacity: 1 });
      const began = gate<AbortSignal>();
      const workers = upTo(4).map(() =>
        track(remote.work((_, { signal }) => (began.open(signal), aborted(signal)))),
      );
      const future = await remote.submit(1);
      const waiters = [track(future.get()), track(remote.submit(2)), track(untilJobs(remote, { failed: 1 }))];
      const signal = await began.opened;
      await untilInLine(zk, `${path}/~idle-*`, 3);
      await jobs.destroy();
      for (const { outcome } of [...workers, ...waiters])
        expect(await outcome).toBeInstanceOf(DestroyedError);
      expect(signal.reason).toBeInstanceOf(HoldLostError);
      await expect.poll(() => zk.exists(path)).toBeNull();
      await new ExecutorService(zk, path).submit(1, { id: future.id });
      for (const call of [
        () => future.get(),
        () => jobs.submit(1),
        () => jobs.work(same),
        () => jobs.getFailed(),
      ])
        await expect(call()).rejects.toThrow(DestroyedError);
    });

    test('is not created by looking, shares its path with no other kind, and needs an open client', async () => {
      const { zk, other, path, jobs, remote } = await setUp();
      const looks = [
        jobs.getFuture('a'),
        jobs.getFailed(),
        jobs.retry('a'),
        jobs.discard('a'),
        firstValueFrom(jobs.state$),
      ];
      expect(await Promise.all(looks)).toEqual([
        undefined,
        [],
        false,
        false,
        { waiting: 0, running: 0, failed: 0 },
      ]);
      expect(await zk.exists(path)).toBeNull();
      await new AtomicLong(zk, path).set(1);
      await other.close();
      for (const [executor, kind] of [
        [jobs, MismatchError],
        [remote, ClosedError],
      ] as const) {
        await expect(executor.submit(1)).rejects.toThrow(kind);
        await expect(executor.work(same)).rejects.toThrow(kind);
      }
    });

    test('refuses bad arguments, and stores nothing', async () => {
      const { zk, path, jobs } = await setUp();
      const it: any = jobs;
      const make = async (options) => new ExecutorService(zk, path, options);
      for (const [call, kind, text] of [
        [() => make({ capacity: 0 }), RangeError, 'capacity'],
        [() => make({ capacity: 1_000_001 }), RangeError, 'capacity'],
        [() => make({ keepResults: -1 }), RangeError, 'keepResults'],
        [() => make({ codec: BIGINT }), TypeError, 'inputCodec'],
        [() => it.submit(() => 1), TypeError, 'JSON'],
        [() => it.submit('x'.repeat(600_000)), RangeError, 'bytes'],
        [() => it.submit(1, { id: 7 }), TypeError, 'id'],
        [() => it.submit(1, { id: 'x'.repeat(2049) }), RangeError, '2048'],
        [() => it.submit(1, { delay: Infinity }), RangeError, 'delay'],
        [() => it.submit(1, { attempts: 0 }), RangeError, 'attempts'],
        [() => it.submit(1, { backoff: '1s' }), TypeError, 'backoff'],
        [() => it.submit(1, { retries: 1 }), TypeError, 'retries'],
        [() => it.work(), TypeError, 'fn'],
        [() => it.work(same, { concurrency: 1.5 }), RangeError, 'concurrency'],
        [() => it.work(same, { maxHold: 0 }), RangeError, 'maxHold'],
        [() => it.work(same, { signal: true }), TypeError, 'signal'],
        [() => it.work(same, { timeout: 1 }), TypeError, 'timeout'],
        [() => it.retry(), TypeError, 'id'],
      ] as const) {
        const error = await track(call()).outcome;
        expect([error.constructor, error.message], String(call)).toEqual([
          kind,
          expect.stringContaining(text),
        ]);
      }
      expect(await zk.exists(path)).toBeNull();
    });
  });
});
