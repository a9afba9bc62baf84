/** The workloads of the primitives that keep a state.  */
import assert from 'node:assert/strict';
import {
  AtomicLong,
  BlockingQueue,
  CountDownLatch,
  CyclicBarrier,
  Phaser,
  RateLimiter,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { LIMITER_RATE } from '../protocol.js';
import { times } from '../statistics.js';
import type { Trial } from './trial.js';

/** More than any run counts down, since a count-down at zero is free. */
const COUNT = 1_000_000_000;

/** An operation is a generation, as the first party sees it. That party also decides which is the last. */
function meetAgainAndAgain(trial: Trial, meetings: (() => Promise<unknown>)[]): void {
  const parties = meetings.length;
  let arrivals = 0;
  let last = Infinity;
  for (const [party, meet] of meetings.entries()) {
    trial.once(async () => {
      for (let generation = 1; generation <= last; generation++) {
        if (party === 0 && trial.isTimeUp) last = generation;
        arrivals++;
        await (party === 0 ? trial.timed(meet) : meet());
        assert.ok(arrivals >= generation * parties, 'a party passed before all had arrived');
      }
    });
  }
  trial.check(() => assert.equal(arrivals, trial.ops * parties));
}

export async function barrier(trial: Trial, clients: Client[]): Promise<void> {
  const barriers = clients.map((client) => new CyclicBarrier(client, trial.job.root, clients.length));
  await trial.attach(barriers, (each) => each.isBroken());
  meetAgainAndAgain(
    trial,
    barriers.map((each) => () => each.await()),
  );
}

export async function phaser(trial: Trial, clients: Client[]): Promise<void> {
  const phasers = clients.map((client) => new Phaser(client, trial.job.root, clients.length));
  await trial.attach(phasers, (each) => each.getPhase());
  meetAgainAndAgain(
    trial,
    phasers.map((each) => () => each.arriveAndAwaitAdvance()),
  );
}

export async function limiter(trial: Trial, clients: Client[]): Promise<void> {
  const limiters = clients.map((client) => new RateLimiter(client, trial.job.root, LIMITER_RATE));
  await Promise.all(limiters.map((each) => each.getRate()));
  let startMs: number | undefined;
  trial.loopEach(limiters, async (each) => {
    startMs ??= performance.now();
    await trial.timed(() => each.acquire());
    // The ensemble's stamps are rounded down, which is worth one more millisecond.
    const allowed = 1 + (LIMITER_RATE * (performance.now() - startMs + 1)) / 1000;
    assert.ok(trial.ops <= allowed, 'the rate was exceeded');
  });
}

async function openLatches(trial: Trial, clients: Client[]): Promise<CountDownLatch[]> {
  const latches = clients.map((client) => new CountDownLatch(client, trial.job.root, COUNT));
  await trial.attach(latches, (latch) => latch.getCount());
  trial.check(async () => assert.equal(await latches[0]!.getCount(), COUNT - trial.ops));
  return latches;
}

export async function countDown(trial: Trial, clients: Client[]): Promise<void> {
  trial.loopEach(await openLatches(trial, clients), (latch) => trial.timed(() => latch.countDown()));
}

/** All tasks count down at once, and the next burst waits for the slowest. */
export async function countDownBurst(trial: Trial, clients: Client[]): Promise<void> {
  const latches = await openLatches(trial, clients);
  trial.loop(() =>
    Promise.all(
      latches.flatMap((latch) => times(trial.job.tasks, () => trial.timed(() => latch.countDown()))),
    ),
  );
}

export async function counter(trial: Trial, clients: Client[]): Promise<void> {
  const counters = clients.map((client) => new AtomicLong(client, trial.job.root));
  await trial.attach(counters, (each) => each.get());
  const given = new Set<bigint>();
  trial.loopEach(counters, async (each) => given.add(await trial.timed(() => each.incrementAndGet())));
  trial.check(async () => {
    assert.equal(given.size, trial.ops, 'a number was given twice');
    assert.equal(await counters[0]!.get(), BigInt(trial.ops));
  });
}

/** Each task puts an item and takes one, so the queue's length is the same for a fast side and a slow one. */
export async function queue(trial: Trial, clients: Client[]): Promise<void> {
  const queues = clients.map((client) => new BlockingQueue<number>(client, trial.job.root));
  await trial.attach(queues, (each) => each.size());
  const untaken = new Set<number>();
  let next = 0;
  trial.loopEach(queues, (each) =>
    trial.timed(async () => {
      untaken.add(++next);
      await each.put(next);
      assert.ok(untaken.delete(await each.take()), 'an item was taken twice');
    }),
  );
  trial.check(async () => assert.deepEqual([untaken.size, await queues[0]!.size()], [0, 0]));
}

/** Every client publishes and subscribes. An operation ends when the last subscriber has the message. */
export async function topic(trial: Trial, clients: Client[]): Promise<void> {
  const topics = clients.map((client) => new Topic<number>(client, trial.job.root));
  const deliveries = new Map<number, () => void>();
  const failures: ((error: unknown) => void)[] = [];
  const logs = topics.map((each) => {
    const log: number[] = [];
    each.messages$.subscribe({
      next(message) {
        log.push(message);
        deliveries.get(message)?.();
      },
      error: (error: unknown) => failures.forEach((fail) => fail(error)),
    });
    return log;
  });
  await Promise.all(topics.map((each) => each.ready()));
  let next = 0;
  trial.loopEach(topics, async (each) => {
    const message = next++;
    let unaware = topics.length;
    const delivered = new Promise<void>((resolve, reject) => {
      failures.push(reject);
      deliveries.set(message, () => --unaware === 0 && resolve());
    });
    await trial.timed(() => Promise.all([each.publish(message), delivered]));
    deliveries.delete(message);
  });
  trial.check(() => {
    assert.deepEqual(
      logs[0]!.toSorted((a, b) => a - b),
      times(trial.ops, (message) => message),
    );
    for (const log of logs) assert.deepEqual(log, logs[0]);
  });
}
