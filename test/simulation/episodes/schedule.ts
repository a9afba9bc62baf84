/** Replicas come and go on one schedule. It keeps ticking, valid runs never overlap, and no recorded tick runs again. */
import { ScheduledExecutorService, TimeUnit, type ScheduledRun } from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

export async function schedule(stage: Stage, dice: Dice): Promise<void> {
  const { world, path } = stage;
  const schedulerOf = (actor: Actor) => new ScheduledExecutorService(actor.client, path);
  const method = dice.pick(['scheduleAtFixedRate', 'scheduleWithFixedDelay'] as const);
  /** `isTroubled` says whether its process has had a fault since, which may have kept the tick from being recorded. */
  const runs: { run: ScheduledRun; isTroubled: () => boolean }[] = [];
  const wanted = dice.between(2, 6);

  const tick = (actor: Actor) => async (run: ScheduledRun) => {
    if (!run.hold.isValid()) return;
    const [last, { outages }] = [runs.at(-1), actor];
    if (last) {
      const gapMs = +run.scheduledAt - +last.run.scheduledAt;
      const follows = !last.run.hold.isValid() && last.run.hold.fencingToken < run.hold.fencingToken;
      actor.insist(follows, 'schedule', 'two runs overlap, or their tokens went back');
      actor.insist(
        gapMs > 0 || (gapMs === 0 && last.isTroubled()),
        'schedule',
        `a tick came ${gapMs} ms after a finished one`,
      );
    }
    // A process that is still paused has yet to find out.
    runs.push({ run, isTroubled: () => actor.outages > outages || actor.setting.isPaused!() });
    await world.sleep(dice.pick([0, 5, 60, 300]));
    if (dice.chance(0.2)) throw new Error('on purpose');
  };

  await stage.several(1, 3, async () => {
    while (runs.length < wanted) {
      const actor = await stage.anyone();
      await actor.call(path, { op: 'other', what: 'schedule' }, async () => {
        const period = dice.pick([50, 50, 50, 120]);
        const part = await schedulerOf(actor)[method]('s', tick(actor), 10, period, TimeUnit.MILLISECONDS, {
          onError() {},
        });
        const enough = Math.min(wanted, runs.length + dice.between(1, 4));
        await world.until(() => runs.length >= enough || actor.client.state === 'closed');
        await part.withdraw();
      });
    }
  });
  if (dice.chance(0.5))
    await stage.persist((actor) =>
      actor.call(path, { op: 'other', what: 'unschedule' }, () =>
        schedulerOf(actor)
          .unschedule('s')
          .then(() => undefined),
      ),
    );
  await stage.destroy(schedulerOf);
}
