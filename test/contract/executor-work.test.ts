/** An executor's workers, and all that may become of an attempt. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  ExecutionError,
  ExecutorService,
  HoldLostError,
  MismatchError,
  UnrecoverableError,
  type Job,
} from 'zookeeper-concurrent';
import { jobPath, keyOf } from '../../src/format/executor.js';
import { repeat } from '../faults/calls.js';
import { upTo } from '../support/recording.js';
import { gate, roundTrips, track, warningsAbout } from '../support/waiting.js';
import { aborted, unreadable, untilJobs, working } from '../support/workers.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const TEXT = { encode: (value: string) => value, decode: (data: Buffer) => String(data) };
const same = (input) => input;

onBothEnsembles((world) => {
  describe("an executor's workers", () => {
    async function setUp(otherOptions?) {
      const [zk, other] = [await world.connect(), await world.connect(otherOptions)];
      const path = world.path();
      const [jobs, remote] = [zk, other].map((client) => new ExecutorService<any, any>(client, path));
      const folder = async () =>
        `${path}/${(await zk.getChildren(path)).find((name) => /^~[\da-f]{8}-/.test(name))}`;
      return { zk, other, path, jobs, remote, folder };
    }

    test('share the jobs, each up to its concurrency, and run each once', async () => {
      const { jobs, remote } = await setUp();
      const finish = gate();
      const seen: number[][] = [[], [], []];
      const start = (executor, i: number) =>
        working(executor, (input: number) => (seen[i].push(input), finish.opened.then(() => -input)), {
          concurrency: i + 1,
        });
      const workers = [jobs, remote, remote].map(start);
      const futures = await repeat(60, (i) => jobs.submit(i + 1));
      await until(() => seen.flat().length === 6);
      expect([seen.map(({ length }) => length), await firstValueFrom(jobs.state$)]).toEqual([
        [1, 2, 3],
        { waiting: 54, running: 6, failed: 0 },
      ]);
      finish.open();
      expect(await Promise.all(futures.map((future) => future.get()))).toEqual(upTo(60).map((i) => -i - 1));
      expect(seen.flat()).toHaveLength(60);
      await Promise.all(workers.map(({ stop }) => stop()));
    });

    test('try a job that throws again, and then keep it among the failed until it is retried or discarded', async () => {
      const { jobs, remote } = await setUp();
      const heard: string[] = [];
      const tokens: bigint[] = [];
      let isMended = false;
      const fn = (input, { attempt, hold }: Job) => {
        tokens.push(hold.fencingToken);
        if (isMended) return attempt;
        throw input === 'text' ? 'plain text' : new RangeError(`try ${attempt}`);
      };
      const onError = (error, { id, attempt }: Job) => heard.push(`${id} ${attempt}: ${error}`);
      await using _worker = working(remote, fn, { onError });
      const future = await jobs.submit({ n: 1 }, { id: 'a', backoff: 1 });
      const error = await track(future.get()).outcome;
      expect([error.constructor, error.cause.name, error.cause.message]).toEqual([
        ExecutionError,
        'RangeError',
        'try 3',
      ]);
      expect(heard).toEqual([1, 2, 3].map((n) => `a ${n}: RangeError: try ${n}`));
      expect([tokens[0] < tokens[1], tokens[1] < tokens[2]]).toEqual([true, true]);
      const second = await jobs.submit('text', { id: 'b', attempts: 1 });
      await untilJobs(jobs, { waiting: 0, running: 0, failed: 2 });
      expect(await jobs.getFailed()).toMatchObject([
        { id: 'a', input: { n: 1 }, error: { name: 'RangeError', message: 'try 3' }, attempts: 3 },
        { id: 'b', input: 'text', error: { message: 'plain text' }, attempts: 1 },
      ]);
      expect([await future.isDone(), await future.cancel()]).toEqual([true, false]);
      isMended = true;
      expect([await jobs.retry('a'), await jobs.retry('a'), await future.get()]).toEqual([true, false, 1]);
      expect([await jobs.discard('a'), await jobs.discard('b'), await jobs.discard('b')]).toEqual([
        false,
        true,
        false,
      ]);
      await expect(second.get()).rejects.toMatchObject({ code: 'DESTROYED' });
      expect([await jobs.getFailed(), await jobs.getFuture('b')]).toEqual([[], undefined]);
    });

    test('fail at once a job that is unrecoverable, cannot be decoded, or gives what cannot be encoded', async () => {
      const { zk, path, jobs, remote } = await setUp();
      await jobs.submit('hopeless');
      await new ExecutorService(zk, path, { inputCodec: TEXT }).submit('not JSON');
      await jobs.submit('bigint');
      await jobs.submit('huge');
      const heard: unknown[] = [];
      const fn = (input) => {
        if (input === 'hopeless') throw new UnrecoverableError('no such user');
        return { bigint: 1n, huge: 'x'.repeat(600_000) }[input] ?? input;
      };
      await using _worker = working(remote, fn, { onError: (error) => heard.push(error) });
      expect(await (await jobs.submit('sound')).get()).toBe('sound');
      expect(
        (await jobs.getFailed()).map(({ input, error, attempts }) => [input, error.name, attempts]),
      ).toEqual([
        ['hopeless', 'UnrecoverableError', 1],
        [undefined, 'MismatchError', 1],
        ['bigint', 'TypeError', 1],
        ['huge', 'RangeError', 1],
      ]);
      expect(heard).toHaveLength(4);
    });

    test('keep a reason for an error that has no message, or whose fields cannot be read', async () => {
      const { jobs, remote } = await setUp();
      const thrown = [new AggregateError([new Error('refused ::1'), 'refused 127.0.0.1']), unreadable()];
      await Promise.all(thrown.map((_, i) => jobs.submit(i, { attempts: 1 })));
      await using worker = working(remote, (i: number) => Promise.reject(thrown[i]));
      await Promise.race([untilJobs(jobs, { failed: 2 }), worker.done]);
      expect((await jobs.getFailed()).map(({ error }) => String(error))).toEqual([
        'AggregateError: refused ::1; refused 127.0.0.1',
        'Error: an object',
      ]);
    });

    test('leave a hung job behind at its maxHold, and go on', async () => {
      const { jobs, remote } = await setUp();
      const signals: AbortSignal[] = [];
      const fn = (input, { signal, attempt }: Job) => {
        if (input !== 'hangs') return input;
        signals.push(signal);
        return attempt === 1 ? aborted(signal).then(() => 'too late') : new Promise(() => {});
      };
      const hung = await jobs.submit('hangs', { attempts: 2, backoff: 0 });
      await using _worker = working(remote, fn, { maxHold: 200 });
      await expect(hung.get()).rejects.toMatchObject({
        cause: { name: 'HoldLostError', message: expect.stringContaining('maxHold') },
      });
      expect(signals.map(({ reason }) => reason)).toEqual([
        expect.any(HoldLostError),
        expect.any(HoldLostError),
      ]);
      expect(await (await jobs.submit('next')).get()).toBe('next');
    });

    test('take over from one that is cut off, which records and writes nothing, and later works again', async () => {
      const { other, path, jobs, remote } = await setUp(SHORT_SESSION);
      const [held, finish]: [Job[], any] = [[], gate()];
      const errors: unknown[] = [];
      const stale = (input, job: Job) => (input === 'later' ? 'back' : (held.push(job), finish.opened));
      const futures = [await jobs.submit(1, { backoff: 0 }), await jobs.submit(2, { attempts: 1 })];
      await using _first = working(remote, stale, { concurrency: 2, onError: (error) => errors.push(error) });
      await until(() => held.length === 2);
      const { signal, hold } = held[0];
      {
        await using _second = working(jobs, (_, job) => [
          job.attempt,
          signal.aborted,
          job.hold.fencingToken > hold.fencingToken,
        ]);
        await world.expire(other);
        expect(await futures[0].get()).toEqual([2, true, true]);
      }
      await expect(futures[1].get()).rejects.toThrow('its worker died');
      await expect(new AtomicLong(other, `${path}/n`).set(1, { ifHeld: hold })).rejects.toThrow(
        HoldLostError,
      );
      finish.open('stale');
      expect([await (await jobs.submit('later')).get(), await futures[0].get()]).toEqual([
        'back',
        [2, true, true],
      ]);
      await until(() => errors.length === 2);
      expect(errors).toEqual([expect.any(HoldLostError), expect.any(HoldLostError)]);
    });

    test('use no attempt of a job that close() cuts short, which keeps its place', async () => {
      const { other, jobs, remote } = await setUp();
      const began = gate();
      const errors: unknown[] = [];
      const futures = await repeat(2, (i) => jobs.submit(i, { attempts: 1, backoff: 3_600_000 }));
      const fn = (_, { signal }: Job) => (
        began.open(),
        aborted(signal).then((reason) => Promise.reject(reason))
      );
      const work = remote.work(fn, { onError: (error) => errors.push(error) });
      await began.opened;
      await other.close();
      expect([await work, errors, await firstValueFrom(jobs.state$)]).toEqual([
        undefined,
        [],
        { waiting: 2, running: 0, failed: 0 },
      ]);
      const order: unknown[] = [];
      await using _worker = working(jobs, (input, { attempt }) => (order.push(input), attempt));
      expect([await futures[0].get(), await futures[1].get(), order]).toEqual([1, 1, [0, 1]]);
    });

    test.each(['its signal', 'a drain'])(
      'start no more jobs after %s, and finish and record those that run',
      async (how) => {
        const { zk, other, jobs, remote } = await setUp();
        const [began, finish] = [gate<AbortSignal>(), gate()];
        const futures = await repeat(2, (i) => jobs.submit(i));
        const worker = working(remote, async (_, { signal }) => {
          began.open(signal);
          await finish.opened;
          return (await remote.submit('follow-up')).id;
        });
        const signal = await began.opened;
        const stopping = track(how === 'a drain' ? other.close({ drain: 60_000 }) : worker.stop());
        await roundTrips(zk);
        expect([stopping.settled, signal.aborted]).toEqual([false, false]);
        finish.open();
        expect([await stopping.outcome, await worker.done]).toEqual([undefined, undefined]);
        expect([await futures[0].isDone(), await firstValueFrom(jobs.state$)]).toEqual([
          true,
          { waiting: 2, running: 0, failed: 0 },
        ]);
        expect(await jobs.getFuture(await futures[0].get())).toBeDefined();
      },
    );

    test('stop at once if they are idle, or their signal has aborted already', async () => {
      const { other, jobs, remote } = await setUp();
      await jobs.work(same, { signal: AbortSignal.abort() });
      const work = remote.work(same);
      await (await jobs.submit(1)).get();
      await other.close({ drain: 3_600_000 });
      expect(await work).toBeUndefined();
    });

    test("run jobs in their caller's async context, and outlive an onError that throws", async () => {
      const { path, jobs } = await setUp();
      const [store, warnings] = [new AsyncLocalStorage<string>(), warningsAbout(path)];
      const fn = (_, { attempt }: Job) =>
        attempt === 1 ? Promise.reject(new Error('no')) : store.getStore();
      const onError = () => Promise.reject(new Error(`in ${store.getStore()}`));
      await using _worker = store.run('the worker', () => working(jobs, fn, { onError }));
      expect(await store.run('the submitter', async () => (await jobs.submit(1, { backoff: 0 })).get())).toBe(
        'the worker',
      );
      await expect.poll(() => warnings).toEqual([expect.stringContaining('in the worker')]);
    });

    test('pass over a job whose node was overwritten or deleted by hand', async () => {
      const { zk, path, jobs, remote, folder } = await setUp();
      const warnings = warningsAbout(path);
      const damaged = await jobs.submit(1, { id: 'damaged' });
      await jobs.submit(2, { id: 'deleted' });
      await zk.setData(jobPath(await folder(), keyOf('damaged')), 'rubbish');
      await zk.delete(jobPath(await folder(), keyOf('deleted')));
      await using _worker = working(remote, same);
      expect(await (await jobs.submit(3)).get()).toBe(3);
      await expect(damaged.get()).rejects.toThrow(MismatchError);
      expect([warnings.length, await firstValueFrom(jobs.state$)]).toEqual([
        1,
        { waiting: 0, running: 0, failed: 0 },
      ]);
    });

    test('give up their jobs, and start afresh, if their node is deleted by hand', async () => {
      const { zk, jobs, remote, folder } = await setUp();
      const began = gate();
      const fn = (_, { attempt, signal }: Job) =>
        attempt > 1 ? attempt : (began.open(), aborted(signal).then(() => 'lost'));
      await using _worker = working(remote, fn);
      const future = await jobs.submit(1, { backoff: 0 });
      await began.opened;
      const workers = `${await folder()}/workers`;
      await zk.delete(`${workers}/${(await zk.getChildren(workers))[0]}`);
      expect(await future.get()).toBe(2);
    });
  });
});
