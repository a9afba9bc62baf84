/** Clients that come straight back to a barrier, as those do who pass by a mark. */
import { firstValueFrom } from 'rxjs';
import { CyclicBarrier, TimeUnit } from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

export async function quickRounds(stage: Stage, dice: Dice): Promise<void> {
  const parties = dice.between(2, 3);
  const barrierOf = ({ client }: Actor) => new CyclicBarrier(client, stage.path, parties);
  await stage.several(parties, parties + 1, async () => {
    const actor = await stage.anyone();
    const barrier = barrierOf(actor);
    for (let round = 0; round < 6; round++) {
      const timeoutMs = dice.chance(0.1) ? 0 : actor.setting.sessionTimeout / 5;
      const outcome = await actor.call(stage.path, { op: 'arrive', parties, hasAction: false }, () =>
        barrier.await(timeoutMs, TimeUnit.MILLISECONDS),
      );
      if (outcome !== 'ok')
        await actor.call(stage.path, { op: 'other', what: 'reset' }, () => barrier.reset());
    }
  });
  stage.world.atTheEnd(async (auditor) => {
    const barrier = barrierOf(auditor);
    await auditor.call(
      stage.path,
      { op: 'countTrips', parties },
      async () => (await firstValueFrom(barrier.state$)).generation,
    );
    await auditor.call(stage.path, { op: 'destroy' }, () => barrier.destroy());
  });
}
