// Three replicas start at once. One of them migrates the database, and all count their visitors in one place.
import { setTimeout as sleep } from 'node:timers/promises';
import { ConcurrentMap, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const migrations = (zk: Client) => new ConcurrentMap<number>(zk, '/migrations');
const visits = (zk: Client) => new ConcurrentMap<number>(zk, '/visits');

async function migrate(name: string): Promise<number> {
  console.log(`running ${name}`);
  await sleep(300);
  return 1200;
}

async function replica(pages: string[], index: number): Promise<void> {
  const zk = await ensemble.connect(`replica-${index + 1}`);
  const rows = await migrations(zk).computeIfAbsent('add-email-column', migrate);
  console.log(`a replica starts, with ${rows} rows migrated`);
  for (const page of pages) await visits(zk).merge(page, 1, (a, b) => a + b);
}

await using ensemble = await openEnsemble();
await Promise.all(
  [
    ['/', '/shop'],
    ['/', '/help'],
    ['/shop', '/'],
  ].map(replica),
);

const counts = await visits(await ensemble.connect('report')).entries();
for (const page of [...counts.keys()].sort()) console.log(`visits to ${page}: ${counts.get(page)}`);
