/** An executor's claims and results, with a fault at the worst moment. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { ExecutorService, HoldLostError, type Job } from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/proxy.js';
import { gate } from '../support/waiting.js';
import { untilJobs, working } from '../support/workers.js';
import { SHORT_SESSION, until, useRealWorld } from '../support/world.js';

const world = useRealWorld({ properties: { 'jute.maxbuffer': 100_000 } });

const toClaim =
  (op: string) =>
  ({ steps }: SeenRequest) =>
    steps.some((step) => step.op === op && step.path.includes('/running/'));

async function setUp(options?) {
  const [zk, other] = [await world.connect(), await world.connect(options)];
  const path = world.path();
  const [jobs, remote] = [zk, other].map((client) => new ExecutorService<string, string>(client, path));
  return { other, proxy: world.proxyOf(other), jobs, remote };
}

test('a job that is cancelled while the reply to its claim is lost does not start', async () => {
  const { other, proxy, jobs, remote } = await setUp();
  const future = await jobs.submit('cancelled');
  const trap = proxy.holdReply(toClaim('create'));
  const inputs: string[] = [];
  await using _worker = working(remote, (input) => (inputs.push(input), input));
  await trap.reached;
  await untilJobs(jobs, { running: 1 });
  world.partition(other);
  expect(await future.cancel()).toBe(true);
  world.heal(other);
  await (await jobs.submit('next')).get();
  expect(inputs).toEqual(['next']);
});

test('nor does one that is cancelled after it was read, while the outcome of its claim is being found out', async () => {
  const { proxy, jobs, remote } = await setUp();
  const future = await jobs.submit('cancelled');
  proxy.dropReply(toClaim('create'));
  const inquiry = proxy.holdReply(({ path, write }) => !write && path.includes('/receipt-'));
  const inputs: string[] = [];
  await using _worker = working(remote, (input) => (inputs.push(input), input));
  await inquiry.reached;
  expect(await future.cancel()).toBe(true);
  inquiry.release();
  await (await jobs.submit('next')).get();
  expect(inputs).toEqual(['next']);
});

test("a result that is held up until its worker's session has ended is not recorded", async () => {
  const { other, proxy, jobs, remote } = await setUp(SHORT_SESSION);
  const future = await jobs.submit('job', { backoff: 0 });
  const trap = proxy.holdRequest(toClaim('delete'));
  const heard = gate<[unknown, Job]>();
  const late = working(remote, () => 'late', { onError: (...both) => heard.open(both) });
  await trap.reached;
  const stopped = late.stop();
  await world.expire(other);
  await using _worker = working(jobs, (_, { attempt }) => `attempt ${attempt}`);
  expect([await future.get(), await stopped]).toEqual(['attempt 2', undefined]);
  const [error, job] = await heard.opened;
  expect([(error as Error).cause ?? error, job.attempt]).toEqual([expect.any(HoldLostError), 1]);
});

test('a result that is too large for the server fails its job, and no other', async () => {
  const { jobs, remote } = await setUp();
  const futures = await Promise.all(['large', 'small'].map((input) => jobs.submit(input)));
  const errors: unknown[] = [];
  const fn = (input: string) => (input === 'large' ? 'x'.repeat(200_000) : input);
  await using _worker = working(remote, fn, { concurrency: 2, onError: (error) => errors.push(error) });
  await expect(futures[0].get()).rejects.toThrow('too large');
  await until(() => errors.length === 1);
  expect([await futures[1].get(), await firstValueFrom(jobs.state$)]).toEqual([
    'small',
    { waiting: 0, running: 0, failed: 1 },
  ]);
});
