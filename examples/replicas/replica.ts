// One replica of a web service: it migrates the schema unless another has, then calls a partner until SIGTERM.
import { setTimeout as sleep } from 'node:timers/promises';
import { AtomicLong, ClosedError, connect, Mutex, Semaphore, type Hold } from 'zookeeper-concurrent';

const { ZOOKEEPER_CONNECT, NAME, PARTNER_URL } = process.env;
const SCHEMA_VERSION = 2n;

const zk = await connect(ZOOKEEPER_CONNECT!, { name: NAME });
const schemaVersion = new AtomicLong(zk, '/schema-version', 1n);
const partnerCalls = new Semaphore(zk, '/partner-calls', 2);

// The drain ends every wait with a ClosedError, lets the work that is under way finish, and then frees everything.
process.once('SIGTERM', () => void zk.close({ drain: 10_000 }));

/** A replica that dies in here leaves the version as it was, and the next starts over: make the steps repeatable. */
async function migrate(hold: Hold): Promise<void> {
  if ((await schemaVersion.get()) >= SCHEMA_VERSION) return console.log('the schema is up to date');
  console.log('migrating the schema');
  await sleep(300, undefined, { signal: hold.signal });
  // ZooKeeper refuses this if the lock has passed on, even if this process was paused and has yet to notice.
  await schemaVersion.set(SCHEMA_VERSION, { ifHeld: hold });
  console.log('migrated');
}

async function keepCalling(): Promise<never> {
  const call = (hold: Hold) => fetch(`${PARTNER_URL}/${zk.name}`, { signal: hold.signal });
  for (;;) await partnerCalls.withPermits(1, call, { maxHold: 30_000 });
}

function unlessClosed(error: unknown): void {
  if (!(error instanceof ClosedError)) throw error;
}

await new Mutex(zk, '/migration')
  .withLock(migrate, { label: `schema ${SCHEMA_VERSION}` })
  .catch(unlessClosed);
await Promise.all([keepCalling().catch(unlessClosed), keepCalling().catch(unlessClosed)]);
console.log('stopped cleanly');
