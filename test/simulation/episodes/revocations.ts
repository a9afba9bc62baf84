/** Holds that the library ends, by `maxHold` or eviction. A function that stops in time never meets the next holder. */
import {
  Mutex,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  type Hold,
  type HoldOptions,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../../src/client/runtime.js';
import { evict } from '../../../src/cli/eviction.js';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { EXCLUSIVE, SHARED } from '../../history/hold-workloads.js';
import type { Stage } from '../stage.js';

const GRACE_MS = 1000;

type Take = (body: (hold: Hold) => Promise<void>, options: HoldOptions) => Promise<void>;
type Kind = (actor: Actor, path: string, dice: Dice) => [Claim, Take];

const locking = (claim: Claim, lock: { withLock: Take }): [Claim, Take] => [
  claim,
  (body, options) => lock.withLock(body, options),
];

const KINDS: Kind[] = [
  ({ client, fair }, path, dice) =>
    locking(
      EXCLUSIVE,
      dice.chance(0.5) ? new Mutex(client, path, { fair }) : new ReentrantLock(client, path, { fair }),
    ),
  ({ client, fair }, path, dice) => {
    const both = new ReadWriteLock(client, path, { fair });
    return dice.chance(0.5) ? locking(SHARED, both.readLock()) : locking(EXCLUSIVE, both.writeLock());
  },
  ({ client, fair }, path) => [
    { mode: 'permits', permits: 1 },
    (body, options) => new Semaphore(client, path, 1, { fair }).withPermits(1, body, options),
  ],
];

export async function revocations(stage: Stage, dice: Dice): Promise<void> {
  const { world, path } = stage;
  const kind = dice.pick(KINDS);
  /** The functions that have been told to stop, and are within their grace. */
  const stopping = new Set<{ claim: Claim; isExcused: () => boolean }>();

  const turn = (actor: Actor) => {
    const [claim, take] = kind(actor, path, dice);
    const { setting } = actor;
    return actor.call(path, { op: 'acquire', wanted: claim }, (call) => {
      const { outages } = actor;
      const body = async (hold: Hold) => {
        const met = [...stopping].some(
          (other) => !other.isExcused() && (claim !== SHARED || other.claim !== SHARED),
        );
        actor.insist(
          !met || !hold.isValid(),
          'grace',
          `${call.id} began while a revoked holder was stopping`,
        );
        let toldAtMs = Infinity;
        const own = {
          claim,
          isExcused: () =>
            actor.outages > outages || setting.now() >= toldAtMs + GRACE_MS / setting.clockRate,
        };
        hold.signal.addEventListener('abort', () => {
          if (!/maxHold|evicted/.test(String(hold.signal.reason))) return;
          toldAtMs = setting.now();
          actor.insist(!hold.isValid(), 'validity', `${call.id} is valid after it was revoked`);
          // Waiters rightly stand still meanwhile.
          actor.record({ kind: 'fault', what: 'revoked' });
          stopping.add(own);
        });
        await call.holding(hold, claim, (witness) => witness.stay(dice, 0.3));
        if (toldAtMs < Infinity) await world.sleep(dice.pick([0, 5, 300, 1500]));
        stopping.delete(own);
      };
      return take(body, {
        maxHold: dice.pick([undefined, 2, 20, 1200]),
        label: dice.pick([undefined, 'a', 'b']),
      });
    });
  };

  const ask = (actor: Actor) =>
    actor.call(path, { op: 'other', what: 'evict' }, async () => {
      await evict({ runtime: runtimeOf(actor.client), path }, { timeoutMs: dice.pick([0, 500, 5000]) });
    });

  await stage.declareSize(1);
  const operators = stage.several(0, 2, async () => {
    await world.sleep(dice.pick([5, 100, 900, 1500]));
    await ask(await stage.anyone());
  });
  await stage.several(2, 5, async () => {
    for (let left = dice.between(1, 3); left > 0; left--) await turn(await stage.anyone());
  });
  await operators;
}
