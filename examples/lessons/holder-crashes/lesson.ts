import assert from 'node:assert/strict';
import { ReentrantLock, type Client } from 'zookeeper-concurrent';
import type { World } from 'zookeeper-concurrent/testing';
import type { Lesson } from '../lesson.js';

const read = async (zk: Client, path: string) => Number((await zk.getData(path))!.data.toString());

/** As in Main.java. */
function transfer(zk: Client): Promise<void> {
  return new ReentrantLock(zk, '/books').withLock(async () => {
    const [checking, savings] = [await read(zk, '/checking'), await read(zk, '/savings')];
    await zk.setData('/checking', String(checking - 10));
    await zk.setData('/savings', String(savings + 10));
  });
}

/** The fix: there is no moment between the two writes. */
function transferAtOnce(zk: Client): Promise<void> {
  return new ReentrantLock(zk, '/books').withLock(async () => {
    const [checking, savings] = [await read(zk, '/checking'), await read(zk, '/savings')];
    await zk.transaction([
      { op: 'setData', path: '/checking', data: String(checking - 10) },
      { op: 'setData', path: '/savings', data: String(savings + 10) },
    ]);
  });
}

const bank = (move: typeof transfer) => async (world: World) => {
  const clerks = await world.withoutFaults(async () => {
    const [ann, ben] = [await world.connect({ name: 'ann' }), await world.connect({ name: 'ben' })];
    await ann.create('/checking', '100');
    await ann.create('/savings', '0');
    return [ann, ben];
  });

  await Promise.allSettled(clerks.map(move));

  await world.withoutFaults(async () => {
    const zk = await world.connect({ name: 'auditor' });
    await new ReentrantLock(zk, '/books').withLock(async () => {
      const total = (await read(zk, '/checking')) + (await read(zk, '/savings'));
      assert(total === 100, `the accounts add up to ${total}, not 100`);
    });
  });
};

export default {
  story: `Two clerks move money from one account to another, under a lock, and an auditor adds them up.
On the JVM nobody sees a transfer half done: a crash takes the auditor and the accounts with it.`,
  faults: ['crash'],
  broken: bank(transfer),
  evidence: [/add up to 90, not 100/, /FAULT: its process crashes/],
  moral: `Here one clerk died between the two writes, and the others lived on. No finally block ran. ZooKeeper freed the lock
when the session expired, and the next holder found the money gone. The fix makes both writes in one transaction.`,
  fixed: bank(transferAtOnce),
} satisfies Lesson;
