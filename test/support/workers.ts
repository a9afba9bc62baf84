/** What the tests of executors need in order to keep workers running. */
import { filter, firstValueFrom } from 'rxjs';
import type { ExecutorService, ExecutorState, Job, WorkOptions } from 'zookeeper-concurrent';

/** A call of `work`. `stop`, like `await using`, ends it and waits for that. */
export function working<In, Out>(
  executor: ExecutorService<In, Out>,
  fn: (input: In, job: Job) => Out | PromiseLike<Out>,
  options?: WorkOptions,
) {
  const controller = new AbortController();
  const done = executor.work(fn, { ...options, signal: controller.signal });
  // Its failure is reported where it is awaited.
  done.catch(() => {});
  const stop = () => (controller.abort(), done);
  return { done, stop, [Symbol.asyncDispose]: stop };
}

/** Resolves to the signal's reason. */
export const aborted = (signal: AbortSignal): Promise<any> =>
  new Promise((resolve) =>
    signal.aborted ? resolve(signal.reason) : signal.addEventListener('abort', () => resolve(signal.reason)),
  );

/** An object that throws when any property is read, as strict wrappers of records do. */
export const unreadable = (): object =>
  new Proxy(
    {},
    {
      get(_, name) {
        throw new Error(`there is no ${String(name)}`);
      },
    },
  );

export const untilJobs = (
  { state$ }: Pick<ExecutorService<never>, 'state$'>,
  counts: Partial<ExecutorState>,
) =>
  firstValueFrom(
    state$.pipe(filter((state) => Object.entries(counts).every(([key, n]) => state[key] === n))),
  );
