/** The workloads of an executor. */
import assert from 'node:assert/strict';
import { firstValueFrom } from 'rxjs';
import { ExecutorService, type Client } from 'zookeeper-concurrent';
import { times } from '../statistics.js';
import { submitAgainAndAgain } from './job-loops.js';
import type { Trial } from './trial.js';

const BACKLOG = { concurrency: 16, longestDelayMs: 500 };

const executorOf = (trial: Trial, client: Client) => new ExecutorService<number>(client, trial.job.root);

/** Starts workers, which the trial stops before it checks that no job is left. */
function employ(trial: Trial, clients: Client[], fn: (job: number) => void, concurrency: number): void {
  const stop = new AbortController();
  const done = clients.map((client) =>
    executorOf(trial, client).work(fn, { concurrency, signal: stop.signal }),
  );
  trial.check(async () => {
    stop.abort();
    await Promise.all(done);
    const left = await firstValueFrom(executorOf(trial, clients[0]!).state$);
    assert.deepEqual(left, { waiting: 0, running: 0, failed: 0 });
    await executorOf(trial, clients[0]!).destroy();
  });
}

export async function jobs(trial: Trial, [submitter, ...workers]: Client[]): Promise<void> {
  const executor = executorOf(trial, submitter!);
  const start = submitAgainAndAgain(trial, (job) => executor.submit(job));
  employ(trial, workers, (job) => (job < 0 ? undefined : start(job)), trial.job.tasks);
  await (await executor.submit(-1)).get();
}

/** All the jobs are submitted first, every other one with a delay, and then worked off. */
export function backlog(trial: Trial, [submitter, ...workers]: Client[]): void {
  const { tasks: size } = trial.job;
  const executor = executorOf(trial, submitter!);
  trial.once(async () => {
    const startMs = performance.now();
    const delayOf = (job: number): number => (job % 2) * ((job * 37) % BACKLOG.longestDelayMs);
    await Promise.all(times(size, (job) => executor.submit(job, { delay: delayOf(job) })));
    await new Promise<void>((resolve) => {
      const run = (): void => {
        trial.record(startMs);
        if (trial.ops === size) resolve();
      };
      employ(trial, workers, run, BACKLOG.concurrency);
    });
  });
}
