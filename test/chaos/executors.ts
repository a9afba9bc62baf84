/** The part that an executor and two schedules play in chaos. check-executors.ts judges it. */
import {
  ExecutionError,
  ExecutorService,
  ScheduledExecutorService,
  TimeUnit,
  type Hold,
  type Job,
  type ScheduledRun,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { querying } from '../../src/client/wait.js';
import { folderPath } from '../../src/format/cell.js';
import { SCHEDULER } from '../../src/format/schedule.js';
import { readSchedules } from '../../src/recipes/scheduler/overview.js';
import { readCell } from '../../src/synchronizer/cell/creation.js';
import { Interruption, type Actor } from '../history/actor.js';
import { FAILED, JOBS, SCHEDULES } from '../history/check-executors.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import { operationsOf, type Entry } from '../history/history.js';
import { EXCLUSIVE } from '../history/hold-workloads.js';

const METHODS = ['scheduleAtFixedRate', 'scheduleWithFixedDelay'] as const;
const PERIOD_MS = 200;

const executorOf = ({ client }: Actor) => new ExecutorService<null, string>(client, JOBS);
const other = (what: string) => ({ op: 'other', what }) as const;

/** Puts a claim or a run on record as a hold, with its result or its tick. */
function stay(actor: Actor, path: string, hold: Hold, dice: Dice, what: string): Promise<unknown> {
  return actor.call(path, { op: 'acquire', wanted: EXCLUSIVE, about: what }, (call) =>
    call.holding(hold, EXCLUSIVE, (witness) => witness.stay(dice, 0.05)),
  );
}

function work(actor: Actor, dice: Dice, signal: AbortSignal): Promise<void> {
  const run = async (_: null, { id, hold }: Job) => {
    const result = actor.uniqueId();
    await stay(actor, `${JOBS}/${id}`, hold, dice, result);
    if (dice.chance(0.2)) throw new Interruption('on purpose');
    return result;
  };
  return executorOf(actor).work(run, { concurrency: 3, signal });
}

function awaitResult(actor: Actor, id: string, signal?: AbortSignal): Promise<unknown> {
  return actor.call(`${JOBS}/${id}`, other('result'), async () => {
    const future = await executorOf(actor).getFuture(id);
    return future
      ?.get({ signal })
      .catch((error: unknown) => (error instanceof ExecutionError ? FAILED : Promise.reject(error)));
  });
}

async function keepSubmitting(actor: Actor, dice: Dice, signal: AbortSignal): Promise<void> {
  const results: Promise<unknown>[] = [];
  for (
    const executor = executorOf(actor);
    !signal.aborted;
    await actor.setting.sleep(dice.pick([0, 100, 600]))
  ) {
    const options = { id: actor.uniqueId(), backoff: 50, delay: dice.pick([0, 0, 300]) };
    await actor.call(`${JOBS}/${options.id}`, other('submit'), (call) =>
      executor.submit(null, { ...options, signal: call.signal }).then(() => undefined),
    );
    results.push(awaitResult(actor, options.id, signal));
  }
  await Promise.all(results);
}

/** Now and then it notes the earliest tick that has not finished. */
async function keepTicking(actor: Actor, dice: Dice, name: (typeof METHODS)[number], signal: AbortSignal) {
  const path = `${SCHEDULES}/${name}`;
  const tick = ({ scheduledAt, hold }: ScheduledRun) =>
    stay(actor, path, hold, dice, scheduledAt.toISOString());
  const site = { runtime: runtimeOf(actor.client), path: SCHEDULES };
  const look = () =>
    querying(site, async (session) => {
      const folder = folderPath(SCHEDULES, (await readCell(site, SCHEDULER, session))!.id);
      return (await readSchedules(site, folder, session)).find((each) => each.name === name)!.nextTick;
    });
  const takePart = async () => {
    const scheduler = new ScheduledExecutorService(actor.client, SCHEDULES);
    const schedule = await scheduler[name](name, tick, 0, PERIOD_MS, TimeUnit.MILLISECONDS, { onError() {} });
    while (!signal.aborted)
      await actor.call(path, other('look'), look).then(() => actor.setting.sleep(2 * PERIOD_MS));
    await schedule.withdraw();
  };
  while (!signal.aborted) await actor.call(path, other('schedule'), takePart);
}

/** `signal` must abort with an `Interruption`. */
export async function useExecutors(actor: Actor, dice: Dice, signal: AbortSignal): Promise<void> {
  await Promise.all([
    work(actor, dice, signal),
    keepSubmitting(actor, dice, signal),
    ...METHODS.map((method) => keepTicking(actor, dice, method, signal)),
  ]);
}

/** Works off the jobs that are left, and asks for the result of every job that anyone has tried to submit. */
export async function auditJobs(auditor: Actor, dice: Dice, history: readonly Entry[]): Promise<void> {
  const stop = new AbortController();
  const working = work(auditor, dice, stop.signal);
  const submissions = operationsOf(history).filter((each) => each.op === 'other' && each.what === 'submit');
  await Promise.all(submissions.map(({ path }) => awaitResult(auditor, path.slice(JOBS.length + 1))));
  stop.abort();
  await working;
}
