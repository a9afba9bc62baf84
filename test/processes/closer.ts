/** Closes a client that is holding, waiting and watching. Any timer left behind would last for an hour. */
import {
  connect,
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  Semaphore,
  TimeUnit,
} from 'zookeeper-concurrent';

const { connectString } = JSON.parse(process.argv[2]!);
const zk = await connect(connectString, { sessionTimeout: 3_600_000, connectTimeout: 3_600_000 });
const lock = new ReentrantLock(zk, '/lock');
const barrier = new CyclicBarrier(zk, '/barrier', 2);
await lock.lock();
lock.state$.subscribe();
const waiters = Promise.allSettled([
  lock.tryLock(1, TimeUnit.HOURS),
  new Semaphore(zk, '/semaphore', 0).tryAcquire(1, TimeUnit.HOURS),
  new CountDownLatch(zk, '/latch', 1).await(1, TimeUnit.HOURS),
  barrier.await(1, TimeUnit.HOURS),
]);
while ((await barrier.getNumberWaiting()) === 0);
await zk.close();
console.log(((await waiters) as { reason?: Error }[]).map(({ reason }) => reason?.name).join());
