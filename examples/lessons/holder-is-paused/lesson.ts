import assert from 'node:assert/strict';
import { ReentrantLock, TimeUnit, type Client } from 'zookeeper-concurrent';
import type { World } from 'zookeeper-concurrent/testing';
import type { Lesson } from '../lesson.js';

const read = async (zk: Client) => (await zk.getData('/guests'))!.data.toString();

/** As in Main.java. */
function sign(zk: Client): Promise<void> {
  return new ReentrantLock(zk, '/pen').withLock(async () => {
    const guests = await read(zk);
    await TimeUnit.MILLISECONDS.sleep(100);
    await zk.setData('/guests', `${guests} ${zk.name}`);
  });
}

/** The fix: the server makes the write only if the lock is still ours. */
function signIfHeld(zk: Client): Promise<void> {
  return new ReentrantLock(zk, '/pen').withLock(async (hold) => {
    const guests = await read(zk);
    await TimeUnit.MILLISECONDS.sleep(100);
    await zk.setData('/guests', `${guests} ${zk.name}`, { ifHeld: hold });
  });
}

const party = (arrive: typeof sign) => async (world: World) => {
  const guests = await world.withoutFaults(async () => {
    const [ann, ben] = [await world.connect({ name: 'ann' }), await world.connect({ name: 'ben' })];
    await ann.create('/guests', 'Guests:');
    return [ann, ben];
  });

  // A guest whose call fails knows it, and could try again. One whose call succeeds must be in the book.
  const outcomes = await Promise.allSettled(guests.map(arrive));
  const signed = guests.filter((_, i) => outcomes[i]!.status === 'fulfilled');

  const book = await world.withoutFaults(async () => read(await world.connect({ name: 'host' })));
  for (const { name } of signed) assert(book.includes(name), `${name} signed, but the book reads "${book}"`);
};

export default {
  story: `Two guests each read the guest book, add their name, and write it back, under a lock.
On the JVM a thread keeps its lock however long it is paused.`,
  faults: ['pause'],
  broken: party(sign),
  evidence: [/signed, but the book reads/, /FAULT: its process is paused.*HoldLostError/s],
  moral: `Here one guest stalled for longer than its session, and the lock went to the other. Then it woke, and wrote over the
other's name. withLock reported the loss, but too late. In the fix the server checks the lock as part of the write.`,
  fixed: party(signIfHeld),
} satisfies Lesson;
