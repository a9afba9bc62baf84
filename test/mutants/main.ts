/**
 * `npm run mutants -- [part of a name]` plants each fault of the list in a copy of the project, and runs the tests
 * that should notice. It fails if one survives, if one no longer applies, or if those tests fail with no fault planted.
 */
import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Mutant } from './mutant.js';
import { MUTANTS } from './mutants.js';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const COPY = join(PROJECT, 'temp/mutants');
const REPORT = join(COPY, 'report.json');
const TEST_TIMEOUT_MS = 20_000;

/** Gives how many of the mutant's tests passed and failed. A file that does not even load counts as neither. */
function runTests({ test, named }: Mutant): { passed: number; failed: number } {
  rmSync(REPORT, { force: true });
  const flags = ['--bail=1', `--testTimeout=${TEST_TIMEOUT_MS}`, '--reporter=json', `--outputFile=${REPORT}`];
  const vitest = join(PROJECT, 'node_modules/vitest/vitest.mjs');
  spawnSync(process.execPath, [vitest, 'run', `test/${test}.test.ts`, '-t', named, ...flags], { cwd: COPY });
  const report = JSON.parse(readFileSync(REPORT, 'utf8'));
  return { passed: report.numPassedTests, failed: report.numFailedTests };
}

/** Several mutants may name the same tests. */
const unmutated = new Map<string, ReturnType<typeof runTests>>();

function judge(mutant: Mutant): string {
  const file = join(COPY, 'src', mutant.file);
  const sound = readFileSync(file, 'utf8');
  if (sound.split(mutant.from).length !== 2) return 'ITS TEXT IS NOT THERE ONCE';
  const tests = `${mutant.test} ${mutant.named}`;
  const before = unmutated.get(tests) ?? runTests(mutant);
  unmutated.set(tests, before);
  if (before.failed > 0 || before.passed === 0) return 'ITS TESTS DO NOT PASS WITHOUT IT';
  writeFileSync(
    file,
    sound.replace(mutant.from, () => mutant.to),
  );
  const { failed } = runTests(mutant);
  writeFileSync(file, sound);
  return failed > 0 ? 'caught' : 'SURVIVED';
}

const wanted = process.argv.slice(2);
const chosen = MUTANTS.filter(
  ({ name }) => wanted.length === 0 || wanted.some((part) => name.includes(part)),
);
if (chosen.length === 0) {
  console.error(`No mutant's name has "${wanted.join('" or "')}" in it.`);
  process.exit(2);
}

rmSync(COPY, { recursive: true, force: true });
for (const part of ['src', 'test', 'package.json', 'tsconfig.json', 'vitest.config.ts'])
  cpSync(join(PROJECT, part), join(COPY, part), { recursive: true });
let caught = 0;
for (const mutant of chosen) {
  const verdict = judge(mutant);
  if (verdict === 'caught') caught++;
  console.log(`${verdict.padEnd(8)} ${mutant.name}`);
}
rmSync(COPY, { recursive: true });
console.log(`${caught} of ${chosen.length} caught`);
process.exitCode = caught === chosen.length ? 0 : 1;
