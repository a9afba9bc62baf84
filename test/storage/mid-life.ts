/** Puts one primitive of every kind into the middle of its life. written.json is what this leaves stored. */
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  CompletableFuture,
  ConcurrentMap,
  CountDownLatch,
  CyclicBarrier,
  ExecutorService,
  Group,
  LeaderElection,
  Mutex,
  Phaser,
  RateLimiter,
  ReadWriteLock,
  ReentrantLock,
  ScheduledExecutorService,
  Semaphore,
  Task,
  TimeUnit,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { HookedPhaser } from '../support/hooked-phaser.js';
import { untilInLine } from '../support/waiting.js';
import { started } from '../faults/calls.js';
import { until } from '../support/world.js';

export const ROOT = '/app';
export const CENTURY_MS = 36_525 * 86_400_000;
export const TEXT = { encode: (value: string) => value, decode: (data: Buffer) => data.toString() };

/** Starts a body that never ends, and resolves once it is running. */
function keepRunning(start: (body: () => Promise<never>) => Promise<unknown>): Promise<void> {
  return new Promise((running, failed) => start(() => new Promise(() => running())).catch(failed));
}

async function lines(zk: Client) {
  const lock = new ReentrantLock(zk, `${ROOT}/lock`, { fair: true });
  for (const [name, node] of [
    ['not empty', 'not%20empty'],
    [undefined, '#1'],
  ]) {
    started(lock.withLock(() => lock.newCondition(name).await()));
    await untilInLine(zk, `${ROOT}/lock/~conditions/${node}`, 1);
  }
  await new Task().run(() => lock.lock());
  started(lock.lock());
  await untilInLine(zk, `${ROOT}/lock`, 2);

  const rw = new ReadWriteLock(zk, `${ROOT}/downgraded`, { fair: true });
  const owner = new Task();
  await owner.run(() => rw.writeLock().lock());
  started(rw.writeLock().lock());
  await untilInLine(zk, `${ROOT}/downgraded`, 2);
  await owner.run(() =>
    rw
      .readLock()
      .lock()
      .then(() => rw.writeLock().unlock()),
  );

  const mutex = new Mutex(zk, `${ROOT}/nested`);
  started(mutex.withLock(() => mutex.lock({ label: 'outer' }), { label: 'outer' }));

  await keepRunning((body) => new LeaderElection(zk, `${ROOT}/election`, { id: 'first' }).lead(body));
}

async function semaphores(zk: Client) {
  const leased = new Semaphore(zk, `${ROOT}/leased`, 5, { fair: true });
  await leased.acquire(4);
  await leased.release(1);
  await leased.setPermits(2);
  started(leased.acquire());
  await untilInLine(zk, `${ROOT}/leased`, 2);

  await new Semaphore(zk, `${ROOT}/unsized`, 3).tryHold(2);

  const ownerless = new Semaphore(zk, `${ROOT}/ownerless`, 3, { leased: false });
  await ownerless.acquire(2);
  started(ownerless.acquire(2));
  await untilInLine(zk, `${ROOT}/ownerless/~waiters-*`, 1);
}

async function barriers(zk: Client) {
  const barrier = new CyclicBarrier(zk, `${ROOT}/barrier`, 2);
  await Promise.all([barrier.await(), barrier.await()]);
  await started(barrier.await(0, TimeUnit.SECONDS)).result.catch(() => barrier.reset());
  started(barrier.await());
  await until(async () => (await barrier.getNumberWaiting()) === 1);

  await Promise.allSettled([new CyclicBarrier(zk, `${ROOT}/broken`, 2).await(0, TimeUnit.SECONDS)]);
  await keepRunning((body) => new CyclicBarrier(zk, `${ROOT}/tripping`, 1, body).await());
}

async function phasers(zk: Client) {
  const phaser = new Phaser(zk, `${ROOT}/phaser`, 3);
  await Promise.all([phaser.arrive(), phaser.arrive(), phaser.arriveAndDeregister()]);
  started(phaser.arriveAndAwaitAdvance());
  await until(async () => (await phaser.getArrivedParties()) === 1);

  await new Phaser(zk, `${ROOT}/terminated`, 2).forceTermination();
  const advancing = (hook) => new HookedPhaser(zk, `${ROOT}/advancing`, 1, hook);
  await Promise.allSettled([advancing(() => Promise.reject(new Error('no'))).arrive()]);
  await keepRunning((body) => advancing(body).awaitAdvance(0));
}

async function futures(zk: Client) {
  await new CompletableFuture(zk, `${ROOT}/pending`).isDone();
  await new CompletableFuture(zk, `${ROOT}/completed`).complete({ rows: 3 });
  await new CompletableFuture(zk, `${ROOT}/encoded`, { codec: TEXT }).complete('text');
  await new CompletableFuture(zk, `${ROOT}/void`).complete(undefined);
  await new CompletableFuture(zk, `${ROOT}/failed`).completeExceptionally(new RangeError('too far'));
  await new CompletableFuture(zk, `${ROOT}/cancelled`).cancel();
}

async function maps(zk: Client) {
  const map = new ConcurrentMap(zk, `${ROOT}/map`);
  for (const key of ['/shop', 'long'.repeat(64), 'removed']) await map.put(key, { visits: 1 });
  await map.put('/shop', { visits: 2 });
  await map.remove('removed');
  await new ConcurrentMap(zk, `${ROOT}/map`, { codec: TEXT }).put('encoded', 'text');
  await keepRunning((body) => map.computeIfAbsent('computing', body));
}

async function limiters(zk: Client) {
  const limiter = new RateLimiter(zk, `${ROOT}/limiter`, 0.001, { burst: 3 });
  await Promise.all([limiter.acquire(2), limiter.tryAcquire(2)]);
  await new RateLimiter(zk, `${ROOT}/rerated`, 5).setRate(0.5);
}

async function queues(zk: Client) {
  const queue = new BlockingQueue(zk, `${ROOT}/queue`, { capacity: 2 });
  await new BlockingQueue(zk, `${ROOT}/queue`, { capacity: 2, codec: TEXT }).put('not JSON');
  await Promise.allSettled([queue.take()]);
  await queue.put('claimed');
  await keepRunning((body) => queue.withItem(body));
  await queue.put('returned');
  const refuse = () => Promise.allSettled([queue.withItem(() => Promise.reject(new Error('no')))]);
  await refuse();
  // A returned item goes back even to a queue that has filled meanwhile.
  const fill = () => queue.put({ waiting: 1 }).then(() => queue.put({ waiting: 2 }));
  await Promise.allSettled([queue.withItem(() => fill().then(() => Promise.reject(new Error('no'))))]);
  started(queue.put('blocked'));
  await untilInLine(zk, `${ROOT}/queue/~putters-*`, 1);

  started(new BlockingQueue(zk, `${ROOT}/empty`).take());
  await untilInLine(zk, `${ROOT}/empty/~takers-*`, 1);
}

async function values(zk: Client) {
  const latch = new CountDownLatch(zk, `${ROOT}/latch`, 4);
  await latch.countDown();
  await latch.countDown({ id: 'shard/1.a' });
  await new AtomicLong(zk, `${ROOT}/long`, 2n ** 62n).incrementAndGet();
  await new AtomicReference<object>(zk, `${ROOT}/json`, {}).set({ colour: 'red' });
  await new AtomicReference(zk, `${ROOT}/bytes`, '', { codec: TEXT }).set('text');
  const topic = new Topic(zk, `${ROOT}/topic`, { retain: 2 });
  for (const message of ['dropped', 'kept', 'latest']) await topic.publish(message);
  await new Topic(zk, `${ROOT}/bounded`).publish('only');
}

async function executors(zk: Client) {
  const jobs = new ExecutorService<string, string>(zk, `${ROOT}/executor`, {
    capacity: 9,
    keepResults: CENTURY_MS,
  });
  const submit = (id: string) => jobs.submit(id, { id, attempts: id === 'failed' ? 1 : 2, backoff: 0 });
  await (await submit('cancelled')).cancel();
  for (const id of ['completed', 'failed', 'running', 'waiting']) await submit(id);
  await keepRunning((body) =>
    jobs.work((id) => {
      if (id === 'failed') throw new RangeError('too far');
      return id === 'running' ? body() : 'result';
    }),
  );

  const scheduler = new ScheduledExecutorService(zk, `${ROOT}/scheduler`);
  const done = await scheduler.scheduleWithFixedDelay('done', () => {}, 0, CENTURY_MS, TimeUnit.MILLISECONDS);
  await until(async () => (await done.getDelay(TimeUnit.DAYS)) > 0);
  await done.withdraw();
  await (
    await scheduler.scheduleCron('new year', () => {}, '0 0 1 1 *', { timezone: 'Europe/Oslo' })
  ).withdraw();
  await keepRunning((body) =>
    scheduler.scheduleAtFixedRate('running', body, 0, CENTURY_MS, TimeUnit.MILLISECONDS),
  );
}

export async function arrange(zk: Client, expire: () => Promise<void>): Promise<void> {
  const group = new Group(zk, `${ROOT}/group`);
  await group.join('rejoined', { port: 80 });
  // Without another child the folder might be reaped, and its numbers start again.
  const anchor = await zk.create(`${ROOT}/group/anchor`);
  await expire();
  await group.awaitSize(1);
  await zk.delete(anchor);
  await group.join('plain');
  for (const part of [
    lines,
    semaphores,
    barriers,
    phasers,
    futures,
    maps,
    limiters,
    queues,
    values,
    executors,
  ])
    await part(zk);
}
