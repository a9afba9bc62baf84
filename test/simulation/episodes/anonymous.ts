/** On one object and with no Task, some callers release through their Holds and others with `unlock()` or `release()`. */
import { ReadWriteLock, Semaphore, type Hold } from 'zookeeper-concurrent';
import type { Actor, Call } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { acquire, EXCLUSIVE, SHARED, thenRelease } from '../../history/hold-workloads.js';
import { standInHold } from '../../history/stand-in-hold.js';
import type { Stage } from '../stage.js';

const SIZE = 3;

interface Shared {
  readonly claim: Claim;
  readonly all: Claim;
  take(): Promise<Hold>;
  tryTake(): Promise<Hold | null>;
  release(): Promise<void>;
  withAll(body: (hold: Hold) => Promise<void>): Promise<void>;
}

function readLock({ client, fair }: Actor, path: string): Shared {
  const lock = new ReadWriteLock(client, path, { fair });
  return {
    claim: SHARED,
    all: EXCLUSIVE,
    take: () => lock.readLock().lock(),
    tryTake: () => lock.readLock().tryHold(),
    release: () => lock.readLock().unlock(),
    withAll: (body) => lock.writeLock().withLock(body),
  };
}

function permits({ client, fair }: Actor, path: string): Shared {
  const semaphore = new Semaphore(client, path, SIZE, { fair });
  return {
    claim: { mode: 'permits', permits: 1 },
    all: { mode: 'permits', permits: SIZE },
    take: () => semaphore.acquire(),
    tryTake: () => semaphore.tryHold(),
    release: () => semaphore.release(),
    withAll: (body) => semaphore.withPermits(SIZE, body),
  };
}

export async function anonymous(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const sharedOf = dice.pick([readLock, permits]);
  const actor = await stage.anyone();
  const shared = sharedOf(actor, path);
  const stay = (call: Call, claim: Claim) => (hold: Hold) =>
    call.holding(hold, claim, async (witness) => {
      await witness.stay(dice, 0);
      call.actor.insist(
        hold.isValid() || hold.signal.aborted,
        'anonymous',
        `${path}: another caller ended the Hold of ${call.id}`,
      );
    });
  const withHold = () => (dice.chance(0.5) ? shared.take() : shared.tryTake());
  const withoutHold = async () => {
    await shared.take();
    return standInHold(actor.client, () => shared.release());
  };

  await stage.declareSize(SIZE);
  await stage.several(2, 5, async () => {
    await stage.pause();
    const take = dice.pick([withHold, withoutHold]);
    await actor.call(path, acquire(shared.claim, actor.fair), async (call) =>
      thenRelease(await take(), stay(call, shared.claim)),
    );
  });
  await stage.persist((rival) =>
    rival.call(path, acquire(shared.all, rival.fair), (call) =>
      sharedOf(rival, path).withAll(stay(call, shared.all)),
    ),
  );
}
