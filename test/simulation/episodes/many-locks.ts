/** Clients that take so many locks at once that their requests are batched. */
import { ReentrantLock } from 'zookeeper-concurrent';
import type { Dice } from '../../../src/testing/explore/dice.js';
import { acquire, EXCLUSIVE } from '../../history/hold-workloads.js';
import type { Stage } from '../stage.js';

export async function manyLocks(stage: Stage, dice: Dice): Promise<void> {
  const count = dice.between(14, 20);
  await stage.several(2, 3, async () => {
    await stage.pause();
    const actor = await stage.anyone();
    const { client, fair } = actor;
    const stayMs = dice.pick([0, 3, 30]);
    const take = (_: unknown, i: number) => {
      const path = `${stage.path}/${i % count}`;
      return actor.call(path, acquire(EXCLUSIVE, fair), (call) =>
        new ReentrantLock(client, path, { fair }).withLock(
          (hold) => call.holding(hold, EXCLUSIVE, () => stage.world.sleep(stayMs)),
          { timeout: dice.chance(0.1) ? 40 : undefined, signal: call.signal },
        ),
      );
    };
    for (let left = dice.between(1, 2); left > 0; left--)
      await Promise.all(Array.from({ length: count + dice.between(0, 3) }, take));
  });
}
