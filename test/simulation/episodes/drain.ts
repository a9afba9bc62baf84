/** A client that drains amid its work. Until its time is up, no function loses its hold and no write is cut off. */
import {
  AtomicLong,
  ClosedError,
  HoldLostError,
  Mutex,
  OutcomeUnknownError,
  type Hold,
} from 'zookeeper-concurrent';
import { REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import { EXCLUSIVE } from '../../history/hold-workloads.js';
import type { Stage } from '../stage.js';

export async function drain(stage: Stage, dice: Dice): Promise<void> {
  const { world, path } = stage;
  const leaver = await world.guest();
  const drainMs = dice.pick([10, 200, 60_000]);
  const counter = (actor: Actor) => new AtomicLong(actor.client, `${path}/count`);
  let beganAtMs = Infinity;
  const isProtected = () => leaver.setting.now() < beganAtMs + drainMs;

  const turn = (actor: Actor) =>
    actor.call(path, { op: 'acquire', wanted: EXCLUSIVE }, async (call) => {
      let hasRun = false;
      const body = async (hold: Hold) => {
        hasRun = true;
        await call.holding(hold, EXCLUSIVE, async (witness) => {
          await witness.stay(dice, 0);
          if (actor === leaver)
            await new Mutex(actor.client, `${path}/inner`).withLock(() => counter(actor).addAndGet(1));
        });
      };
      try {
        return await new Mutex(actor.client, path, { fair: actor.fair }).withLock(body);
      } catch (error) {
        if (actor !== leaver) throw error;
        const wasCutOff =
          (hasRun && error instanceof ClosedError) ||
          (error instanceof HoldLostError && error.message.includes('closed')) ||
          (error instanceof OutcomeUnknownError && error.cause instanceof ClosedError);
        actor.insist(!wasCutOff || !isProtected(), 'drain', `${call.id} was cut off: ${String(error)}`);
        if (error instanceof ClosedError) return REFUSED;
        throw error;
      }
    });

  const work = stage.several(2, 6, async () => {
    for (let left = dice.between(1, 3); left > 0; left--)
      await turn(dice.chance(0.6) ? leaver : await stage.anyone());
  });
  await world.sleep(dice.pick([0, 5, 20, 60, 150]));
  if (dice.chance(0.3)) world.partition(leaver, dice.pick([50, 500, 3000]));
  beganAtMs = leaver.setting.now();
  await leaver.client.close({ drain: drainMs });
  const tookMs = leaver.setting.now() - beganAtMs;
  leaver.insist(tookMs < 50_000, 'drain', `it took ${tookMs} ms, with nothing to wait for`);
  await work;
  await stage.destroy(counter, `${path}/count`);
}
