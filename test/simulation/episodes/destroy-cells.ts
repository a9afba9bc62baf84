/** A queue or an atomic is destroyed while in use, and made anew at once. Nothing of the old one reaches the new. */
import { AtomicLong, BlockingQueue } from 'zookeeper-concurrent';
import { RECORDING_CODEC, REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Pending, Stage } from '../stage.js';

/** The name of the second life in the history. */
const successorOf = ({ path }: Stage): string => `${path} anew`;

export async function destroyAtomic(stage: Stage, dice: Dice): Promise<void> {
  const longOf = (actor: Actor) => new AtomicLong(actor.client, stage.path, 0);
  const increment = (life: string, actor: Actor, long: AtomicLong) =>
    actor.call(life, { op: 'add', amount: 1 }, async () => Number(await long.incrementAndGet()));
  const old = await stage.acquainted(longOf, (long) => long.get());
  const writers = old.map(async ([actor, long]) => {
    for (let left = dice.between(1, 20); left > 0; left--) await increment(stage.path, actor, long);
  });
  await stage.pause();
  await stage.destroy(longOf);

  const life = successorOf(stage);
  await stage.persist((actor) => increment(life, actor, longOf(actor)));
  await Promise.all([...writers, ...old.map(([actor, long]) => increment(stage.path, actor, long))]);
  await stage.persist((actor) =>
    actor.call(life, { op: 'read' }, async () => Number(await longOf(actor).get())),
  );
  await stage.destroy(longOf, life);
}

export async function destroyQueue(stage: Stage, dice: Dice): Promise<void> {
  type Queue = BlockingQueue<string>;
  const { path } = stage;
  const queueOf = (actor: Actor): Queue =>
    new BlockingQueue(actor.client, path, { capacity: 1, codec: RECORDING_CODEC });
  const put = (actor: Actor, queue: Queue, item = actor.uniqueId()) =>
    actor.call(path, { op: 'put', item }, () => queue.put(item));
  const take = (actor: Actor, queue: Queue) => actor.call(path, { op: 'take' }, () => queue.take());
  const offer = (life: string, actor: Actor, queue: Queue, item = actor.uniqueId()) =>
    actor.call(life, { op: 'put', item }, async () => (await queue.offer(item)) || REFUSED);

  const old = await stage.acquainted(queueOf, (queue) => queue.size());
  const [wait, relieve] = dice.pick([
    [take, put],
    [put, take],
  ] as const);
  if (wait === put) await offer(path, ...dice.pick(old));
  const waiters: Pending[] = [];
  for (const [actor, queue] of old) waiters.push(await stage.beginWaiting(actor, () => wait(actor, queue)));
  const crossing = stage.pause().then(() => relieve(...dice.pick(old)));
  await stage.destroy(queueOf);

  const life = successorOf(stage);
  const first = await stage.anyone();
  await offer(life, first, queueOf(first));
  await Promise.all([crossing, ...waiters.map(({ done }) => done)]);
  await Promise.all(old.map(([actor, queue]) => offer(path, actor, queue)));
  const last = await stage.anyone();
  await last.call(life, { op: 'take', isTry: true }, async () => (await queueOf(last).poll()) ?? REFUSED);
  await stage.destroy(queueOf, life);
}
