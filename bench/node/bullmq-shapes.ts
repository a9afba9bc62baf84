/** BullMQ with its defaults, under which it keeps the jobs that are done. */
import { Queue, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { submitAgainAndAgain } from './job-loops.js';
import type { Trial } from './trial.js';

export async function jobs(trial: Trial, [submitter, ...others]: Redis[]): Promise<void> {
  const { root, tasks: concurrency } = trial.job;
  const queue = new Queue<number>(root, { connection: submitter! });
  const start = submitAgainAndAgain(trial, (job) => queue.add('job', job));
  const workers = others.map((redis) => {
    // A worker refuses a connection that would give up on a request.
    redis.options.maxRetriesPerRequest = null;
    return new Worker<number>(root, async ({ data }) => start(data), { connection: redis, concurrency });
  });
  await Promise.all([queue, ...workers].map((each) => each.waitUntilReady()));
  trial.check(async () => {
    await Promise.all([queue, ...workers].map((each) => each.close()));
    await submitter!.flushdb();
  });
}
