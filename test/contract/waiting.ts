/** What the contract suites need in order to watch a call wait. */
import { onTestFinished } from 'vitest';
import { until } from '../support/world.js';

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
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** The names of the contenders under a path. */
export async function lineAt(client, path) {
  const names = await client.getChildren(path).catch((error) => {
    if (error.code === 'NO_NODE') return [];
    throw error;
  });
  return names.filter((name) => name.startsWith('_c_'));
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

/** Collects what a stream emits. */
export function record(stream) {
  const values: any[] = [];
  const subscription = stream.subscribe((value) => values.push(value));
  return { values, [Symbol.dispose]: () => subscription.unsubscribe() };
}
