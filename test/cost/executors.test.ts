/** What jobs and ticks cost, in the requests that reach a server. */
import { expect, test } from 'vitest';
import { ExecutorService, ScheduledExecutorService, TimeUnit, type Client } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { Laboratory } from '../simulation/laboratory.js';
import { gate, untilInLine } from '../support/waiting.js';
import { working } from '../support/workers.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

/** Receipts go with the next write or on their own, as timing has it, so those deletions are left out. */
const requestsOf = (zk: Client) =>
  world.proxyOf(zk).operations.filter(({ path }) => path !== '/' && !path.includes('/receipt-'));

test.each([
  [1, 2.1],
  [16, 1.2],
])(
  'a worker of concurrency %i makes under %d requests a job, whatever the backlog',
  { timeout: 120_000 },
  (concurrency, most) =>
    Laboratory.run(async (lab) => {
      const { zk } = await lab.connect();
      const JOBS = 400;
      const costs: number[] = [];
      for (const backlog of [1000, 10_000]) {
        const jobs = new ExecutorService<number>(zk, `/${backlog}`);
        // Of each three, one is due, one falls due among those, and one is not due for hours.
        const delayOf = (i: number) => [0, (i * 37) % 100, 36_000_000 + ((i * 7919) % 100_000)][i % 3];
        const first = lab.requests;
        await repeat(backlog, (i) => jobs.submit(i, { delay: delayOf(i) }));
        expect((lab.requests - first) / backlog).toBeLessThan(0.1);
        const [before, enough] = [lab.requests, gate<number>()];
        let runs = 0;
        await using _worker = working(jobs, () => (++runs === JOBS ? enough.open(lab.requests) : undefined), {
          concurrency,
        });
        costs.push(((await enough.opened) - before) / JOBS);
      }
      expect(Math.max(...costs)).toBeLessThan(most);
      expect(costs[1] - costs[0]).toBeLessThan(0.03);
    }),
);

const isReceiptRemoval = ({ op, path }) => op === 'delete' && path.includes('/receipt-');

test('a job wakes two idle workers, however many there are', async () => {
  const [zk, ...others] = await world.clients(9);
  const path = world.path();
  const workers = others.map((client) =>
    working(new ExecutorService(client, path), () => {}, { concurrency: 2 }),
  );
  await untilInLine(zk, `${path}/~idle-*`, others.length);
  const jobs = new ExecutorService(zk, path);
  for (const isCounted of [false, true]) {
    await world.untilQuiet();
    for (const client of [zk, ...others]) world.proxyOf(client).clearLog();
    const future = await jobs.submit(1);
    if (isCounted) expect(requestsOf(zk).filter(({ write }) => write)).toHaveLength(1);
    await future.get();
    // Until its receipt has gone, the submitter trusts the state that it wrote, and its next write would conflict.
    if (!isCounted) await until(() => world.proxyOf(zk).operations.some(isReceiptRemoval));
  }
  expect(others.filter((client) => world.proxyOf(client).events.length > 0).length).toBeLessThanOrEqual(2);
  await Promise.all(workers.map(({ stop }) => stop()));
});

test('a tick is three writes for its runner', async () => {
  const zk = await world.connect();
  const writes: number[] = [];
  const count = () => writes.push(requestsOf(zk).filter(({ write }) => write).length);
  const scheduler = new ScheduledExecutorService(zk, world.path());
  const schedule = await scheduler.scheduleWithFixedDelay('s', count, 0, 10, TimeUnit.MILLISECONDS);
  await until(() => writes.length > 8);
  await schedule.withdraw();
  // Now and then it also reads the clock, or makes the lock's folder again.
  expect(Math.min(...writes.slice(1).map((total, i) => total - writes[i]))).toBe(3);
});

test('idle workers and schedules send nothing but heartbeats', async () => {
  const clients = await world.clients(3, { sessionTimeout: 2000 });
  const path = world.path();
  const scheduler = (zk: Client) => new ScheduledExecutorService(zk, `${path}/schedules`);
  await new ExecutorService(clients[0], path).submit(1, { delay: 3_600_000 });
  const workers = clients.map((zk) => working(new ExecutorService(zk, path), () => {}));
  const schedules = await Promise.all(
    clients.map((zk) => scheduler(zk).scheduleAtFixedRate('s', () => {}, 1, 1, TimeUnit.HOURS)),
  );
  await untilInLine(clients[0], `${path}/~idle-*`, clients.length);
  const afterHeartbeats = async (count: number) => {
    for (const zk of clients) world.proxyOf(zk).clearLog();
    await until(() =>
      clients.every((zk) => world.proxyOf(zk).requests.filter(({ heartbeat }) => heartbeat).length >= count),
    );
    return clients.flatMap(requestsOf);
  };
  await afterHeartbeats(1);
  expect(await afterHeartbeats(3)).toEqual([]);
  await Promise.all([...workers.map(({ stop }) => stop()), ...schedules.map((each) => each.withdraw())]);
});
