// Writes to the store under the lock, and sends its fencing token along.
import { connect, HoldLostError, ReentrantLock } from 'zookeeper-concurrent';

const { ZOOKEEPER_CONNECT, NAME, STORE_URL, FREEZE } = process.env;
await using zk = await connect(ZOOKEEPER_CONNECT!, { name: NAME, sessionTimeout: FREEZE ? 2000 : undefined });

try {
  await new ReentrantLock(zk, '/report').withLock(async (hold) => {
    console.log(`holds the lock with token ${hold.fencingToken}`);

    // Checking the hold first would not help: a long pause can fall between any check and the write.
    if (FREEZE) {
      console.log('freezes');
      process.kill(process.pid, 'SIGSTOP');
      console.log(`wakes; isValid() is ${hold.isValid()}, but it writes regardless`);
    }

    const headers = { 'fencing-token': String(hold.fencingToken) };
    const response = await fetch(STORE_URL!, { method: 'PUT', headers, body: `${zk.name}'s report` });
    console.log(response.ok ? 'its write was accepted' : 'its write was refused');
  });
} catch (error) {
  if (!(error instanceof HoldLostError)) throw error;
  console.log(`withLock rejected with ${error.name}`);
}
