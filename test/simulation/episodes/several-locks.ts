/** Callers who name overlapping locks in any order. A deadlock shows as a run that is stuck. */
import { Mutex, ReentrantLock, withLocks, type Hold } from 'zookeeper-concurrent';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

const NAMES = ['x', 'y', 'z'];

export async function severalLocks(stage: Stage, dice: Dice): Promise<void> {
  const holders = new Map<string, Hold>();
  await stage.several(2, 5, async () => {
    for (let left = dice.between(1, 3); left > 0; left--) {
      const actor = await stage.anyone();
      const { client, fair } = actor;
      const names = Array.from({ length: dice.between(1, 4) }, () => dice.pick(NAMES));
      const Kind = dice.pick([Mutex, ReentrantLock]);
      const locks = names.map((name) => new Kind(client, `${stage.path}/${name}`, { fair }));
      const body = async (holds: Hold[], signal: AbortSignal) => {
        for (const [i, hold] of holds.entries()) {
          if (!hold.isValid()) continue;
          const last = holders.get(names[i]!) ?? hold;
          actor.insist(last === hold || !last.isValid(), 'exclusion', `${names[i]} has two holders`);
          holders.set(names[i]!, hold);
        }
        await stage.world.sleep(dice.pick([0, 3, 30, 1300]));
        const isAnyLost = holds.some((hold) => hold.signal.aborted);
        actor.insist(signal.aborted === isAnyLost, 'signal', 'the signal does not follow the holds');
      };
      await actor.call(stage.path, { op: 'other', what: `withLocks ${names.join('')}` }, (call) =>
        withLocks(locks, body, {
          timeout: dice.pick([undefined, undefined, 0, 40]),
          maxHold: dice.pick([undefined, undefined, 20]),
          signal: call.signal,
        }),
      );
    }
  });
}
