/** Callers who pass the queue, beside those who wait in it and those who ask who is there. */
import { ReadWriteLock, Semaphore, Task, TimeUnit, type Hold } from 'zookeeper-concurrent';
import { REFUSED, type Actor, type Call } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { acquire, EXCLUSIVE, SHARED, thenRelease, underTryLock } from '../../history/hold-workloads.js';
import type { Stage } from '../stage.js';

export async function bargingReaders(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const once = (actor: Actor) => {
    const lock = new ReadWriteLock(actor.client, path, { fair: actor.fair });
    const task = new Task();
    const stay = (call: Call, claim: Claim) => (hold: Hold) =>
      call.holding(hold, claim, async (witness) => {
        await witness.stay(dice, 0);
        if (dice.chance(0.7)) return;
        const [owner, isQueued, reads] = await Promise.all([
          lock.getOwner(),
          lock.hasQueuedThread(task),
          lock.getReadLockCount(),
        ]);
        const isRight = claim === SHARED ? !owner && reads > 0 : owner === task && reads === 0;
        actor.insist(
          !hold.isValid() || (isRight && !isQueued),
          'queries',
          `${call.id} is told that it does not hold`,
        );
      });
    const [read, write] = [lock.readLock(), lock.writeLock()];
    const barge = [SHARED, (call: Call) => underTryLock(read, call, stay(call, SHARED))] as const;
    const [claim, use] = dice.pick<readonly [Claim, (call: Call) => Promise<unknown>]>([
      barge,
      barge,
      barge,
      [SHARED, (call) => read.withLock(stay(call, SHARED), { signal: call.signal })],
      [EXCLUSIVE, (call) => write.withLock(stay(call, EXCLUSIVE), { signal: call.signal })],
      [EXCLUSIVE, async (call) => thenRelease(await write.tryHold(), stay(call, EXCLUSIVE))],
    ]);
    // The checker of tries asks for a line in which nobody waits, so these are not marked as such.
    return actor.call(path, acquire(claim, false), (call) => task.run(() => use(call)));
  };
  await stage.several(3, 7, async () => {
    for (let left = dice.between(2, 8); left > 0; left--) {
      await once(await stage.anyone());
      if (dice.chance(0.3)) await stage.pause();
    }
  });
}

/** A large request waits while single permits come and go, and is served in the end. */
export async function bargingPermits(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const permitsOf = ({ client }: Actor) => new Semaphore(client, path, 0, { leased: false });
  const add = (actor: Actor, amount: number, call: (it: Semaphore<false>) => Promise<unknown>) =>
    actor.call(path, { op: 'add', amount }, () => call(permitsOf(actor)));
  const supply = () => stage.persist((actor) => add(actor, 1, (it) => it.release()));
  const waiter = await stage.anyone();
  const large = await stage.beginWaiting(waiter, () => add(waiter, -3, (it) => it.acquire(3)));
  await stage.several(2, 4, async () => {
    for (let left = dice.between(1, 4); left > 0; left--) {
      await supply();
      await add(await stage.anyone(), -1, async (it) => {
        const tried = dice.chance(0.5) ? it.tryAcquire() : it.tryAcquire(50, TimeUnit.MILLISECONDS);
        return (await tried) || REFUSED;
      });
    }
  });
  for (let left = 3; left > 0; left--) await supply();
  await large.done;
  await stage.destroy(permitsOf);
}
