/** The two versions exclude each other, on the same paths. */
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import type { Hold, Lock, WaitOptions } from 'zookeeper-concurrent';
import { Gauge, repeat, started } from '../faults/calls.js';
import { roundTrips, untilInLine } from '../support/waiting.js';
import { inBothOrders, type Meeting, type Side } from './releases.js';

const ROUNDS = 40;

interface Holdable {
  take(): Promise<Hold>;
  tryHold(options?: WaitOptions): Promise<Hold | null>;
  /** Gives whether it was had, and lets go at once. */
  tryBriefly(): Promise<boolean>;
}

function lockAsHoldable({ Task }: Side, lock: Lock): Holdable {
  return {
    take: () => lock.lock(),
    tryHold: (options) => lock.tryHold(options),
    tryBriefly: () => Task.run(async () => (await lock.tryLock()) && (await lock.unlock(), true)),
  };
}

type Make = (side: Side, path: string, fair?: boolean) => Holdable;

const mutex: Make = (side, path, fair) =>
  lockAsHoldable(side, new side.ReentrantLock(side.zk, path, { fair }));
const writer: Make = (side, path, fair) =>
  lockAsHoldable(side, new side.ReadWriteLock(side.zk, path, { fair }).writeLock());
const reader: Make = (side, path, fair) =>
  lockAsHoldable(side, new side.ReadWriteLock(side.zk, path, { fair }).readLock());
const twoOfThree: Make = ({ Semaphore, zk }, path, fair) => {
  const semaphore = new Semaphore(zk, path, 3, { fair });
  return {
    take: () => semaphore.acquire(2),
    tryHold: (options) => semaphore.tryHold(2, options),
    tryBriefly: async () => (await semaphore.tryAcquire(2)) && (await semaphore.release(2), true),
  };
};
const storeSize = ({ path, first }: Meeting) => new first.Semaphore(first.zk, path, 3).setPermits(3);

const RIVALS: { name: string; ours: Make; theirs: Make; prepare?: (meeting: Meeting) => Promise<void> }[] = [
  { name: 'a lock', ours: mutex, theirs: mutex },
  { name: 'two writers', ours: writer, theirs: writer },
  { name: 'a writer and a reader', ours: writer, theirs: reader },
  { name: 'a reader and a writer', ours: reader, theirs: writer },
  { name: 'permits, with no size stored beforehand', ours: twoOfThree, theirs: twoOfThree },
  { name: 'permits, with a stored size', ours: twoOfThree, theirs: twoOfThree, prepare: storeSize },
];

inBothOrders((meet) => {
  describe.each(RIVALS)('$name', ({ ours, theirs, prepare }) => {
    async function arrange() {
      const meeting = await meet();
      await prepare?.(meeting);
      return meeting;
    }

    test.each(['take', 'tryHold'] as const)(
      'a hold from %s keeps out waiters and both kinds of try',
      async (how) => {
        const { path, first, second } = await arrange();
        const [holder, rival] = [ours(first, path), theirs(second, path)];
        const hold = (await holder[how]())!;

        expect([
          await rival.tryBriefly(),
          await rival.tryHold(),
          await rival.tryHold({ timeout: 30 }),
        ]).toEqual([false, null, null]);
        const turn = started(rival.take());
        await untilInLine(first.zk, path, 2);
        await roundTrips(second.zk);
        expect([turn.settled, hold.isValid()]).toEqual([false, true]);
        await hold.release();
        await (await turn.result).release();
        expect(await rival.tryBriefly()).toBe(true);
      },
    );

    test('under contention, by waiters and by tries, the two never hold at once', async () => {
      const { path, first, second } = await arrange();
      const inside = new Map([first, second].map((side) => [side, 0]));
      const peak = { sides: 0, exclusive: 0 };
      const work = async (side: Side, make: Make, index: number) => {
        const holdable = make(side, path, index === 0);
        const take = [
          () => holdable.take(),
          () => holdable.take(),
          () => holdable.tryHold(),
          () => holdable.tryHold({ timeout: 5 }),
        ][index % 4]!;
        for (let round = 0; round < ROUNDS; round++) {
          await using hold = await take();
          if (!hold) continue;
          inside.set(side, inside.get(side)! + 1);
          peak.sides = Math.max(peak.sides, [...inside.values()].filter(Boolean).length);
          if (make !== reader) peak.exclusive = Math.max(peak.exclusive, inside.get(side)!);
          await side.zk.exists('/');
          inside.set(side, inside.get(side)! - 1);
        }
      };

      await Promise.all([repeat(6, (i) => work(first, ours, i)), repeat(6, (i) => work(second, theirs, i))]);

      expect(peak).toEqual({ sides: 1, exclusive: 1 });
    });
  });

  test('fair waiters are served in order, with rising tokens, and each sees the others in line', async () => {
    const { path, first, second } = await meet();
    const lockOf = ({ ReentrantLock, zk }: Side) => new ReentrantLock(zk, path, { fair: true });
    const hold = await lockOf(first).lock();
    const tokens: Promise<bigint>[] = [];
    for (const side of [second, first, second, second, first]) {
      tokens.push(lockOf(side).withLock(({ fencingToken }) => fencingToken));
      await untilInLine(first.zk, path, tokens.length + 1);
    }
    const { holders, waiters } = await firstValueFrom(lockOf(second).state$);
    expect([...holders, ...waiters].map(({ name }) => name).join(' ')).toBe(
      'first second first second second first',
    );

    await hold.release();

    const granted = [hold.fencingToken, ...(await Promise.all(tokens))];
    expect(granted).toEqual([...new Set(granted)].sort((a, b) => Number(a - b)));
  });

  test("readers share, and a downgrade lets the other's readers in but not its writer", async () => {
    const { path, first, second } = await meet();
    const lock = new first.ReadWriteLock(first.zk, path);
    const owner = new first.Task();
    const written = await owner.run(() => lock.writeLock().lock());
    const reading = started(reader(second, path).take());
    await untilInLine(first.zk, path, 2);
    const writing = started(writer(second, path).take());
    await untilInLine(first.zk, path, 3);

    const read = await owner.run(() => lock.readLock().lock());
    await written.release();

    await (await reading.result).release();
    await roundTrips(second.zk);
    expect(writing.settled).toBe(false);
    await read.release();
    await (await writing.result).release();
  });

  test('permits add up across the two, under contention and resizes by both', async () => {
    const { path, first, second } = await meet();
    const gauge = new Gauge(first.zk);
    const semaphoreOf = ({ Semaphore, zk }: Side) => new Semaphore(zk, path, 4);
    const use = async (side: Side, permits: number) => {
      const semaphore = semaphoreOf(side);
      for (let round = 0; round < ROUNDS; round++) {
        await semaphore.withPermits(permits, () => gauge.use(permits));
        if (permits === 2 && round % 10 === 5) await semaphore.setPermits(round % 20 === 5 ? 2 : 4);
      }
    };

    await Promise.all([first, second].flatMap((side) => [1, 1, 1, 2].map((permits) => use(side, permits))));

    expect(gauge.peak).toBeLessThanOrEqual(4);
    expect([
      await semaphoreOf(first).availablePermits(),
      await semaphoreOf(second).availablePermits(),
    ]).toEqual([4, 4]);
  });

  test("a partial release and a raised size each wake the other's waiter, and a lowered size evicts nobody", async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(
      ({ Semaphore, zk }) => new Semaphore(zk, path, 3, { fair: true }),
    );
    await using hold = await ours!.acquire(3);
    const one = started(theirs!.acquire());
    await untilInLine(first.zk, path, 2);
    const two = started(theirs!.acquire(2));
    await untilInLine(first.zk, path, 3);

    await ours!.release(1);
    await using _one = await one.result;
    await roundTrips(second.zk);
    expect(two.settled).toBe(false);
    await ours!.setPermits(5);
    await using _two = await two.result;
    await theirs!.setPermits(1);

    expect([hold.isValid(), await ours!.availablePermits(), await theirs!.availablePermits()]).toEqual([
      true,
      -4,
      -4,
    ]);
  });

  test("destroying a semaphore whose size is stored dismisses the other's waiter", async () => {
    const { path, first, second } = await meet();
    const semaphore = new first.Semaphore(first.zk, path, 1);
    await semaphore.setPermits(0);
    const waiter = started(semaphore.acquire());
    await untilInLine(second.zk, path, 1);

    await new second.Semaphore(second.zk, path, 1).destroy();

    await expect(waiter.result).rejects.toThrow(first.DestroyedError);
  });

  test('a candidate sees who leads, and takes over only when that one steps down', async () => {
    const { path, first, second } = await meet();
    const [ours, theirs] = [first, second].map(({ LeaderElection, zk }) => new LeaderElection(zk, path));
    const { succession } = await ours!.lead(async () => {
      const succession = started(theirs!.lead(() => ours!.getLeader()));
      await untilInLine(first.zk, path, 2);
      await roundTrips(second.zk);
      expect([await theirs!.getLeader(), succession.settled]).toEqual(['first', false]);
      return { succession };
    });

    expect(await succession.result).toBe('second');
  });

  test('under contention there is one leader at a time', async () => {
    const { path, first, second } = await meet();
    const gauge = new Gauge(first.zk);
    const stand = async ({ LeaderElection, zk }: Side) => {
      const election = new LeaderElection(zk, path);
      for (let round = 0; round < ROUNDS; round++) await election.lead(() => gauge.use());
    };

    await Promise.all([first, second, first, second].map(stand));

    expect(gauge.peak).toBe(1);
  });

  describe.each([
    { name: 'a named condition', id: 'not empty' },
    { name: 'an unnamed condition', id: undefined },
  ])('$name', ({ id }) => {
    const monitorOf = ({ ReentrantLock, zk }: Side, path: string) => {
      const lock = new ReentrantLock(zk, path);
      return { lock, condition: lock.newCondition(id) };
    };

    test("signal wakes the longest of the other's waiters, and signalAll the rest of both", async () => {
      const { path, first, second } = await meet();
      const { lock, condition } = monitorOf(second, path);
      const countWaiters = () => lock.withLock(() => lock.getWaitQueueLength(condition));
      const waiters: { result: Promise<void> }[] = [];
      for (const side of [first, second, first]) {
        const theirs = monitorOf(side, path);
        waiters.push(started(theirs.lock.withLock(() => theirs.condition.await())));
        await expect.poll(countWaiters).toBe(waiters.length);
      }

      await lock.withLock(() => condition.signal());
      await waiters[0]!.result;
      expect(await countWaiters()).toBe(2);
      await lock.withLock(() => condition.signalAll());
      await Promise.all(waiters.map(({ result }) => result));
    });

    test('the two take strict turns through it', async () => {
      const { path, first, second } = await meet();
      const turns: number[] = [];
      const play = async (side: Side, parity: number) => {
        const { lock, condition } = monitorOf(side, path);
        for (let round = 0; round < ROUNDS / 2; round++) {
          await lock.withLock(async () => {
            while (turns.length % 2 !== parity) await condition.await();
            turns.push(parity);
            await condition.signal();
          });
        }
      };

      await Promise.all([first, second].map(play));

      expect(turns.join('')).toBe('01'.repeat(ROUNDS / 2));
    });
  });
});
