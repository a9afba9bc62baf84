/** What may befall those who wait for an item or for ownerless permits, at the worst moment. */
import { BlockingQueue, Semaphore } from 'zookeeper-concurrent';
import { Interruption, RECORDING_CODEC, REFUSED, type Actor } from '../../history/actor.js';
import { drain } from '../../history/cell-workloads.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Pending, Stage } from '../stage.js';

/** By then those behind the head of a line have begun to look out for its death. */
const LONG_WAIT_MS = 1100;

const queueAt = (path: string, { client }: Actor, codec = RECORDING_CODEC) =>
  new BlockingQueue(client, path, { capacity: 100, codec });

function putOne(stage: Stage): Promise<void> {
  return stage.persist((actor) => {
    const item = actor.uniqueId();
    return actor.call(
      stage.path,
      { op: 'put', item },
      async () => (await queueAt(stage.path, actor).offer(item)) || REFUSED,
    );
  });
}

function drainAtTheEnd({ path, world }: Stage): void {
  world.atTheEnd(async (auditor) => {
    const queue = queueAt(path, auditor);
    await drain(auditor, path, queue);
    await auditor.call(path, { op: 'destroy' }, () => queue.destroy());
  });
}

/** The first in line crashes, and then there is enough for all. */
export async function deadHead(stage: Stage, dice: Dice): Promise<void> {
  const { path, world } = stage;
  const permitsOf = ({ client }: Actor) => new Semaphore(client, path, 0, { leased: false });
  const { wait, supply, finish } = dice.pick([
    {
      wait: (actor: Actor) => actor.call(path, { op: 'take' }, () => queueAt(path, actor).take()),
      supply: () => putOne(stage),
      finish: async () => drainAtTheEnd(stage),
    },
    {
      wait: (actor: Actor) => actor.call(path, { op: 'add', amount: -1 }, () => permitsOf(actor).acquire()),
      supply: () =>
        stage.persist((actor) =>
          actor.call(path, { op: 'add', amount: 1 }, () => permitsOf(actor).release()),
        ),
      finish: () => stage.destroy(permitsOf),
    },
  ]);
  const waiters: Pending[] = [];
  for (const actor of await world.actors()) waiters.push(await stage.beginWaiting(actor, () => wait(actor)));
  await world.sleep(dice.pick([0, LONG_WAIT_MS, LONG_WAIT_MS]));
  world.end(waiters[0]!.actor, 'crash');
  for (const _ of waiters) await supply();
  await Promise.all(waiters.map(({ done }) => done));
  await finish();
}

/** A taker is cut off as it removes its item, gives up, and may end soon after its link is back. */
export async function abandonedTake(stage: Stage, dice: Dice): Promise<void> {
  const { path, world } = stage;
  await putOne(stage);
  const actor = await stage.anyone();
  const giveUp = new AbortController();
  let hasItem = false;
  const decode = (data: Buffer) => {
    hasItem = true;
    return RECORDING_CODEC.decode(data);
  };
  const queue = queueAt(path, actor, { ...RECORDING_CODEC, decode });
  const take = stage.begin(actor, () =>
    actor.call(path, { op: 'take' }, () => queue.take({ signal: giveUp.signal })),
  );
  await world.until(() => hasItem || take.isSettled());
  if (dice.chance(0.5)) await world.until(() => !world.server.hasItems(path) || take.isSettled());
  world.partition(actor, dice.pick([50, 300]));
  giveUp.abort(new Interruption('aborted'));
  await take.done;
  await world.until(() => ['connected', 'closed'].includes(actor.client.state));
  await stage.pause();
  if (dice.chance(0.5)) world.end(actor, dice.pick(['close', 'crash'] as const));
  drainAtTheEnd(stage);
}
