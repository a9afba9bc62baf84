/** The `jobs` shape, less what a side does itself. The first client submits, and each of the others is a worker. */
import assert from 'node:assert/strict';
import { times } from '../statistics.js';
import type { Trial } from './trial.js';

/**
 * Keeps two jobs for each of the workers' slots submitted and not yet started. An operation lasts from the call that
 * submits a job until its start. Gives the function that the workers are to run.
 */
export function submitAgainAndAgain(
  trial: Trial,
  submit: (job: number) => Promise<unknown>,
): (job: number) => void {
  const { clients, tasks } = trial.job;
  const unstarted = new Map<number, () => void>();
  let [next, repeats] = [0, 0];
  const step = async (): Promise<void> => {
    const job = next++;
    const started = trial.timed(() => new Promise<void>((resolve) => unstarted.set(job, resolve)));
    await Promise.all([submit(job), started]);
  };
  times(2 * (clients - 1) * tasks, () => trial.loop(step));
  trial.check(() => assert.equal(repeats, 0, 'a job was started twice'));
  return (job) => {
    unstarted.get(job)?.();
    if (!unstarted.delete(job)) repeats++;
  };
}
