// A cook hands dishes to a waiter through a hatch that has room for one.
import { setTimeout as sleep } from 'node:timers/promises';
import { ReentrantLock, TimeUnit, type Client, type Condition } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const MENU = ['soup', 'fish', 'cake'];

class Hatch {
  readonly lock: ReentrantLock;
  readonly emptied: Condition;
  readonly filled: Condition;

  constructor(readonly zk: Client) {
    this.lock = new ReentrantLock(zk, '/hatch');
    // Processes cannot share an object, so they find a condition by its name.
    this.emptied = this.lock.newCondition('emptied');
    this.filled = this.lock.newCondition('filled');
  }

  put(next: string): Promise<void> {
    return this.lock.withLock(async () => {
      while (await this.zk.exists('/dish'))
        if (!(await this.emptied.await(1, TimeUnit.MINUTES))) return console.log(`cook throws away ${next}`);
      await this.zk.create('/dish', next);
      console.log(`cook puts ${next}`);
      await this.filled.signal();
    });
  }

  take(): Promise<void> {
    return this.lock.withLock(async () => {
      let dish;
      while (!(dish = await this.zk.getData('/dish')))
        if (!(await this.filled.await(1, TimeUnit.MINUTES))) return console.log('waiter leaves with nothing');
      console.log(`waiter takes ${dish.data.toString()}`);
      await this.zk.delete('/dish');
      await this.emptied.signal();
    });
  }
}

async function cook(): Promise<void> {
  const hatch = new Hatch(await ensemble.connect('cook'));
  for (const dish of MENU) {
    await sleep(100); // Cooking takes longer than serving.
    await hatch.put(dish);
  }
}

async function waiter(): Promise<void> {
  const hatch = new Hatch(await ensemble.connect('waiter'));
  for (let i = 0; i < MENU.length; i++) await hatch.take();
}

await using ensemble = await openEnsemble();
await Promise.all([cook(), waiter()]);
