import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runSeeds } from './pool.js';

const WORKER = `
const { first, last, stride } = JSON.parse(process.argv[2]);
for (let seed = first; seed <= last; seed += stride) {
  if (seed === 13) process.exit(0);
  await new Promise((resolve) => process.send({ seed, failure: seed === 12 ? 'wrong' : undefined }, resolve));
}`;

async function failuresOf(program: string, last: number, patienceMs: number) {
  const folder = mkdtempSync(join(tmpdir(), 'pool-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'worker.mjs');
  writeFileSync(file, program);
  const results: [number, string | undefined][] = [];
  const seeds = { first: 10, last, workloads: undefined, explains: false };
  await runSeeds({ file, size: 2, patienceMs }, seeds, ({ seed, failure }) => results.push([seed, failure]));
  return results.sort(([a], [b]) => a - b).map(([seed, failure]) => `${seed} ${failure ?? 'passes'}`);
}

test('each seed is run once, and one that ends its process is a failure that stops no other', async () => {
  expect(await failuresOf(WORKER, 15, 60_000)).toEqual([
    '10 passes',
    '11 passes',
    '12 wrong',
    '13 its process ended with the status 0',
    '14 passes',
    '15 passes',
  ]);
});

test('a seed that freezes its process is a failure', async () => {
  expect(await failuresOf('for (;;);', 10, 100)).toEqual(['10 it had not ended after 100 ms of real time']);
});
