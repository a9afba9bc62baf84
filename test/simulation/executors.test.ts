/** When an executor's jobs start and its results go, measured exactly in virtual time. */
import { describe, expect, test } from 'vitest';
import { DestroyedError, ExecutorService, type ExecutorOptions } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { repeat } from '../faults/calls.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { upTo } from '../support/recording.js';
import { untilJobs, working } from '../support/workers.js';
import { Laboratory } from './laboratory.js';

const HOUR_MS = 3_600_000;

async function join(lab: Laboratory, errorMs = 0, options?: ExecutorOptions<any, any>) {
  const { zk, machine } = await lab.connect();
  machine.errorMs = errorMs;
  return { zk, machine, jobs: new ExecutorService<any, any>(zk, '/jobs', options) };
}

/** Sets the ensemble's clock forward, since a run cannot wait for hours. */
async function skip(lab: Laboratory, ms: number) {
  lab.leader.errorMs += ms;
  await lab.sleep(11_000);
}

describe('an ExecutorService', () => {
  test("keeps to delays and a doubling backoff by the ensemble's clock, however wrong the others are", () =>
    Laboratory.run(async (lab) => {
      const [submitter, worker] = [await join(lab, HOUR_MS), await join(lab, -HOUR_MS)];
      const starts = [lab.nowMs];
      await using _worker = working(
        worker.jobs,
        () => (starts.push(lab.nowMs), Promise.reject(new Error('no'))),
      );
      const future = await submitter.jobs.submit(1, { delay: 5000, attempts: 4 });
      await expect(future.get()).rejects.toThrow('no');
      const gaps = starts.slice(1).map((atMs, i) => Math.floor((atMs - starts[i]) / 50) * 50);
      expect(gaps).toEqual([5000, 1000, 2000, 4000]);
    }));

  test('backs off for an hour at most', () =>
    Laboratory.run(async (lab) => {
      const { jobs } = await join(lab);
      await jobs.submit(1, { backoff: 0.75 * HOUR_MS, attempts: 9 });
      const attempts: number[] = [];
      for (const hours of [0, 0.7, 0.06, 0.95, 0.06]) {
        await skip(lab, hours * HOUR_MS);
        let attempt = 0;
        await using _worker = working(
          jobs,
          (_, job) => ((attempt = job.attempt), Promise.reject(new Error('no'))),
        );
        await lab.sleep(100);
        attempts.push(attempt);
      }
      expect(attempts).toEqual([1, 0, 2, 0, 3]);
    }));

  test('claims a thousand jobs with scattered delays in the order in which they fall due', () =>
    Laboratory.run(async (lab) => {
      const [{ jobs }, dice] = [await join(lab), new Dice(7)];
      const delays = upTo(1000).map(() => 1000 * dice.between(0, 40));
      const futures = await Promise.all(delays.map((delay, i) => jobs.submit(i, { delay })));
      const kept = upTo(1000).filter(() => dice.chance(0.4));
      await Promise.all(futures.filter((_, i) => !kept.includes(i)).map((future) => future.cancel()));
      const order: number[] = [];
      await using _worker = working(jobs, (i) => void order.push(i), { concurrency: 7 });
      await untilJobs(jobs, { waiting: 0, running: 0 });
      expect(order).toEqual(kept.toSorted((a, b) => delays[a] - delays[b]));
    }));

  test('keeps a result for an hour, and then a submission removes it', () =>
    Laboratory.run(async (lab) => {
      const { jobs } = await join(lab, 2 * HOUR_MS);
      const future = await jobs.submit(1);
      {
        await using _worker = working(jobs, () => 'done');
        await future.get();
      }
      await skip(lab, HOUR_MS - 15_000);
      await jobs.submit(2);
      expect(await future.get()).toBe('done');
      await lab.sleep(5000);
      await jobs.submit(3);
      await expect(future.get()).rejects.toThrow(DestroyedError);
    }));

  test('writes nothing while its workers are idle, with a job delayed and a result kept', () =>
    Laboratory.run(async (lab) => {
      const members = await repeat(4, () => join(lab));
      const workers = members.map(({ jobs }) => working(jobs, () => {}));
      await members[0].jobs.submit(1, { delay: HOUR_MS });
      await (await members[0].jobs.submit(2)).get();
      await lab.sleep(1000);
      const before = lab.writes;
      await lab.sleep(600_000);
      expect(lab.writes).toBe(before);
      await Promise.all(workers.map(({ stop }) => stop()));
    }));

  test('starts a job promptly although the first idle worker is paused', () =>
    Laboratory.run(async (lab) => {
      const [paused, other] = [await join(lab), await join(lab)];
      await using _first = working(paused.jobs, () => 'first');
      await lab.sleep(100);
      await using _second = working(other.jobs, () => 'second');
      await lab.sleep(100);
      const startMs = lab.nowMs;
      paused.machine.pausedUntilMs = startMs + 10_000;
      expect([await (await other.jobs.submit(1)).get(), lab.nowMs - startMs < 200]).toEqual(['second', true]);
    }));

  test.each([2, 3, 5])(
    'fails a job that kills its workers after %i attempts, and none of those that died with it',
    (attempts) =>
      Laboratory.run(async (lab) => {
        const { jobs } = await join(lab);
        const inputs = [1, 2, 'killer', 3, 4];
        const futures = await Promise.all(inputs.map((input) => jobs.submit(input, { attempts })));
        let deaths = 0;
        const worker = await join(lab);
        const fn = async (input) => {
          await lab.sleep(input === 'killer' ? 50 : 100);
          if (input !== 'killer') return input;
          deaths++;
          return runtimeOf(worker.zk).session.lease.lapse();
        };
        await using _worker = working(worker.jobs, fn, { concurrency: 8 });
        const outcomes = await Promise.all(
          futures.map((future) => future.get().catch(({ message }) => message)),
        );
        expect([outcomes, deaths]).toEqual([
          [1, 2, expect.stringContaining('its worker died'), 3, 4],
          attempts,
        ]);
      }),
  );
});
