/** One of several processes that use all five primitives. Each step is a line appended to a shared file. */
import { appendFileSync } from 'node:fs';
import {
  connect,
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
} from 'zookeeper-concurrent';

const { connectString, journal, name, workers, rounds } = JSON.parse(process.argv[2]!);
const note = (topic, step) => appendFileSync(journal, `${topic} ${step}\n`);

await using zk = await connect(connectString, { name, sessionTimeout: 60_000 });
const lock = new ReentrantLock(zk, '/lock');
const readWrite = new ReentrantReadWriteLock(zk, '/read-write');
const semaphore = new Semaphore(zk, '/semaphore', 2);
const barrier = new CyclicBarrier(zk, '/barrier', workers, () => note('barrier', 'action'));

/** Stays inside for a round trip, which gives an intruder time to show. */
async function visit(topic, step = '') {
  note(topic, `+${step}`);
  await zk.exists('/');
  note(topic, `-${step}`);
}

await new CountDownLatch(zk, '/ready', workers).countDown({ id: name });
await new CountDownLatch(zk, '/start', 1).await();
note('latch', 'passed');

for (let round = 0; round < rounds; round++) {
  await lock.withLock(({ fencingToken }) => visit('lock', String(fencingToken)));
  await semaphore.withPermits(1, () => visit('semaphore'));
  await readWrite.writeLock().withLock(() => visit('read-write', 'write'));
  await readWrite.readLock().withLock(() => visit('read-write', 'read'));
  note('barrier', 'arriving');
  await barrier.await();
}

// Nobody passes this barrier unless all hold the read lock at once.
await readWrite.readLock().withLock(() => new CyclicBarrier(zk, '/readers', workers).await());
