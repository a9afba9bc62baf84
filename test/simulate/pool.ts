/** Runs seeds in worker processes. A seed that kills or freezes its process is a failure, and the rest go on. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Result, Share } from './worker.js';

/** Nearly all that a seed allocates is garbage by its end, and no core is free to help collect it. */
const GC_FLAGS = ['--min-semi-space-size=32', '--max-semi-space-size=32', '--single-threaded-gc'];

export interface Pool {
  /** The workers' program. */
  readonly file: string;
  readonly size: number;
  /** How long one seed may take. */
  readonly patienceMs: number;
}

export async function runSeeds(pool: Pool, all: Omit<Share, 'stride'>, onResult: (result: Result) => void) {
  const work = async (first: number) => {
    let next = first;
    while (next <= all.last) {
      const share: Share = { ...all, first: next, stride: pool.size };
      // Only an explanation needs the stacks of errors.
      const execArgv = [...GC_FLAGS, ...(all.explains ? [] : ['--stack-trace-limit=0'])];
      const worker = fork(pool.file, [JSON.stringify(share)], { execArgv });
      const watchdog = setTimeout(() => worker.kill('SIGKILL'), pool.patienceMs);
      worker.on('message', (result: Result) => {
        watchdog.refresh();
        next = result.seed + pool.size;
        onResult(result);
      });
      const [[status, signal]] = await Promise.all([once(worker, 'exit'), once(worker, 'disconnect')]);
      clearTimeout(watchdog);
      if (next > all.last) return;
      const failure = worker.killed
        ? `it had not ended after ${pool.patienceMs} ms of real time`
        : `its process ended with ${signal ?? `the status ${status}`}`;
      onResult({ seed: next, failure, milestones: [] });
      next += pool.size;
    }
  };
  await Promise.all(Array.from({ length: pool.size }, (_, i) => work(all.first + i)));
}
