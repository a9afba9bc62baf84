/** Jobs are submitted, run, failed and cancelled. Each ends with one outcome, and none has two valid claims at once. */
import { setMaxListeners } from 'node:events';
import { firstValueFrom } from 'rxjs';
import { CancellationError, ExecutionError, ExecutorService, type Job } from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

export async function jobs(stage: Stage, dice: Dice): Promise<void> {
  const { world, path } = stage;
  const capacity = dice.pick([2, 100]);
  const executorOf = (actor: Actor) => new ExecutorService<number, string>(actor.client, path, { capacity });
  const call = (actor: Actor, what: string, body: Parameters<Actor['call']>[2]) =>
    actor.call(path, { op: 'other', what }, body);
  const claims = new Map<string, Job[]>();
  /** What functions have returned under a valid claim. */
  const results = new Set<string>();

  const run = (actor: Actor) => async (attempts: number, job: Job) => {
    const { id, attempt, hold } = job;
    const earlier = claims.get(id) ?? [];
    if (hold.isValid()) {
      const isLatest = earlier.every(
        (each) =>
          !each.hold.isValid() && each.hold.fencingToken < hold.fencingToken && each.attempt <= attempt,
      );
      actor.insist(isLatest, 'jobs', `attempt ${attempt} of ${id} overlaps an earlier one, or went back`);
      claims.set(id, [...earlier, job]);
    }
    actor.insist(
      attempt <= attempts && !outcomes.get(id)?.startsWith('result'),
      'jobs',
      `${id} ran once too often`,
    );
    await world.sleep(dice.pick([0, 1, 20, 20, 400]));
    if (dice.chance(0.25)) throw new Error('on purpose');
    const result = `result ${id} ${actor.uniqueId()}`;
    if (hold.isValid()) results.add(result);
    return result;
  };

  const outcomes = new Map<string, string>();
  const learn = (id: string) =>
    stage.persist((actor) =>
      call(actor, 'get', async ({ signal }) => {
        const future = await executorOf(actor).getFuture(id);
        const outcome = await future!.get({ signal }).catch((error) => {
          if (error instanceof CancellationError || error instanceof ExecutionError) return error.code;
          throw error;
        });
        const isSound = outcome.startsWith(`result ${id} `)
          ? results.has(outcome)
          : !outcome.startsWith('result');
        actor.insist(
          isSound && (outcomes.get(id) ?? outcome) === outcome,
          'jobs',
          `${id} ended as ${outcome}`,
        );
        outcomes.set(id, outcome);
      }),
    );

  const follow = async (id: string) => {
    const options = {
      id,
      attempts: dice.between(1, 3),
      delay: dice.pick([0, 0, 30]),
      backoff: dice.pick([0, 20]),
    };
    const submit = (actor: Actor) =>
      call(actor, 'submit or cancel', async ({ signal }) => {
        const future = await executorOf(actor).submit(options.attempts, { ...options, signal });
        if (!dice.chance(0.15)) return;
        await stage.pause();
        if (await future.cancel(dice.chance(0.7))) outcomes.set(id, 'CANCELLATION');
      });
    await stage.several(1, 2, () => stage.persist(submit));
    await stage.several(1, 2, () => learn(id));
    if (outcomes.get(id) !== 'EXECUTION') return;
    await stage.persist((actor) =>
      call(actor, 'discard', () =>
        executorOf(actor)
          .discard(id)
          .then(() => undefined),
      ),
    );
  };

  const stop = new AbortController();
  const workers = stage.several(1, 3, async () => {
    while (!stop.signal.aborted) {
      const actor = await stage.anyone();
      const options = { concurrency: dice.pick([1, 3]), maxHold: dice.pick([100, Infinity]) };
      await call(actor, 'work', ({ signal }) => {
        const either = new AbortController();
        for (const each of [signal, stop.signal]) each.addEventListener('abort', () => either.abort());
        if (stop.signal.aborted) either.abort();
        return executorOf(actor).work(run(actor), { ...options, signal: either.signal });
      });
    }
  });
  setMaxListeners(Infinity, stop.signal);
  let count = 0;
  await stage.several(1, 6, () => follow(`job-${count++}`));
  stop.abort();
  await workers;
  await stage.persist((actor) =>
    call(actor, 'look', async () => {
      const { failed } = await firstValueFrom(executorOf(actor).state$, { defaultValue: { failed: 0 } });
      actor.insist(failed === 0, 'jobs', `${failed} jobs are still among the failed`);
    }),
  );
  await stage.destroy(executorOf);
}
