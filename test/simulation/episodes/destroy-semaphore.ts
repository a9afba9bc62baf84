/** A full semaphore is destroyed. Its waiters are dismissed, and its holders count against the next one at the path. */
import { Semaphore } from 'zookeeper-concurrent';
import { Interruption, type Actor, type Witness } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { acquire } from '../../history/hold-workloads.js';
import type { Pending, Stage } from '../stage.js';

const ONE: Claim = { mode: 'permits', permits: 1 };
const [SIZE, NEXT_SIZE] = [3, 2];
/** Long enough for the checker to notice a waiter that fits and is not woken. */
const LAST_HOLD_MS = 700;

export async function destroySemaphore(stage: Stage, dice: Dice): Promise<void> {
  const { path, world } = stage;
  const sized = (size: number) => (actor: Actor) =>
    new Semaphore(actor.client, path, size, { fair: actor.fair });
  const store = (size: number, named = size) =>
    stage.persist((actor) =>
      actor.call(path, { op: 'resize', size }, () => sized(named)(actor).setPermits(size)),
    );
  const use = (
    actor: Actor,
    semaphore: Semaphore,
    stay: (witness: Witness) => Promise<void>,
    signal?: AbortSignal,
  ) =>
    actor.call(path, acquire(ONE, actor.fair), (call) =>
      semaphore.withPermits(1, (hold) => call.holding(hold, ONE, stay), { signal }),
    );
  const briefly = (witness: Witness) => witness.stay(dice, 0);

  const isStored = dice.chance(0.5);
  // A size that was raised is not the one that the holders' nodes note.
  const named = isStored ? dice.pick([SIZE, NEXT_SIZE]) : SIZE;
  await stage.declareSize(named);
  if (isStored) await store(SIZE, named);
  const holders: Pending[] = [];
  let [holding, released] = [0, 0];
  for (let i = 0; i < SIZE; i++) {
    const actor = await stage.anyone();
    let wasGranted = false;
    const stay = async (witness: Witness) => {
      wasGranted = true;
      holding++;
      await witness.stayUntil(() => released > i);
      holding--;
    };
    const holder = stage.begin(actor, () => use(actor, sized(named)(actor), stay));
    await world.until(() => wasGranted || holder.isSettled());
    holders.push(holder);
  }
  const giveUp = new AbortController();
  const waiters: Pending[] = [];
  for (const [actor, semaphore] of await stage.acquainted(sized(named), (each) => each.availablePermits()))
    waiters.push(await stage.beginWaiting(actor, () => use(actor, semaphore, briefly, giveUp.signal)));

  await stage.destroy(sized(named));
  // With no stored size, all that tells a waiter is a mark on its node, which goes with its session.
  const isDone = ({ isSettled, hasExpired }: Pending) => isSettled() || (!isStored && hasExpired());
  await world.until(() => holding < SIZE || waiters.every(isDone));
  giveUp.abort(new Interruption('the episode has moved on'));
  await Promise.all(waiters.map(({ done }) => done));

  await stage.declareSize(NEXT_SIZE);
  if (dice.chance(0.5)) await store(NEXT_SIZE);
  const actor = await stage.anyone();
  const newcomer = await stage.beginWaiting(actor, () => use(actor, sized(NEXT_SIZE)(actor), briefly));
  released = SIZE - 1;
  await world.sleep(LAST_HOLD_MS);
  released = SIZE;
  await Promise.all([newcomer, ...holders].map(({ done }) => done));
  await stage.destroy(sized(NEXT_SIZE));
}
