/** The workloads of locks and semaphores. A client's tasks share one object, as a service's handlers would. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  type Client,
  type Hold,
  type Lock,
} from 'zookeeper-concurrent';
import { KEYS } from '../protocol.js';
import { times } from '../statistics.js';
import { holding, PERMITS, Room, type Guard } from './room.js';
import type { Trial } from './trial.js';

const WRITER_WEIGHT = 1000;
const LONER_PAUSE_MS = 5;

const sharedClockMs = (): number => Number(process.hrtime.bigint()) / 1e6;

function guardOf({ job }: Trial, lock: Lock<Hold>): Guard {
  return job.scoped ? (body) => lock.withLock(body) : holding(() => lock.lock());
}

function lockAt({ job }: Trial, client: Client, path = job.root): ReentrantLock {
  return new ReentrantLock(client, path, { fair: job.fair });
}

function checkFree(trial: Trial, locks: readonly ReentrantLock[]): void {
  trial.check(async () => {
    const locked = await Promise.all(locks.map((each) => each.isLocked()));
    assert.ok(!locked.includes(true), 'a lock is still held');
  });
}

export function lock(trial: Trial, clients: Client[]): void {
  const room = new Room(trial);
  const locks = clients.map((client) => lockAt(trial, client));
  trial.loopEach(
    locks.map((each) => guardOf(trial, each)),
    (guard) => room.visit(guard),
  );
  checkFree(trial, locks);
}

export function keys(trial: Trial, [client]: Client[]): void {
  const locks = times(trial.job.tasks, (key) => lockAt(trial, client!, `${KEYS}/${key}`));
  for (const each of locks) {
    const [room, guard] = [new Room(trial), guardOf(trial, each)];
    trial.loop(() => room.visit(guard));
  }
  checkFree(trial, locks);
}

export async function semaphore(trial: Trial, clients: Client[]): Promise<void> {
  const { root, fair, scoped } = trial.job;
  const room = new Room(trial, PERMITS);
  const semaphores = clients.map((client) => new Semaphore(client, root, PERMITS, { fair }));
  await Promise.all(semaphores.map((each) => each.availablePermits()));
  const guards = semaphores.map((each): Guard =>
    scoped ? (body) => each.withPermits(1, body) : holding(() => each.acquire()),
  );
  trial.loopEach(guards, (guard) => room.visit(guard));
  trial.check(async () => assert.equal(await semaphores[0]!.availablePermits(), PERMITS));
}

export function readWrite(trial: Trial, clients: Client[]): void {
  const room = new Room(trial, WRITER_WEIGHT);
  const locks = clients.map((client) => new ReadWriteLock(client, trial.job.root, { fair: trial.job.fair }));
  trial.loopEach(
    locks.map((each) => ({ read: guardOf(trial, each.readLock()), write: guardOf(trial, each.writeLock()) })),
    ({ read, write }) => (Math.random() < 0.1 ? room.visit(write, WRITER_WEIGHT) : room.visit(read)),
  );
  trial.check(async () =>
    assert.deepEqual([await locks[0]!.getReadLockCount(), await locks[0]!.isWriteLocked()], [0, false]),
  );
}

/** Every task queues behind a holder beforehand, so only the hand-overs are timed. */
export async function line(trial: Trial, clients: Client[]): Promise<void> {
  const room = new Room(trial);
  const gate = lockAt(trial, clients[0]!);
  const hold = await gate.lock();
  const visits = clients.flatMap((client) =>
    times(trial.job.tasks, () => room.visit(guardOf(trial, lockAt(trial, client)))),
  );
  while ((await gate.getQueueLength()) < visits.length) await sleep(20);
  // A session answers in order. After a few round trips each waiter has its list and has set its watch.
  for (let trip = 0; trip < 3; trip++) await Promise.all(clients.map((client) => client.exists('/')));
  trial.once(() => Promise.all([hold.release(), ...visits]));
  checkFree(trial, [gate]);
}

export function heldLocks(trial: Trial, [client]: Client[]): void {
  const locks = times(trial.job.tasks, (key) => lockAt(trial, client!, `${trial.job.root}/${key}`));
  trial.once(async () => {
    const holds = await Promise.all(locks.map((each) => trial.timed(() => each.lock())));
    assert.ok(
      holds.every((hold) => hold.isValid()),
      'a hold was lost',
    );
    await Promise.all(holds.map((hold) => hold.release()));
  });
  checkFree(trial, locks);
}

/** Notes when each hold began and ended, for comparison with those of another process. */
function traced(trial: Trial, guard: Guard): Guard {
  return (body) => {
    const askedMs = sharedClockMs();
    return guard(async () => {
      const grantedMs = sharedClockMs();
      await body();
      trial.spans.push({ askedMs, grantedMs, leftMs: sharedClockMs() });
    });
  };
}

export function hammer(trial: Trial, [client]: Client[]): void {
  const room = new Room(trial);
  trial.loopEach([traced(trial, guardOf(trial, lockAt(trial, client!)))], (guard) => room.visit(guard));
}

export function loner(trial: Trial, [client]: Client[]): void {
  const [room, guard] = [new Room(trial), traced(trial, guardOf(trial, lockAt(trial, client!)))];
  trial.loop(async () => {
    await sleep(LONER_PAUSE_MS);
    await room.visit(guard);
  });
}
