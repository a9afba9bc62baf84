/** Callers acquire, try and give up, while the rate may change. Nobody goes early, and no crowd goes late. */
import { RateLimiter, TimeUnit } from 'zookeeper-concurrent';
import { REFUSED, type Actor } from '../../history/actor.js';
import { excessOf } from '../../history/check-rate.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

/** What a caller is allowed on the slowest link, after it has missed two turns. That is besides two permits' time. */
const LATENESS_MS = 1000;

export async function limiter(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const [rate, burst] = [dice.pick([5, 20, 200]), dice.between(1, 3)];
  const laterRate = rate * dice.pick([1, 1, 0.5, 2]);
  const [lowest, highest] = [Math.min(rate, laterRate), Math.max(rate, laterRate)];
  const limiterOf = (actor: Actor) => new RateLimiter(actor.client, path, rate, { burst });
  const startMs = (await stage.anyone()).setting.now();
  const times: number[] = [];
  // A caller times its sleep by its own clock, so one whose clock is fast goes that much early.
  const fastest = Math.max(1, ...(await stage.world.actors()).map(({ setting }) => setting.clockRate));

  const take = (actor: Actor) =>
    actor.call(path, { op: 'other', what: 'acquire' }, async ({ signal }) => {
      const [object, permits] = [limiterOf(actor), dice.pick([1, 1, 1, burst])];
      const isGiven = await dice.pick([
        () => object.acquire(permits, { signal }).then(() => true),
        () => object.acquire(permits).then(() => true),
        () => object.tryAcquire(permits),
        () => object.tryAcquire(permits, dice.pick([10, 500, 5000]), TimeUnit.MILLISECONDS, { signal }),
      ])();
      if (!isGiven) return REFUSED;
      const nowMs = actor.setting.now();
      times.push(...Array.from({ length: permits }, () => nowMs));
      // The ensemble's stamps are rounded down.
      const allowed = burst + (highest * (fastest * (nowMs - startMs) + 1)) / 1000;
      actor.insist(
        times.length <= allowed,
        'rate',
        `${times.length} permits had gone when ${allowed} were due`,
      );
      const excess = excessOf(
        times,
        highest,
        LATENESS_MS + 2000 / lowest + (fastest - 1) * (nowMs - startMs),
      );
      return actor.insist(
        excess <= burst,
        'rate',
        `${excess} permits more than the rate allows went together`,
      );
    });

  await Promise.all([
    stage.several(2, 16, async () => {
      for (let calls = dice.between(1, 3); calls > 0; calls--) await take(await stage.anyone());
    }),
    stage
      .pause()
      .then(() =>
        stage.persist((actor) =>
          actor.call(path, { op: 'other', what: 'setRate' }, () => limiterOf(actor).setRate(laterRate)),
        ),
      ),
  ]);
  await stage.destroy(limiterOf);
}
