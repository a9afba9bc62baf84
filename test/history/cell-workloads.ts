/** Random uses of whatever keeps its state in ZooKeeper. */
import { filter, firstValueFrom, takeWhile } from 'rxjs';
import { CyclicBarrier, TimeUnit, type BlockingQueue } from 'zookeeper-concurrent';
import { GATE_KEYS, Interruption, LATCH_COUNT, REFUSED, type Actor, type Call } from './actor.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import { someTimeout } from './hold-workloads.js';

const { MILLISECONDS } = TimeUnit;
const READ = { op: 'read' } as const;

export const BARRIERS = [
  { path: '/barrier', parties: 2, hasAction: false },
  { path: '/barrier-with-action', parties: 3, hasAction: true },
] as const;

export const readLatch = (actor: Actor) =>
  actor.call('/latch', READ, async () => LATCH_COUNT - (await actor.primitives.latch.getCount()));

export const readCounter = (actor: Actor) =>
  actor.call('/counter', READ, async () => Number(await actor.primitives.counter.get()));

export const readOwnerless = (actor: Actor) =>
  actor.call('/ownerless', READ, () => actor.primitives.ownerless.availablePermits());

export const countGate = (actor: Actor, key: string) =>
  actor.call('/gate', { op: 'add', amount: 1, key }, () => actor.primitives.gate.countDown({ id: key }));

export const releaseOwnerless = (actor: Actor, amount: number) =>
  actor.call('/ownerless', { op: 'add', amount }, () => actor.primitives.ownerless.release(amount));

export function put(actor: Actor, offer: (item: string, call: Call) => Promise<boolean>) {
  const item = actor.uniqueId();
  return actor.call('/queue', { op: 'put', item }, async (call) => (await offer(item, call)) || REFUSED);
}

export const drain = (actor: Actor, path: string, queue: BlockingQueue<string>) =>
  actor.call(path, { op: 'drain' }, async () => {
    const items: string[] = [];
    for (let item; (item = await queue.poll()) !== undefined;) items.push(item);
    return items;
  });

export function latch(actor: Actor, dice: Dice) {
  const { latch, gate } = actor.primitives;
  const countDown = (key?: string) =>
    actor.call('/latch', { op: 'add', amount: 1, key }, () => latch.countDown({ id: key }));
  const passGate = () => actor.call('/gate', { op: 'reach', value: GATE_KEYS.length }, () => gate.await());
  return dice.pick<() => unknown>([
    () => countDown(),
    () => Promise.all([countDown(), countDown()]),
    () => countDown(`id-${dice.between(1, 4)}`),
    () => readLatch(actor),
    () => countGate(actor, dice.pick(GATE_KEYS.slice(0, -1))),
    () => actor.keepVigil('gate', passGate),
  ])();
}

export function counter(actor: Actor, dice: Dice) {
  const { counter } = actor.primitives;
  const add = (update: () => Promise<unknown>) => actor.call('/counter', { op: 'add', amount: 1 }, update);
  const increment = () => add(async () => Number(await counter.incrementAndGet()));
  const compareAndSet = () =>
    add(async () => {
      const value = await counter.get();
      return (await counter.compareAndSet(value, value + 1n)) ? Number(value) + 1 : REFUSED;
    });
  const follow = () =>
    actor.call('/counter', { op: 'other', what: 'follow' }, async () => {
      let [seen, target] = [-1n, -1n];
      const forwards = (value: bigint) => {
        actor.insist(value > seen, 'streams', `value$ gave ${value} after ${seen}`);
        seen = value;
      };
      const subscription = counter.value$.subscribe(forwards);
      await add(async () => Number((target = await counter.incrementAndGet())));
      await firstValueFrom(counter.value$.pipe(filter((value) => value >= target)), { defaultValue: 0n });
      subscription.unsubscribe();
    });
  const combined = () => Promise.all([increment(), increment(), increment()]);
  return dice.pick<() => unknown>([increment, combined, compareAndSet, follow, () => readCounter(actor)])();
}

export function ownerless(actor: Actor, dice: Dice) {
  const { ownerless } = actor.primitives;
  const permits = dice.between(1, 2);
  const take = (acquire: (call: Call) => Promise<unknown>) =>
    actor.call('/ownerless', { op: 'add', amount: -permits }, acquire);
  const tryAcquire = async ({ signal }: Call) =>
    (await ownerless.tryAcquire(permits, someTimeout(dice), MILLISECONDS, { signal })) || REFUSED;
  return dice.pick<() => unknown>([
    () => releaseOwnerless(actor, permits),
    () => releaseOwnerless(actor, permits),
    () => take(tryAcquire),
    () => actor.keepVigil('ownerless', () => take(() => ownerless.acquire(permits))),
    () => readOwnerless(actor),
  ])();
}

export async function barrier(actor: Actor, dice: Dice) {
  const { path, parties, hasAction } = dice.pick(BARRIERS);
  let arrival = '';
  const action = async () => {
    actor.record({ kind: 'action', call: arrival });
    await actor.setting.sleep(dice.pick([0, 5, 60]));
    if (dice.chance(0.1)) throw new Interruption('the action failed');
  };
  const barrier = new CyclicBarrier(actor.client, path, parties, hasAction ? action : undefined);
  const outcome = await actor.call(path, { op: 'arrive', parties, hasAction }, ({ id, signal }) => {
    arrival = id;
    const timeout = dice.chance(0.15)
      ? someTimeout(dice)
      : actor.setting.sessionTimeout * dice.pick([0.2, 1.5]);
    return barrier.await(timeout, MILLISECONDS, { signal });
  });
  if (outcome === 'ok') return;
  await actor.call(path, { op: 'other', what: 'reset' }, async () => {
    if (dice.chance(0.1) || (await barrier.isBroken())) await barrier.reset();
  });
}

export function queue(actor: Actor, dice: Dice) {
  const { queue } = actor.primitives;
  const timeout = someTimeout(dice);
  const take = (body: (call: Call) => Promise<unknown>, how?: { isTry: true } | { works: true }) =>
    actor.call('/queue', { op: 'take', ...how }, body);
  const offer = () => put(actor, (item, { signal }) => queue.offer(item, timeout, MILLISECONDS, { signal }));
  const work = async (item: string) => {
    await actor.setting.sleep(dice.pick([0, 5, 60]));
    if (dice.chance(0.3)) throw new Interruption('the work failed');
    return item;
  };
  return dice.pick<() => unknown>([
    offer,
    offer,
    offer,
    () => Promise.all([offer(), offer()]),
    () => take(async ({ signal }) => (await queue.poll(timeout, MILLISECONDS, { signal })) ?? REFUSED),
    () => take(async () => (await queue.poll()) ?? REFUSED, { isTry: true }),
    () => take(({ signal }) => queue.withItem(work, { timeout, signal }), { works: true }),
    () => actor.keepVigil('queue', () => take(() => queue.take())),
  ])();
}

export function topic(actor: Actor, dice: Dice) {
  const { topic } = actor.primitives;
  const publish = (message = actor.uniqueId()) =>
    actor.call('/topic', { op: 'publish', message }, () => topic.publish(message));
  if (dice.chance(0.6)) return publish();
  return actor.call('/topic', { op: 'other', what: 'subscribe' }, async () => {
    const last = actor.uniqueId();
    const messages: string[] = [];
    let subscription!: { unsubscribe(): void };
    const heardLast = new Promise<unknown>((resolve) => {
      subscription = topic.messages$.pipe(takeWhile((message) => message !== last, true)).subscribe({
        next: (message) => messages.push(message),
        error: resolve,
        complete: () => resolve(null),
      });
    });
    try {
      await topic.ready();
      await actor.call('/topic', { op: 'listen' }, async () => {
        await actor.setting.sleep(someTimeout(dice));
        const failure = (await publish(last)) === 'ok' && (await heardLast);
        if (failure) throw failure;
        return [...messages];
      });
    } finally {
      subscription.unsubscribe();
    }
  });
}

/** A member is listed sooner or later, whatever has happened to its session. */
export function group(actor: Actor, dice: Dice) {
  const { group } = actor.primitives;
  return actor.call('/group', { op: 'other', what: 'join' }, async ({ id }) => {
    await using _membership = await group.join(id);
    await actor.setting.sleep(someTimeout(dice));
    const listed = group.members$.pipe(filter((members) => members.some((member) => member.id === id)));
    await firstValueFrom(listed, { defaultValue: [] });
  });
}
