/** The process that the tour kills. It takes each lock that is named on its standard input, and keeps it. */
import { createInterface } from 'node:readline';
import { connect, ReentrantLock } from 'zookeeper-concurrent';

const { ZOOKEEPER_CONNECT, NAME, SESSION_TIMEOUT_MS } = process.env;
await using zk = await connect(ZOOKEEPER_CONNECT!, {
  name: NAME,
  sessionTimeout: Number(SESSION_TIMEOUT_MS),
});

for await (const path of createInterface(process.stdin)) {
  const hold = await new ReentrantLock(zk, path).lock();
  console.log(`token ${hold.fencingToken}`);
}
