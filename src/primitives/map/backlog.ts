/** Bounds what one client's maps have under way, since a loop can start a call for every key at once. */
import PQueue from 'p-queue';
import { perClient, type Runtime } from '../../client/runtime.js';
import type { Wait } from '../../client/wait.js';
import { noop, type Undo } from '../../core/undo.js';

/** Each has a receipt, and a client may have only so many ephemeral nodes. */
const MAX_ATTEMPTS = 256;
/** A call that has begun takes far more memory than one that waits, and too many at once would stall the heartbeats. */
const MAX_CALLS = 4096;
/** Each has an ephemeral node too. They are fewer than the attempts, so that values are stored as fast as they come. */
const MAX_JOINS = 128;

function queuesOf(concurrency: number): (runtime: Runtime) => PQueue {
  const queues = new WeakMap<Runtime, PQueue>();
  return (runtime) => {
    if (!queues.has(runtime)) queues.set(runtime, new PQueue({ concurrency }));
    return queues.get(runtime)!;
  };
}

export const attemptsOf = queuesOf(MAX_ATTEMPTS);
const callsOf = queuesOf(MAX_CALLS);
const joinsOf = queuesOf(MAX_JOINS);

interface Slot {
  readonly begun: Promise<void>;
  readonly end: Undo;
}

function slotIn(queue: PQueue): Slot {
  let end = noop;
  const ended = new Promise<void>((resolve) => (end = resolve));
  return { begun: new Promise((begin) => void queue.add(() => (begin(), ended))), end };
}

/** Begins calls in the order in which they were made, each in its caller's async context. */
export async function admitted<T>(runtime: Runtime, wait: Wait, call: () => Promise<T>): Promise<T> {
  const { begun, end } = slotIn(callsOf(runtime));
  try {
    await wait.read(begun);
    return await call();
  } finally {
    end();
  }
}

/** By the path of a line, the callers who have yet to learn whether they must wait in it. They share a node. */
const joining = perClient<Slot & { readonly callers: Set<Wait> }>();

/** Joins a few lines at a time. One who waits for another caller, or runs a function, holds nobody up. */
export async function paced<T>(
  runtime: Runtime,
  path: string,
  wait: Wait,
  join: () => Promise<T>,
): Promise<T> {
  const table = joining(runtime);
  const slot = table.get(path) ?? { ...slotIn(joinsOf(runtime)), callers: new Set<Wait>() };
  table.set(path, slot);
  slot.callers.add(wait);
  wait.onPark = (): void => {
    if (!slot.callers.delete(wait) || slot.callers.size > 0) return;
    table.delete(path);
    slot.end();
  };
  try {
    await wait.read(slot.begun);
    return await join();
  } finally {
    wait.onPark();
  }
}
