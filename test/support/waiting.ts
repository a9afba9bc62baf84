/** What the contract suites need in order to watch a call wait. */
import { basename, dirname } from 'node:path/posix';
import { onTestFinished } from 'vitest';
import { until } from './world.js';

export const MODES = [
  { mode: 'fair', fair: true },
  { mode: 'unfair', fair: false },
];

/** Starts following a call. Its `outcome` is its result or its error, so it never goes unhandled. */
export function track(call) {
  const tracked = {
    settled: false,
    outcome: call.catch((error) => error).finally(() => (tracked.settled = true)),
  };
  return tracked;
}

/** A promise that the test resolves, with `open()`. */
export function gate<T = unknown>() {
  let open;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

/** The names of the contenders under a path. `/queue/~takers-*` stands for the line of any incarnation. */
export async function lineAt(client, path): Promise<string[]> {
  const children = (parent): Promise<string[]> =>
    client.getChildren(parent).catch((error) => {
      if (error.code === 'NO_NODE') return [];
      throw error;
    });
  if (!path.endsWith('*')) return (await children(path)).filter((name) => name.startsWith('_c_'));
  const parent = dirname(path);
  const folders = (await children(parent)).filter((name) => name.startsWith(basename(path, '*')));
  return (await Promise.all(folders.map((name) => lineAt(client, `${parent}/${name}`)))).flat();
}

export const untilInLine = (client, path, length) =>
  until(async () => (await lineAt(client, path)).length === length);

export const untilQueued = (primitive, length) =>
  until(async () => (await primitive.getQueueLength()) === length);

/** Gives a call that was wrongly let through more round trips than it would need to settle. */
export async function roundTrips(client) {
  for (let i = 0; i < 4; i++) await client.exists('/');
}

/** Collects the messages of the process warnings that name a path, until the test ends. */
export function warningsAbout(path) {
  const messages: string[] = [];
  const listener = ({ message }) => message.includes(`${path}:`) && messages.push(message);
  process.on('warning', listener);
  onTestFinished(() => void process.off('warning', listener));
  return messages;
}
