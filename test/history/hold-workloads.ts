/** Random uses of whatever gives a hold. Each is a few calls, and leaves nothing held. */
import {
  LeaderElection,
  Task,
  TimeUnit,
  type ExclusiveHold,
  type Hold,
  type Lock,
} from 'zookeeper-concurrent';
import { REFUSED, type Actor, type Call } from './actor.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import type { Claim } from './history.js';
import { standInHold } from './stand-in-hold.js';

export const EXCLUSIVE: Claim = { mode: 'exclusive' };
export const SHARED: Claim = { mode: 'shared' };
const IN_MONITOR = { op: 'acquire' } as const;

export const acquire = (wanted: Claim, isFair: boolean) => ({ op: 'acquire', wanted, isFair }) as const;

export const someTimeout = (dice: Dice): number => dice.pick([0, 2, 10, 50, 400]);

export function someWait(call: Call, dice: Dice) {
  return {
    timeout: dice.chance(0.25) ? someTimeout(dice) : undefined,
    signal: dice.chance(0.5) ? call.signal : undefined,
  };
}

export async function thenRelease(
  hold: Hold | null,
  body: (hold: Hold) => Promise<unknown>,
): Promise<unknown> {
  if (!hold) return REFUSED;
  try {
    await body(hold);
  } catch (error) {
    // The body's error is the one to judge.
    await hold.release().catch(() => undefined);
    throw error;
  }
  return hold.release();
}

/** An untimed `tryLock`, and its `unlock`. */
export function underTryLock(lock: Lock, call: Call, body: (hold: Hold) => Promise<unknown>) {
  return Task.run(async () => {
    const hold = (await lock.tryLock()) ? standInHold(call.actor.client, () => lock.unlock()) : null;
    return await thenRelease(hold, body);
  });
}

/** Branches that each re-enter an exclusive hold, and so must take turns. */
async function asSiblings(lock: Lock, { actor, id }: Call, dice: Dice): Promise<void> {
  let inside = 0;
  const sibling = async () => {
    await actor.setting.sleep(dice.pick([0, 0, 2]));
    await lock.withLock(async () => {
      actor.insist(++inside === 1, 'siblings', `${inside} scopes of ${id} ran at once`);
      await actor.setting.sleep(dice.pick([0, 1, 5]));
      if (dice.chance(0.3)) await lock.withLock(() => undefined);
      inside--;
    });
  };
  for (const result of await Promise.allSettled([sibling(), sibling(), sibling()]))
    if (result.status === 'rejected') throw result.reason;
}

/** Takes a lock in one of the ways that a caller may. */
function underLock(
  lock: Lock,
  call: Call,
  dice: Dice,
  body: (hold: Hold) => Promise<unknown>,
  isShared = false,
) {
  const { timeout, signal } = someWait(call, dice);
  const take = () => (timeout === undefined ? lock.lock({ signal }) : lock.tryHold({ timeout, signal }));
  const tryHold = async () => thenRelease(await lock.tryHold(), body);
  return dice.pick([
    () => lock.withLock(body, { timeout, signal }),
    () => lock.withLock(() => lock.withLock(body), { timeout, signal }),
    () => Task.run(async () => thenRelease(await take(), body)),
    async () => thenRelease(await take(), body),
    // A reader's `tryLock()` passes the queue, so it is no call for a fair caller.
    dice.pick([tryHold, isShared ? tryHold : () => underTryLock(lock, call, body)]),
  ])();
}

const stay = (call: Call, claim: Claim, dice: Dice) => (hold: Hold) =>
  call.holding(hold, claim, (witness) => witness.stay(dice));

export function lock(actor: Actor, dice: Dice) {
  const { lock } = actor.primitives;
  const alone = (call: Call) => underLock(lock, call, dice, stay(call, EXCLUSIVE, dice));
  const branching = (call: Call) =>
    lock.withLock((hold) => call.holding(hold, EXCLUSIVE, () => asSiblings(lock, call, dice)));
  return actor.call('/lock', acquire(EXCLUSIVE, actor.fair), dice.chance(0.15) ? branching : alone);
}

export function readWrite(actor: Actor, dice: Dice) {
  const [reading, writing] = [actor.primitives.readWrite.readLock(), actor.primitives.readWrite.writeLock()];
  const downgrade = (call: Call) =>
    Task.run(async () =>
      thenRelease(await writing.lock({ signal: call.signal }), async (written) => {
        const read = await call.holding(written, EXCLUSIVE, () => reading.lock({ signal: call.signal }));
        return thenRelease(read, () =>
          call.holding(read, SHARED, async (witness) => {
            await written.release();
            await witness.stay(dice);
          }),
        );
      }),
    );
  const read = (call: Call) => underLock(reading, call, dice, stay(call, SHARED, dice), true);
  const write = (call: Call) => underLock(writing, call, dice, stay(call, EXCLUSIVE, dice));
  if (dice.chance(0.1))
    return actor.call('/read-write', acquire(SHARED, false), (call) =>
      underTryLock(reading, call, stay(call, SHARED, dice)),
    );
  const use = dice.pick([read, read, write, downgrade]);
  return actor.call('/read-write', acquire(use === read ? SHARED : EXCLUSIVE, actor.fair), use);
}

function usePermits(actor: Actor, which: 'semaphore' | 'resizable', dice: Dice) {
  const semaphore = actor.primitives[which];
  const permits = dice.pick([1, 1, 2]);
  const claim: Claim = { mode: 'permits', permits };
  const releaseInTwo = (call: Call) =>
    Task.run(async () =>
      thenRelease(await semaphore.acquire(2, { signal: call.signal }), (hold) =>
        call.holding(hold, claim, async (witness) => {
          witness.keepOnly(1);
          await semaphore.release(1);
          await witness.stay(dice);
        }),
      ),
    );
  const scoped = (call: Call) =>
    semaphore.withPermits(permits, stay(call, claim, dice), someWait(call, dice));
  const tried = async (call: Call) =>
    thenRelease(await semaphore.tryHold(permits, { timeout: someTimeout(dice) }), stay(call, claim, dice));
  const use = permits === 2 && dice.chance(0.5) ? releaseInTwo : dice.pick([scoped, scoped, tried]);
  return actor.call(`/${which}`, acquire(claim, actor.fair), use);
}

export function semaphore(actor: Actor, dice: Dice) {
  return usePermits(actor, 'semaphore', dice);
}

/** The size never falls below the largest request, so every waiter can be served. */
export function resizable(actor: Actor, dice: Dice) {
  if (dice.chance(0.75)) return usePermits(actor, 'resizable', dice);
  const size = dice.between(2, 4);
  return actor.call('/resizable', { op: 'resize', size }, () => actor.primitives.resizable.setPermits(size));
}

export function condition(actor: Actor, dice: Dice) {
  const { monitor, gate } = actor.primitives;
  const changed = monitor.newCondition('changed');
  const inMonitor = (body: (call: Call, hold: ExclusiveHold) => Promise<unknown>) =>
    actor.call('/monitor', IN_MONITOR, (call) => monitor.withLock((hold) => body(call, hold)));

  const timedWait = async (call: Call, hold: ExclusiveHold) => {
    await stay(call, EXCLUSIVE, dice)(hold);
    const timeoutMs = someTimeout(dice);
    const [{ outages }, { fencingToken }] = [actor, hold];
    const outcome = await actor.call(
      '/monitor',
      { op: 'awaitSignal', timeoutMs: timeoutMs / actor.setting.clockRate },
      async ({ signal }) => {
        if (await changed.await(timeoutMs, TimeUnit.MILLISECONDS, { signal })) return 'signalled';
        return actor.outages === outages ? 'timedOut' : 'cutOff';
      },
    );
    // A wait that the server has refused never let go of the lock.
    if (outcome === 'failed' && actor.setting.refusals?.size && hold.fencingToken === fencingToken) return;
    await stay(call, EXCLUSIVE, dice)(hold);
  };
  const untilGateOpens = async (call: Call, hold: ExclusiveHold) => {
    while ((await call.holding(hold, EXCLUSIVE, () => gate.getCount())) > 0) await changed.await();
  };
  const signalOne = (call: Call, hold: ExclusiveHold) =>
    call.holding(hold, EXCLUSIVE, () => changed.signal());

  return dice.pick<() => unknown>([
    () => inMonitor(timedWait),
    () => inMonitor(timedWait),
    () => inMonitor(signalOne),
    () => signalAll(actor),
    () => actor.keepVigil('condition', () => inMonitor(untilGateOpens)),
  ])();
}

export function signalAll(actor: Actor) {
  const { monitor } = actor.primitives;
  return actor.call('/monitor', IN_MONITOR, (call) =>
    monitor.withLock((hold) =>
      call.holding(hold, EXCLUSIVE, () =>
        actor.call('/monitor', { op: 'signalAll' }, async () => {
          await monitor.newCondition('changed').signalAll();
          return hold.isValid() ? undefined : REFUSED;
        }),
      ),
    ),
  );
}

/** Records the candidates that stand in line. Each goes by the id of its call. */
async function noteCandidates(actor: Actor): Promise<void> {
  const { client } = actor;
  // The line is reaped once it is empty, which it may be if this leader has lost its session.
  const names = await client.getChildren('/election').catch(() => []);
  for (const node of await Promise.all(names.map((name) => client.getData(`/election/${name}`))))
    if (node) actor.record({ kind: 'queued', call: (JSON.parse(String(node.data)) as { id: string }).id });
}

export function election(actor: Actor, dice: Dice) {
  return actor.call('/election', acquire(EXCLUSIVE, true), (call) => {
    const election = new LeaderElection(actor.client, '/election', { id: call.id });
    return election.lead(
      (hold) =>
        call.holding(hold, EXCLUSIVE, async (witness) => {
          const leader = await election.getLeader();
          actor.insist(leader === call.id || !hold.isValid(), 'election', `it leads, but ${leader} is named`);
          if (dice.chance(0.3)) await noteCandidates(actor);
          await witness.stay(dice);
        }),
      someWait(call, dice),
    );
  });
}
