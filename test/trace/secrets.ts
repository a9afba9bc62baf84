/** Passes secrets through every kind of primitive, under names that try to forge a line. Run it with NODE_DEBUG. */
import * as lib from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';

const SECRET = 'hunter2';
const NUMBER = 424242424242;
const FORGED = '\nforged\r\u001b[2K\u2028forged';
const { MILLISECONDS } = lib.TimeUnit;
const ignore = () => {};
const fail = () => {
  throw Object.assign(new Error(SECRET), { name: SECRET, code: SECRET });
};

const options = {
  name: `web${FORGED}`,
  auth: { scheme: 'digest', credentials: `${SECRET}:${SECRET}` },
  acl: [
    { scheme: 'auth', id: '' },
    { scheme: 'digest', id: `${SECRET}:${SECRET}` },
  ],
};
const address = process.env.ZOOKEEPER_CONNECT;
const zk = await (address
  ? lib.connect(`${address}/secrets`, options)
  : new MemoryEnsemble().connect({ ...options, sasl: { username: SECRET, password: SECRET } }));

await zk.create('/plain', SECRET);
await zk.setData('/plain', Buffer.from(SECRET), { version: 0 });
await zk.transaction([{ op: 'setData', path: '/plain', data: SECRET }]);
await zk.getData('/plain');
await zk.getData(`/bad${FORGED}`).catch(ignore);
await zk.create('/plain', SECRET).catch(ignore);

const mutex = new lib.Mutex(zk, '/mutex');
await mutex.withLock(() => SECRET, { label: FORGED, timeout: 5000 });
await mutex.withLock(fail).catch(ignore);
await mutex.withLock(() => Promise.reject(SECRET)).catch(ignore);
await lib.withLocks([mutex, new lib.ReentrantLock(zk, '/lock')], () => NUMBER);
await new lib.Semaphore(zk, '/permits', 3).withPermits(2, () => NUMBER);
await new lib.LeaderElection(zk, '/leader', { id: SECRET }).lead(() => NUMBER);
await (await new lib.Group(zk, '/group').join(SECRET, SECRET)).leave();
await new lib.AtomicLong(zk, '/long').addAndGet(NUMBER);

for (const [index, value] of [SECRET, NUMBER, { label: SECRET, timeout: NUMBER }].entries()) {
  const reference = new lib.AtomicReference(zk, '/reference');
  await reference.set(value);
  await reference.compareAndSet(value, value);
  await reference.get();
  const map = new lib.ConcurrentMap(zk, '/map');
  await map.put(FORGED, value);
  await map.remove(FORGED);
  const queue = new lib.BlockingQueue(zk, '/queue');
  await queue.offer(value, 5000, MILLISECONDS);
  await queue.poll(5000, MILLISECONDS);
  const future = new lib.CompletableFuture(zk, `/future-${index}`);
  await future.complete(value);
  await future.get();
  await new lib.Topic(zk, '/topic').publish(value);
}

const executor = new lib.ExecutorService(zk, '/jobs');
const stop = new AbortController();
const work = executor.work(fail, { signal: stop.signal });
await (await executor.submit(SECRET, { attempts: 1 })).get().catch(ignore);
stop.abort(SECRET);
await work;
await zk.close();
console.log('done');
