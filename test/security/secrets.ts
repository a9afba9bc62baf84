import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { onTestFinished } from 'vitest';

const CHANNELS = ['session', 'retry', 'grant', 'release', 'lost'].map(
  (name) => `zookeeper-concurrent:${name}`,
);

/** Collects what the library publishes during this test. */
export function recordDiagnostics(): unknown[] {
  const messages: unknown[] = [];
  const record = (message: unknown) => void messages.push(message);
  for (const channel of CHANNELS) subscribe(channel, record);
  onTestFinished(() => CHANNELS.forEach((channel) => unsubscribe(channel, record)));
  return messages;
}

/** All that a logger could print of these values. */
export function printed(...values: unknown[]): string {
  return inspect(values, { depth: null, showHidden: true, maxArrayLength: null, maxStringLength: null });
}

export function failureOf(call: Promise<unknown>): Promise<Error> {
  return call.then(
    (value) => Promise.reject(new Error(`expected a failure, but got ${inspect(value)}`)),
    (error: Error) => error,
  );
}
