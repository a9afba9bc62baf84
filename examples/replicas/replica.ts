// One replica of a web service: it migrates the schema unless another has, then calls a partner until SIGTERM.
import { setTimeout as sleep } from 'node:timers/promises';
import { AtomicLong, connect, ReentrantLock, Semaphore, type Hold } from 'zookeeper-concurrent';

const { ZOOKEEPER_CONNECT, NAME, PARTNER_URL } = process.env;
const SCHEMA_VERSION = 2n;

// SIGTERM ends every wait, but not the work that is under way.
const stopping = new AbortController();
const { signal } = stopping;
process.once('SIGTERM', () => stopping.abort());

// Closing the client ends its session at once, so nobody waits for it to expire.
await using zk = await connect(ZOOKEEPER_CONNECT!, { name: NAME });
const schemaVersion = new AtomicLong(zk, '/schema-version', 1n);
const partnerCalls = new Semaphore(zk, '/partner-calls', 2);

/** A replica that dies in here leaves the version as it was, and the next starts over: make the steps repeatable. */
async function migrate(): Promise<void> {
  if ((await schemaVersion.get()) >= SCHEMA_VERSION) return console.log('the schema is up to date');
  console.log('migrating the schema');
  await sleep(300);
  await schemaVersion.set(SCHEMA_VERSION);
  console.log('migrated');
}

async function keepCalling(): Promise<void> {
  while (!signal.aborted) {
    const call = (hold: Hold) => fetch(`${PARTNER_URL}/${zk.name}`, { signal: hold.signal });
    await partnerCalls.withPermits(1, call, { signal }).catch(unlessStopping);
  }
}

function unlessStopping(error: unknown): void {
  if (error !== signal.reason) throw error;
}

await new ReentrantLock(zk, '/migration').withLock(migrate, { signal }).catch(unlessStopping);
await Promise.all([keepCalling(), keepCalling()]);
console.log('stopped cleanly');
