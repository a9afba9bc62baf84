/** A latch or a barrier is destroyed as soon as it has opened. Its waiters pass, unless their sessions have expired. */
import {
  BrokenBarrierError,
  CountDownLatch,
  CyclicBarrier,
  DestroyedError,
  TimeUnit,
} from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Intent } from '../../history/history.js';
import type { Pending, Stage } from '../stage.js';

/** The calls that wait at one gate, and what they failed with. */
export class Waiters {
  readonly all: Pending[] = [];
  readonly #errors = new Map<Actor, unknown[]>();

  constructor(private readonly stage: Stage) {}

  call(actor: Actor, intent: Intent, wait: () => Promise<unknown>) {
    return actor.call(this.stage.path, intent, () =>
      wait().catch((error: unknown) => {
        this.#errors.set(actor, [...(this.#errors.get(actor) ?? []), error]);
        throw error;
      }),
    );
  }

  /** Makes one of them slow to hear the news. */
  hinder(dice: Dice): void {
    if (dice.chance(0.5)) this.stage.world.partition(dice.pick(this.all).actor, dice.pick([10, 100, 600]));
  }

  async ended(): Promise<void> {
    await Promise.all(this.all.map(({ done }) => done));
  }

  insistAllPassed(): void {
    for (const { actor, hasExpired } of this.all) {
      for (const error of this.#errors.get(actor) ?? []) {
        const wasTurnedAway =
          error instanceof BrokenBarrierError || (error instanceof DestroyedError && !hasExpired());
        actor.insist(!wasTurnedAway, 'destroy', `${this.stage.path} had opened, but gave ${String(error)}`);
      }
    }
  }
}

export async function destroyLatch(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const count = dice.between(1, 2);
  const latchOf = (actor: Actor) => new CountDownLatch(actor.client, path, count);
  const waiters = new Waiters(stage);
  for (const actor of await stage.some()) {
    const wait = () => waiters.call(actor, { op: 'reach', value: count }, () => latchOf(actor).await());
    waiters.all.push(await stage.beginWaiting(actor, wait));
  }
  waiters.hinder(dice);
  const opens = dice.chance(0.8);
  for (const key of ['a', 'b'].slice(0, opens ? count : count - 1))
    await stage.persist((actor) =>
      actor.call(path, { op: 'add', amount: 1, key }, () => latchOf(actor).countDown({ id: key })),
    );
  await stage.destroy(latchOf);
  await waiters.ended();
  if (opens) waiters.insistAllPassed();
}

export async function destroyBarrier(stage: Stage, dice: Dice): Promise<void> {
  const parties = dice.between(2, 3);
  const barrierOf = (actor: Actor) => new CyclicBarrier(actor.client, stage.path, parties);
  const waiters = new Waiters(stage);
  let hasTripped = false;
  for (let i = 0; i < parties; i++) {
    const actor = await stage.anyone();
    const arrive = async () => {
      const index = await barrierOf(actor).await(3 * actor.setting.sessionTimeout, TimeUnit.MILLISECONDS);
      hasTripped = true;
      return index;
    };
    if (i === parties - 1) waiters.hinder(dice);
    waiters.all.push(
      stage.begin(actor, () => waiters.call(actor, { op: 'arrive', parties, hasAction: false }, arrive)),
    );
    await stage.pause();
  }
  await stage.world.until(() => hasTripped || waiters.all.every(({ isSettled }) => isSettled()));
  await stage.destroy(barrierOf);
  await waiters.ended();
  if (hasTripped) waiters.insistAllPassed();
}
