// Three tellers pay into one account. A deposit reads and then writes, so without the lock some would be lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { ReentrantLock, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

class Account {
  readonly lock: ReentrantLock;

  constructor(readonly zk: Client) {
    this.lock = new ReentrantLock(zk, '/account-lock');
  }

  balance(): Promise<number> {
    return this.lock.withLock(async () => {
      const node = await this.zk.getData('/balance');
      return Number(node?.data.toString());
    });
  }

  deposit(amount: number): Promise<void> {
    return this.lock.withLock(async () => {
      const balance = (await this.balance()) + amount; // balance() re-enters the lock.
      await sleep(10); // The teller counts the notes.
      await this.zk.setData('/balance', String(balance));
    });
  }
}

async function teller(amount: number): Promise<void> {
  const account = new Account(await ensemble.connect(`teller-${amount}`));
  for (let i = 0; i < 10; i++) await account.deposit(amount);
}

await using ensemble = await openEnsemble();
const zk = await ensemble.connect('main');
await zk.create('/balance', '0');

const account = new Account(zk);
console.log(`opening balance: ${await account.balance()}`);

await Promise.all([1, 10, 100].map(teller));

console.log(`closing balance: ${await account.balance()}`);
console.log(`still locked: ${await account.lock.isLocked()}`);
