/** Each op of the format, as a call of the public API. */
import { firstValueFrom } from 'rxjs';
import {
  BlockingQueue,
  ConcurrentMap,
  CountDownLatch,
  CyclicBarrier,
  Phaser,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
  TimeUnit,
  type AbortOptions,
  type Client,
  type Condition,
  type Lock,
  type Task,
} from 'zookeeper-concurrent';
import { HookedPhaser } from '../../support/hooked-phaser.js';
import { until } from '../../support/world.js';
import { map } from './map.js';
import { queue } from './queue.js';
import type { Scenario } from './scenario.js';

type Op = (args: readonly any[], options: AbortOptions) => unknown;

export interface Subject {
  readonly ops: Readonly<Record<string, Op>>;
  /** How many the ensemble shows as queued, where it shows that. */
  readonly queued?: () => Promise<number>;
}

/** A lock or a semaphore names only its own client's Tasks and holds, so the JDK's answer is that of all clients together. */
export interface Fleet {
  /** Each client's object. */
  readonly objects: any[];
  readonly taskOf: (actor: string) => Task;
}

export interface Setting {
  readonly fleet: Fleet;
  readonly client: Client;
  readonly path: string;
  readonly leased: boolean;
  readonly onAction: () => void;
}

const MS = TimeUnit.MILLISECONDS;

class ActionError extends Error {}

export function subjectOf(
  { primitive, args }: Scenario,
  { client, path, leased, fleet, onAction }: Setting,
): Subject {
  const action = () => {
    onAction();
    if (args[1] === 'throw') throw new ActionError();
  };
  const foreign = new ReentrantLock(client, `${path}-foreign`).newCondition();
  switch (primitive) {
    case 'CountDownLatch':
      return latch(new CountDownLatch(client, path, args[0]));
    case 'CyclicBarrier':
      return barrier(new CyclicBarrier(client, path, args[0], args[1] && action));
    case 'Phaser':
      return phaser(
        args.length === 1
          ? new Phaser(client, path, args[0])
          : new HookedPhaser(client, path, args[0], (phase) => (action(), phase === args[1])),
      );
    case 'BlockingQueue':
      return queue(new BlockingQueue(client, path, { capacity: args[0] }));
    case 'ConcurrentMap':
      return map(new ConcurrentMap(client, path), onAction, ActionError);
    case 'Semaphore':
      return semaphore(new Semaphore(client, path, args[0], { fair: args[1], leased }), fleet);
    case 'ReentrantLock':
      return mutex(new ReentrantLock(client, path, { fair: args[0] }), foreign, fleet);
    case 'ReentrantReadWriteLock':
      return readWrite(new ReentrantReadWriteLock(client, path, { fair: args[0] }), foreign, fleet);
    default:
      throw new Error(`unknown primitive ${primitive}`);
  }
}

/** Methods that take exactly Java's arguments. */
function plain(target: any, ...methods: string[]): Record<string, Op> {
  return Object.fromEntries(
    methods.map((method): [string, Op] => [method, (args) => target[method](...args)]),
  );
}

function awaitOn(
  target: CountDownLatch | CyclicBarrier | Condition,
  ms: number | undefined,
  options: AbortOptions,
) {
  return ms === undefined ? target.await(options) : target.await(ms, MS, options);
}

/** Java gives nothing where we give a hold. */
async function noResult(acquired: Promise<unknown>): Promise<void> {
  await acquired;
}

function latch(it: CountDownLatch): Subject {
  return {
    ops: {
      ...plain(it, 'countDown', 'getCount'),
      await: ([ms], options) => awaitOn(it, ms, options),
      toString: async () => `[Count = ${await firstValueFrom(it.count$)}]`,
    },
  };
}

function barrier(it: CyclicBarrier): Subject {
  return {
    queued: () => it.getNumberWaiting(),
    ops: {
      ...plain(it, 'reset', 'isBroken', 'getParties', 'getNumberWaiting'),
      await: ([ms], options) => awaitOn(it, ms, options),
    },
  };
}

function phaser(it: Phaser): Subject {
  return {
    ops: {
      ...plain(it, 'register', 'bulkRegister', 'arrive', 'arriveAndDeregister', 'arriveAndAwaitAdvance'),
      ...plain(it, 'awaitAdvance', 'forceTermination', 'isTerminated', 'getPhase'),
      ...plain(it, 'getRegisteredParties', 'getArrivedParties', 'getUnarrivedParties'),
      awaitAdvanceInterruptibly: ([phase, ms], options) =>
        ms === undefined
          ? it.awaitAdvanceInterruptibly(phase, options)
          : it.awaitAdvanceInterruptibly(phase, ms, MS, options),
      toString: () => it.getPhase().then(() => /\[.*(?=, as last seen)/.exec(String(it))![0] + ']'),
    },
  };
}

function semaphore(it: Semaphore<boolean>, fleet: Fleet): Subject {
  const state = () => firstValueFrom(it.state$);
  return {
    queued: () => it.getQueueLength(),
    ops: {
      ...plain(it, 'release', 'reducePermits', 'drainPermits', 'availablePermits'),
      ...queueOps(it, fleet),
      acquire: ([n], options) => noResult(n === undefined ? it.acquire(options) : it.acquire(n, options)),
      acquireUninterruptibly: (args) => noResult(it.acquireUninterruptibly(...args)),
      tryAcquire: (args, options) =>
        args.length < 2 ? it.tryAcquire(...(args as [])) : it.tryAcquire(args[0], args[1], MS, options),
      // How leased permits say what Java's release says when it exceeds what is held.
      async releaseAndGrow([held, extra]) {
        await it.setPermits((await state()).permits + extra);
        await it.release(held);
      },
      // How leased permits come to a negative count: someone holds more than the size.
      async runUpDebt([debt]) {
        await it.setPermits(debt);
        await it.acquire(debt);
        await it.setPermits(0);
      },
      toString: () => it.availablePermits().then(() => `[${/Permits = -?\d+/.exec(String(it))![0]}]`),
    },
  };
}

function mutex(it: ReentrantLock, foreign: Condition, fleet: Fleet): Subject {
  return {
    queued: () => it.getQueueLength(),
    ops: {
      ...plain(it, 'isLocked'),
      ...lockOps(it, ''),
      ...queueOps(it, fleet),
      ...conditionOps(it, it, foreign),
      toString: () => describeOwner(fleet.objects),
    },
  };
}

function readWrite(it: ReentrantReadWriteLock, foreign: Condition, fleet: Fleet): Subject {
  return {
    queued: () => it.getQueueLength(),
    ops: {
      ...plain(it, 'getReadLockCount', 'getReadHoldCount', 'getWriteHoldCount'),
      ...plain(it, 'isWriteLocked', 'isWriteLockedByCurrentThread'),
      ...lockOps(it.readLock(), 'readLock.'),
      ...lockOps(it.writeLock(), 'writeLock.'),
      ...queueOps(it, fleet),
      ...conditionOps(it, it.writeLock(), foreign),
      // Gives what it last saw, once that is the JDK's count or has had long enough to become so.
      async settledReadLockCount([wanted]) {
        let count;
        await until(async () => (count = await it.getReadLockCount()) === wanted, 10_000).catch(
          () => undefined,
        );
        return count;
      },
      toString: () => `[${totalOf(fleet.objects, 'Write locks')}, ${totalOf(fleet.objects, 'Read locks')}]`,
      'readLock.toString': () =>
        `[${totalOf(
          fleet.objects.map((each) => each.readLock()),
          'Read locks',
        )}]`,
      'writeLock.toString': () => describeOwner(fleet.objects.map((each) => each.writeLock())),
    },
  };
}

/** Only the calls that Java lets an interrupt end are given the signal. */
function lockOps(lock: Lock, prefix: string): Record<string, Op> {
  const ops: Record<string, Op> = {
    ...plain(lock, 'unlock', 'getHoldCount', 'isHeldByCurrentThread'),
    lock: () => noResult(lock.lock()),
    lockInterruptibly: (_, options) => noResult(lock.lockInterruptibly(options)),
    tryLock: ([ms], options) => (ms === undefined ? lock.tryLock() : lock.tryLock(ms, MS, options)),
    newCondition: () => void lock.newCondition(),
  };
  return Object.fromEntries(Object.entries(ops).map(([method, op]) => [prefix + method, op]));
}

function conditionOps(
  it: ReentrantLock | ReentrantReadWriteLock,
  lock: Lock,
  foreign: Condition,
): Record<string, Op> {
  const named = (name: string | null) =>
    name === null ? null! : name === 'foreign' ? foreign : lock.newCondition(name);
  return {
    'condition.await': ([name, ms], options) => awaitOn(named(name), ms, options),
    'condition.awaitNanos': async ([name, ms], options) =>
      (await named(name).awaitNanos(MS.toNanos(ms), options)) > 0 ? 'positive' : 'nonpositive',
    'condition.awaitUntil': ([name, ms], options) =>
      named(name).awaitUntil(new Date(Date.now() + ms), options),
    'condition.awaitUninterruptibly': ([name]) => named(name).awaitUninterruptibly(),
    'condition.signal': ([name]) => named(name).signal(),
    'condition.signalAll': ([name]) => named(name).signalAll(),
    hasWaiters: ([name]) => it.hasWaiters(named(name)),
    getWaitQueueLength: ([name]) => it.getWaitQueueLength(named(name)),
    getWaitingThreads: async ([name]) => namesOf(await it.getWaitingThreads(named(name))),
  };
}

/** It enrols the object in the fleet. */
function queueOps(it: object, { objects, taskOf }: Fleet): Record<string, Op> {
  objects.push(it);
  const askAll = async (method: string, ...args: unknown[]) =>
    (await Promise.all(objects.map((each) => each[method](...args)))).flat();
  return {
    ...plain(it, 'isFair', 'hasQueuedThreads', 'getQueueLength'),
    getOwner: async () => namesOf((await askAll('getOwner')).filter(Boolean)).join() || undefined,
    hasQueuedThread: async ([name]) => (await askAll('hasQueuedThread', name && taskOf(name))).includes(true),
    getQueuedThreads: async () => namesOf(await askAll('getQueuedThreads')),
    getQueuedReaderThreads: async () => namesOf(await askAll('getQueuedReaderThreads')),
    getQueuedWriterThreads: async () => namesOf(await askAll('getQueuedWriterThreads')),
  };
}

function namesOf(tasks: Task[]): string[] {
  return tasks.map(({ name }) => name!).sort();
}

function totalOf(locks: Lock[], what: string): string {
  const counts = locks.map((lock) => Number(new RegExp(`${what} = (\\d+)`).exec(String(lock))![1]));
  return `${what} = ${counts.reduce((sum, count) => sum + count)}`;
}

function describeOwner(locks: object[]): string {
  const held = locks.map(String).filter((text) => !text.includes('[Unlocked '));
  return (
    held.map((text) => `[Locked by thread ${/Locked by Task '(\w+)'/.exec(text)![1]}]`).join() || '[Unlocked]'
  );
}
