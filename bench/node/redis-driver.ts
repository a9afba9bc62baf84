/** Runs redis-semaphore with its defaults, under which a waiter polls every 10 ms, but with no acquire timeout. */
import assert from 'node:assert/strict';
import { Redis } from 'ioredis';
import { Mutex, Semaphore } from 'redis-semaphore';
import { times } from '../statistics.js';
import { jobs } from './bullmq-shapes.js';
import { holding, PERMITS, Room, type Guard } from './room.js';
import { serve, type Shapes } from './serve.js';
import type { Trial } from './trial.js';

const OPTIONS = { acquireTimeout: Infinity };

/** An object stands for one holder, so each operation makes its own. */
function guardOf(make: () => Mutex | Semaphore): Guard {
  return holding(async () => {
    const lock = make();
    await lock.acquire();
    return lock;
  });
}

function contend(
  trial: Trial,
  clients: Redis[],
  capacity: number,
  make: (redis: Redis) => Mutex | Semaphore,
): void {
  const room = new Room(trial, capacity);
  trial.loopEach(
    clients.map((redis) => guardOf(() => make(redis))),
    (guard) => room.visit(guard),
  );
  checkReleased(trial, clients[0]!);
}

function checkReleased(trial: Trial, redis: Redis): void {
  trial.check(async () => assert.equal(await redis.dbsize(), 0, 'something is still held'));
}

const shapes: Shapes<Redis> = {
  jobs,
  lock: (trial, clients) => contend(trial, clients, 1, (redis) => new Mutex(redis, trial.job.root, OPTIONS)),
  semaphore: (trial, clients) =>
    contend(trial, clients, PERMITS, (redis) => new Semaphore(redis, trial.job.root, PERMITS, OPTIONS)),
  keys(trial, [redis]) {
    times(trial.job.tasks, (key) => {
      const [room, guard] = [new Room(trial), guardOf(() => new Mutex(redis!, `key-${key}`, OPTIONS))];
      trial.loop(() => room.visit(guard));
    });
    checkReleased(trial, redis!);
  },
};

async function open(address: string): Promise<Redis> {
  const redis = new Redis(`redis://${address}`, { lazyConnect: true });
  await redis.connect();
  return redis;
}

await serve(shapes, open, (redis) => redis.quit());
