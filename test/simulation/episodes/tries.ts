/** Callers who only try, all at once. The nodes of those who lose must keep nobody out. */
import { ReadWriteLock, ReentrantLock, Semaphore, type Hold, type Lock } from 'zookeeper-concurrent';
import type { Actor, Call } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { EXCLUSIVE, SHARED, thenRelease, underTryLock } from '../../history/hold-workloads.js';
import { standInHold } from '../../history/stand-in-hold.js';
import type { Stage } from '../stage.js';

const SIZE = 3;

export async function tries(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const attempt = (
    actor: Actor,
    wanted: Claim,
    take: (call: Call, body: (hold: Hold) => Promise<void>) => Promise<unknown>,
  ) =>
    actor.call(path, { op: 'acquire', wanted, isTry: true }, (call) =>
      take(call, (hold) => call.holding(hold, wanted, (witness) => witness.stay(dice, 0))),
    );
  const tryLock = (actor: Actor, lock: Lock, wanted: Claim) =>
    attempt(actor, wanted, async (call, body) =>
      dice.chance(0.5)
        ? underTryLock(lock, call, body)
        : thenRelease(await lock.tryHold({ signal: call.signal }), body),
    );
  const tryPermits = (actor: Actor, permits = dice.between(1, SIZE)) =>
    attempt(actor, { mode: 'permits', permits }, async (_, body) => {
      const semaphore = new Semaphore(actor.client, path, SIZE);
      if (dice.chance(0.5)) return thenRelease(await semaphore.tryHold(permits), body);
      const isHad = await semaphore.tryAcquire(permits);
      return thenRelease(isHad ? standInHold(actor.client, () => semaphore.release(permits)) : null, body);
    });
  const tryOnce = dice.pick([
    (actor: Actor) => tryLock(actor, new ReentrantLock(actor.client, path), EXCLUSIVE),
    (actor: Actor) => {
      const lock = new ReadWriteLock(actor.client, path);
      return dice.chance(0.5)
        ? tryLock(actor, lock.readLock(), SHARED)
        : tryLock(actor, lock.writeLock(), EXCLUSIVE);
    },
    (actor: Actor) => tryPermits(actor),
  ]);

  await stage.declareSize(SIZE);
  await stage.several(3, 7, async () => {
    for (let left = dice.between(2, 10); left > 0; left--) {
      await tryOnce(await stage.anyone());
      if (dice.chance(0.3)) await stage.pause();
    }
  });
}
