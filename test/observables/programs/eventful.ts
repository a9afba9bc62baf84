/** Goes through grants, refusals, a cut, a lost hold and a close. Only the library could print anything. */
import { firstValueFrom } from 'rxjs';
import { AtomicLong, connect, ReentrantLock, watchData } from 'zookeeper-concurrent';
import { startProxy } from '../../support/proxy.js';

const [connectString, path] = process.argv.slice(2) as [string, string];
await using proxy = await startProxy(connectString);
await using zk = await connect(proxy.connectString, { sessionTimeout: 60_000 });

const watching = watchData(zk, path).subscribe();
const lock = new ReentrantLock(zk, `${path}/lock`);
await Promise.all(Array.from({ length: 50 }, () => lock.withLock(() => firstValueFrom(lock.state$))));
await zk.delete(`${path}/absent`).catch(() => undefined);
proxy.dropReply('multi');
await new AtomicLong(zk, `${path}/counter`).incrementAndGet();
const hold = await lock.lock();
await zk.close();
process.exitCode = hold.signal.aborted && watching.closed ? 0 : 1;
