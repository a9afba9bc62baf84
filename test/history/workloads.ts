/** What the simulation and the chaos run make their clients do, and how both begin and end. */
import { firstValueFrom } from 'rxjs';
import { CyclicBarrier, LeaderElection } from 'zookeeper-concurrent';
import { GATE_KEYS, QUEUE_CAPACITY, SEMAPHORE_SIZE, type Actor } from './actor.js';
import * as cells from './cell-workloads.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import * as holds from './hold-workloads.js';

export const WORKLOADS = {
  lock: holds.lock,
  readWrite: holds.readWrite,
  semaphore: holds.semaphore,
  resizable: holds.resizable,
  condition: holds.condition,
  election: holds.election,
  latch: cells.latch,
  barrier: cells.barrier,
  ownerless: cells.ownerless,
  counter: cells.counter,
  queue: cells.queue,
  topic: cells.topic,
  group: cells.group,
} satisfies Record<string, (actor: Actor, dice: Dice) => unknown>;

export type Workload = keyof typeof WORKLOADS;
export const ALL_WORKLOADS = Object.keys(WORKLOADS) as Workload[];

/** Tells the checker the semaphores' first size. It sends nothing, so that the workloads race to create them. */
export async function declareSizes(auditor: Actor, workloads: readonly Workload[]): Promise<void> {
  for (const name of workloads.filter((each) => each === 'semaphore' || each === 'resizable'))
    await auditor.call(`/${name}`, { op: 'resize', size: SEMAPHORE_SIZE }, async () => undefined);
}

/** Supplies, once, what the calls that keep vigil are waiting for. One that has lost its watch never returns. */
export async function endVigils(auditor: Actor, workloads: readonly Workload[]): Promise<void> {
  if (workloads.includes('latch') || workloads.includes('condition'))
    for (const key of GATE_KEYS) await cells.countGate(auditor, key);
  if (workloads.includes('condition')) await holds.signalAll(auditor);
  if (workloads.includes('ownerless')) await cells.releaseOwnerless(auditor, 2 * QUEUE_CAPACITY);
  if (workloads.includes('queue'))
    for (let i = 0; i < QUEUE_CAPACITY; i++)
      await cells.put(auditor, (item) => auditor.primitives.queue.offer(item));
}

/** With everyone else done, takes all of each primitive and reads its final state. */
export async function audit(auditor: Actor, workloads: readonly Workload[]): Promise<void> {
  const { lock, readWrite, semaphore, resizable, queue, topic, group } = auditor.primitives;
  const use = (path: string, body: () => Promise<unknown>) =>
    auditor.call(path, { op: 'other', what: 'audit' }, body);
  const nothing = () => undefined;
  const audits: Record<Workload, () => Promise<unknown>> = {
    lock: () => use('/lock', () => lock.withLock(nothing)),
    readWrite: () => use('/read-write', () => readWrite.writeLock().withLock(nothing)),
    semaphore: () => use('/semaphore', () => semaphore.withPermits(SEMAPHORE_SIZE, nothing)),
    resizable: () => use('/resizable', () => resizable.withPermits(2, nothing)),
    condition: () => holds.signalAll(auditor),
    election: () => use('/election', () => new LeaderElection(auditor.client, '/election').lead(nothing)),
    latch: () => cells.readLatch(auditor),
    barrier: () => auditBarriers(auditor),
    ownerless: () => cells.readOwnerless(auditor),
    counter: () => cells.readCounter(auditor),
    queue: () => cells.drain(auditor, '/queue', queue),
    topic: () => use('/topic', () => topic.publish('audit')),
    group: () =>
      use('/group', async () => {
        const members = await group.getMembers();
        auditor.insist(members.length === 0, 'group', `${JSON.stringify(members)} have left, but are listed`);
      }),
  };
  for (const workload of workloads) await audits[workload]();
}

async function auditBarriers(auditor: Actor): Promise<void> {
  for (const { path, parties } of cells.BARRIERS) {
    const barrier = new CyclicBarrier(auditor.client, path, parties);
    await auditor.call(path, { op: 'other', what: 'reset' }, () => barrier.reset());
    const arrive = () =>
      auditor.call(path, { op: 'arrive', parties, hasAction: false }, () => barrier.await());
    const outcomes = await Promise.all(Array.from({ length: parties }, arrive));
    auditor.insist(!outcomes.includes('failed'), 'progress', `${path} did not trip after a reset`);
    await auditor.call(
      path,
      { op: 'countTrips', parties },
      async () => (await firstValueFrom(barrier.state$)).generation,
    );
  }
}
