/** A semaphore that has no stored size is resized, reduced and drained while callers come and go. */
import { firstValueFrom, map } from 'rxjs';
import { Semaphore } from 'zookeeper-concurrent';
import { REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Claim } from '../../history/history.js';
import { acquire, someWait, thenRelease } from '../../history/hold-workloads.js';
import { standInHold } from '../../history/stand-in-hold.js';
import type { Stage } from '../stage.js';

/** Unlike any size before it, so that setting it is a write, which no unsettled change can land after. */
const LAST_SIZE = 8;

export async function resize(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const firstSize = dice.between(2, 4);
  const semaphoreOf = (actor: Actor) => new Semaphore(actor.client, path, firstSize, { fair: actor.fair });
  const set = (actor: Actor, size: number) =>
    actor.call(path, { op: 'resize', size }, () => semaphoreOf(actor).setPermits(size));
  const reduce = (actor: Actor, by: number) =>
    actor.call(path, { op: 'reduce', by }, () => semaphoreOf(actor).reducePermits(by));
  const drain = (actor: Actor) =>
    actor.call(path, { op: 'drainPermits' }, async (call) => {
      const semaphore = semaphoreOf(actor);
      const permits = await semaphore.drainPermits();
      if (permits <= 0) return permits;
      await thenRelease(
        standInHold(actor.client, () => semaphore.release(permits)),
        (hold) => call.holding(hold, { mode: 'permits', permits }, (witness) => witness.stay(dice, 0)),
      );
      return permits;
    });
  const comeAndGo = async () => {
    const actor = await stage.anyone();
    const semaphore = semaphoreOf(actor);
    for (let left = dice.between(1, 5); left > 0; left--) {
      const claim: Claim = { mode: 'permits', permits: dice.pick([1, 1, 2]) };
      await actor.call(path, acquire(claim, actor.fair), (call) =>
        semaphore.withPermits(
          claim.permits!,
          (hold) => call.holding(hold, claim, (witness) => witness.stay(dice, 0.02)),
          someWait(call, dice),
        ),
      );
      await stage.pause();
    }
  };
  const change = async () => {
    await stage.pause();
    const actor = await stage.anyone();
    const someChange = dice.pick([
      () => set(actor, dice.between(1, 5)),
      () => reduce(actor, dice.between(1, 2)),
      () => drain(actor),
      () => set(actor, 0).then(() => drain(actor)),
    ]);
    await someChange();
  };

  await stage.declareSize(firstSize);
  const early = stage.several(1, 4, comeAndGo);
  await stage.several(1, 3, change);
  const late = stage.several(1, 3, comeAndGo);
  await change();
  await stage.persist((actor) =>
    actor.call(path, { op: 'readSize' }, () =>
      firstValueFrom(semaphoreOf(actor).state$.pipe(map(({ permits }) => permits)), {
        defaultValue: REFUSED,
      }),
    ),
  );
  await stage.pause();
  await stage.persist((actor) => set(actor, LAST_SIZE));
  await Promise.all([early, late]);
  await stage.destroy(semaphoreOf);
}
