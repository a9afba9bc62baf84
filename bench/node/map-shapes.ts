/** One caller goes through the keys of a map, which has as many entries as the job has `tasks`. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConcurrentMap, type Client } from 'zookeeper-concurrent';
import { times } from '../statistics.js';
import type { Trial } from './trial.js';

const FILLERS = 256;
const SETTLE_MS = 200;

const keyOf = (index: number): string => String(index).padStart(40, 'k');

/** `call` gives the value that it found, which is the key's own number. */
async function visit(
  trial: Trial,
  client: Client,
  call: (map: ConcurrentMap<number>, index: number) => Promise<number | undefined>,
): Promise<void> {
  const { root, tasks: size } = trial.job;
  const map = new ConcurrentMap<number>(client, root);
  const fill = async (first: number): Promise<void> => {
    for (let index = first; index < size; index += FILLERS) await map.put(keyOf(index), index);
  };
  await Promise.all(times(FILLERS, fill));
  // Or the run would pay for tidying up after the fillers.
  await sleep(SETTLE_MS);
  trial.loop(async () => {
    const index = trial.ops % size;
    assert.equal(await trial.timed(() => call(map, index)), index);
  });
  trial.check(async () => {
    assert.equal(await map.size(), size);
    await map.destroy();
  });
}

export const mapGet = (trial: Trial, [client]: Client[]): Promise<void> =>
  visit(trial, client!, (map, index) => map.get(keyOf(index)));

export const mapPut = (trial: Trial, [client]: Client[]): Promise<void> =>
  visit(trial, client!, (map, index) => map.put(keyOf(index), index));
