/** A user's test that fakes the timers, and mostly never moves the clock. */
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  AtomicLong,
  BlockingQueue,
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  Semaphore,
  TimeUnit,
} from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { repeat } from '../faults/calls.js';

const TIMERS = [
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'clearImmediate',
] as const;
const nextTick = process.nextTick.bind(process);
const heldTicks: Parameters<typeof nextTick>[] = [];

/** As Jest does. vitest will not fake `nextTick` in a child process, so that is done by hand. */
function fakeEverything(): void {
  vi.useFakeTimers({ toFake: [...TIMERS, 'Date', 'performance', 'hrtime', 'queueMicrotask'] });
  process.nextTick = (...tick) => void heldTicks.push(tick);
}

function restore(): void {
  vi.useRealTimers();
  process.nextTick = nextTick;
  for (const tick of heldTicks.splice(0)) nextTick(...tick);
}

afterEach(restore);

describe.each([
  { what: 'the defaults', when: 'before', fake: () => vi.useFakeTimers() },
  { what: 'the defaults', when: 'after', fake: () => vi.useFakeTimers() },
  { what: 'everything', when: 'before', fake: fakeEverything },
  { what: 'everything', when: 'after', fake: fakeEverything },
])('with $what faked $when connecting', ({ when, fake }) => {
  async function withClients(body): Promise<void> {
    const ensemble = new MemoryEnsemble();
    if (when === 'before') fake();
    const clients = await repeat(4, () => ensemble.connect());
    if (when === 'after') fake();
    try {
      await body((each) => Promise.all(clients.map(each)), clients, ensemble);
    } finally {
      await Promise.all(clients.map((zk) => zk.close()));
      restore();
    }
  }

  test.each([true, false])('locks exclude, with fair: %s', (fair) =>
    withClients(async (onAll) => {
      let count = 0;
      await onAll((zk) =>
        repeat(5, () =>
          new ReentrantLock(zk, '/lock', { fair }).withLock(async () => {
            const seen = count;
            await zk.exists('/');
            count = seen + 1;
          }),
        ),
      );
      expect(count).toBe(20);
    }),
  );

  test('a contended counter counts, and no busy writer keeps the others out', () =>
    withClients(async (onAll, clients) => {
      let [finished, total] = [0, 0];
      await onAll(async (zk) => {
        const counter = new AtomicLong(zk, '/counter');
        for (let own = 1; finished < clients.length; own++, total++) {
          await counter.incrementAndGet();
          if (own === 20) finished++;
        }
      });
      expect(await new AtomicLong(clients[0], '/counter').get()).toBe(BigInt(total));
    }));

  test('no busy holder keeps the others out', () =>
    withClients(async (onAll, clients) => {
      const served = new Set();
      await onAll((zk) =>
        repeat(2, async () => {
          while (served.size < clients.length)
            await new ReentrantLock(zk, '/lock').withLock(() => served.add(zk));
        }),
      );
      expect(served.size).toBe(4);
    }));

  test('a queue, a semaphore, a latch and a barrier let everyone through', () =>
    withClients(async (onAll) => {
      const taken = await onAll(async (zk, index) => {
        const queue = new BlockingQueue(zk, '/queue', { capacity: 1 });
        const [items] = await Promise.all([repeat(3, () => queue.take()), repeat(3, () => queue.put(index))]);
        await new Semaphore(zk, '/permits', 2).withPermits(2, () => zk.exists('/'));
        const latch = new CountDownLatch(zk, '/latch', 4);
        await Promise.all([latch.await(), latch.countDown()]);
        const barrier = new CyclicBarrier(zk, '/barrier', 4);
        for (let round = 0; round < 3; round++) await barrier.await();
        return items;
      });
      expect(taken.flat().sort((a, b) => a - b)).toEqual([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
    }));

  test('a client comes back from an expiry, and from a partition in the middle of its handshake', () =>
    withClients(async (_, [zk], ensemble) => {
      const hold = await new ReentrantLock(zk, '/lock').lock();
      ensemble.expire(zk);
      expect(hold.signal.aborted).toBe(true);
      expect(await zk.getChildren('/lock')).toEqual([]);
      for (let cuts = 0; cuts < 3; cuts++) {
        ensemble.partition(zk);
        ensemble.heal(zk);
        for (let turns = 0; turns < 5; turns++) await Promise.resolve();
      }
      expect(await zk.exists('/')).not.toBeNull();
    }));

  test('a timeout passes when the test moves the clock', () =>
    withClients(async (_, [holder, waiter]) => {
      const hold = await new ReentrantLock(holder, '/lock').lock();
      const attempt = new ReentrantLock(waiter, '/lock').tryLock(2, TimeUnit.SECONDS);
      await vi.advanceTimersByTimeAsync(2000);
      expect([await attempt, hold.isValid()]).toEqual([false, true]);
    }));
});

test('a client that is closed under fake timers leaves no real one running', async () => {
  const [set, clear] = [vi.spyOn(globalThis, 'setTimeout'), vi.spyOn(globalThis, 'clearTimeout')];
  const zk = await new MemoryEnsemble().connect();
  const started = set.mock.results.map(({ value }) => value);
  vi.useFakeTimers({ shouldClearNativeTimers: false });
  await zk.close();
  vi.useRealTimers();
  const cleared = clear.mock.calls.flat();
  vi.restoreAllMocks();
  expect(started.filter((timer) => !cleared.includes(timer))).toEqual([]);
});
