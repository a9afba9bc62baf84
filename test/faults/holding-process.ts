/**
 * Holds a lock and a permit, waits at a barrier, and prints its token. Then it blocks on its input, so that no
 * timer runs between a pause and the question that follows it.
 */
import { readSync } from 'node:fs';
import { connect, CyclicBarrier, ReentrantLock, Semaphore } from 'zookeeper-concurrent';

const [connectString, path] = process.argv.slice(2) as [string, string];
const zk = await connect(connectString, { sessionTimeout: 3000 });
const hold = await new ReentrantLock(zk, `${path}/lock`).lock();
const permit = await new Semaphore(zk, `${path}/permits`, 2).acquire();
const barrier = new CyclicBarrier(zk, `${path}/barrier`, 3);
const arrival = barrier.await().catch(() => undefined);
while ((await barrier.getNumberWaiting()) === 0);

const wasValid = hold.isValid();
console.log(String(hold.fencingToken));
readSync(0, Buffer.alloc(16));
const validity = [wasValid, hold.isValid(), permit.isValid()];

const released = await Promise.allSettled([hold.release(), permit.release()]);
console.log(JSON.stringify([...validity, ...released.map((each) => 'reason' in each && each.reason.name)]));
await zk.close();
await arrival;
