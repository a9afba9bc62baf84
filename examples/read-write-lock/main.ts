// Auditors add up two accounts while a clerk moves money between them. None sees a transfer half done.
import { setTimeout as sleep } from 'node:timers/promises';
import { ReentrantReadWriteLock, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const read = async (zk: Client, path: string) => Number((await zk.getData(path))?.data.toString());

async function clerk(): Promise<void> {
  const zk = await ensemble.connect('clerk');
  const books = new ReentrantReadWriteLock(zk, '/books');
  for (let i = 0; i < 10; i++) {
    await books.writeLock().withLock(async () => {
      await zk.setData('/checking', String((await read(zk, '/checking')) - 7));
      await sleep(20); // The money is on its way.
      await zk.setData('/savings', String((await read(zk, '/savings')) + 7));
    });
  }
}

async function auditor(name: string): Promise<string> {
  const zk = await ensemble.connect(name);
  const books = new ReentrantReadWriteLock(zk, '/books');
  const totals = new Set<number>();
  for (let saved = 0; saved < 70; await sleep(10)) {
    // The auditors do not wait for each other.
    await books.readLock().withLock(async () => {
      saved = await read(zk, '/savings');
      totals.add(saved + (await read(zk, '/checking')));
    });
  }
  return `${name} saw the totals [${[...totals].sort((a, b) => a - b).join(', ')}]`;
}

await using ensemble = await openEnsemble();
const zk = await ensemble.connect('main');
await zk.create('/checking', '100');
await zk.create('/savings', '0');

const [, ...reports] = await Promise.all([clerk(), auditor('ann'), auditor('ben')]);

for (const report of reports) console.log(report);
console.log(`checking ${await read(zk, '/checking')}, savings ${await read(zk, '/savings')}`);
