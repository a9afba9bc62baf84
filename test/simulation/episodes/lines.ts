/** Lines that are long, or from which someone outside deletes nodes. */
import {
  LeaderElection,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  type Hold,
  type WaitOptions,
} from 'zookeeper-concurrent';
import type { Actor, Witness } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { acquire, EXCLUSIVE, SHARED } from '../../history/hold-workloads.js';
import type { Stage } from '../stage.js';

const SIZE = 3;
/** In a longer line, a waiter asks after single nodes and does not list it again. */
export const SHORT_LINE = 32;

/** One client's object, which gives a claim and the way to have it. */
type Contender = () => [Claim, (body: (hold: Hold) => Promise<void>, options: WaitOptions) => Promise<void>];
type Kind = (actor: Actor, path: string, fair: boolean, dice: Dice) => Contender;

const mutex: Kind = ({ client }, path, fair) => {
  const lock = new ReentrantLock(client, path, { fair });
  return () => [EXCLUSIVE, (body, options) => lock.withLock(body, options)];
};

const election: Kind = ({ client }, path) => {
  const election = new LeaderElection(client, path);
  return () => [EXCLUSIVE, (body, options) => election.lead(body, options)];
};

const readWrite: Kind = ({ client }, path, fair, dice) => {
  const both = new ReadWriteLock(client, path, { fair });
  return () => {
    const [claim, lock] = dice.chance(0.5) ? [SHARED, both.readLock()] : [EXCLUSIVE, both.writeLock()];
    return [claim, (body, options) => lock.withLock(body, options)];
  };
};

const semaphore: Kind = ({ client }, path, fair, dice) => {
  const semaphore = new Semaphore(client, path, SIZE, { fair });
  return () => {
    const permits = dice.between(1, 2);
    return [{ mode: 'permits', permits }, (body, options) => semaphore.withPermits(permits, body, options)];
  };
};

/** Gives a function that has a client take its turn. A client keeps its object, so one that comes back is in a hurry. */
function turnsAt({ path }: Stage, kind: Kind, isFair: (actor: Actor) => boolean, dice: Dice) {
  const contenders = new Map<Actor, Contender>();
  return (actor: Actor, stay: (witness: Witness) => Promise<void>) => {
    if (!contenders.has(actor)) contenders.set(actor, kind(actor, path, isFair(actor), dice));
    const [claim, take] = contenders.get(actor)!();
    return actor.call(path, acquire(claim, isFair(actor)), (call) =>
      take((hold) => call.holding(hold, claim, stay), {
        timeout: dice.chance(0.1) ? dice.pick([50, 200, 400]) : undefined,
        signal: dice.chance(0.7) ? call.signal : undefined,
      }),
    );
  };
}

async function deleteSome(stage: Stage, dice: Dice): Promise<void> {
  const { client } = await stage.world.outsider();
  for (let left = dice.between(1, 4); left > 0; left--) {
    await stage.pause();
    const line = stage.world.server.contenders(stage.path);
    const node = dice.pick(dice.chance(0.6) ? line.slice(0, 3) : line);
    // It may have gone already, or the reply may be lost. The history has what the server did.
    if (node) await client.delete(node).catch(() => undefined);
  }
}

export async function longLine(stage: Stage, dice: Dice): Promise<void> {
  const { world } = stage;
  const takeTurn = turnsAt(
    stage,
    dice.pick([mutex, mutex, election, readWrite, semaphore]),
    () => true,
    dice,
  );
  const length = SHORT_LINE + dice.between(4, 12);
  let [hasFormed, left] = [false, 0];
  const stay = async (witness: Witness) => {
    await witness.stayUntil(() => hasFormed);
    // The one behind a quitter must not take its going for the holder's.
    const next = dice.chance(0.25) && world.server.contenders(stage.path)[1];
    const quitter = next && world.server.callOf(next);
    if (quitter) {
      for (const actor of await world.actors()) actor.abort(quitter);
      await stage.pause();
    }
    await witness.stay(dice, 0);
  };

  await stage.declareSize(SIZE);
  const callers = stage.several(length, length, async () => {
    const actor = await stage.anyone();
    await takeTurn(actor, stay);
    left++;
    if (dice.chance(0.3)) await takeTurn(actor, stay);
  });
  await world.until(() => world.server.contenders(stage.path).length + left >= length);
  hasFormed = true;
  await Promise.all([callers, dice.chance(0.4) && deleteSome(stage, dice)]);
}

export async function outsideDeletes(stage: Stage, dice: Dice): Promise<void> {
  const takeTurn = turnsAt(
    stage,
    dice.pick([mutex, election, readWrite, semaphore]),
    ({ fair }) => fair,
    dice,
  );
  await stage.declareSize(SIZE);
  const callers = stage.several(2, 6, async () => {
    for (let left = dice.between(1, 3); left > 0; left--)
      await takeTurn(await stage.anyone(), (witness) => witness.stay(dice, 0.15));
  });
  await Promise.all([callers, deleteSome(stage, dice)]);
}
