/** Bounds what one client's maps have under way, since a loop can start a call for every key at once. */
import PQueue from 'p-queue';
import type { Runtime } from '../../client/runtime.js';
import type { Wait } from '../../client/wait.js';
import { noop } from '../../core/undo.js';

/** Each has a receipt, and a client may have only so many ephemeral nodes. */
const MAX_ATTEMPTS = 256;
/** A call that has begun takes far more memory than one that waits, and too many at once would stall the heartbeats. */
const MAX_CALLS = 4096;

function queuesOf(concurrency: number): (runtime: Runtime) => PQueue {
  const queues = new WeakMap<Runtime, PQueue>();
  return (runtime) => {
    if (!queues.has(runtime)) queues.set(runtime, new PQueue({ concurrency }));
    return queues.get(runtime)!;
  };
}

export const attemptsOf = queuesOf(MAX_ATTEMPTS);
const callsOf = queuesOf(MAX_CALLS);

/** Begins calls in the order in which they were made, each in its caller's async context. */
export async function admitted<T>(runtime: Runtime, wait: Wait, call: () => Promise<T>): Promise<T> {
  let end = noop;
  const ended = new Promise<void>((resolve) => (end = resolve));
  try {
    await wait.read(new Promise<void>((begin) => void callsOf(runtime).add(() => (begin(), ended))));
    return await call();
  } finally {
    end();
  }
}
