import assert from 'node:assert/strict';
import { TimeUnit, type Client } from 'zookeeper-concurrent';
import type { HandMadeLock } from './locks.js';

/** Has every client take the lock once, all asking at the same time. Gives the number of wake-ups. */
export async function contend(
  clients: Client[],
  lock: HandMadeLock,
  log: (line: string) => void,
): Promise<number> {
  let holder: string | undefined;
  let wakeUps = 0;

  async function takeTurn(zk: Client): Promise<void> {
    let woken = 0;
    const node = await lock(zk, () => woken++);
    assert(!holder, `${holder} and ${zk.name} both hold the lock`);
    holder = zk.name;
    log(`${zk.name} holds the lock; wake-ups: ${woken}`);
    wakeUps += woken;
    await TimeUnit.MILLISECONDS.sleep(100);
    holder = undefined;
    await zk.delete(node);
  }

  await Promise.all(clients.map(takeTurn));
  return wakeUps;
}
