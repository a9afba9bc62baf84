/**
 * SIMULATION_RUNS says how many scenarios to run, and SIMULATION_SEED from which seed. SIMULATION_WORKLOADS
 * narrows them, as in `lock,barrier`. A failure prints its seed and path: add SIMULATION_PATH to replay just that one.
 */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check, formatViolations } from '../history/checker.js';
import { formatEntry } from '../history/history.js';
import { MILESTONES } from './milestones.js';
import { scenarios, type Activity } from './scenario.js';
import { ASSUMPTIONS, simulate } from './simulation.js';

const { SIMULATION_RUNS, SIMULATION_SEED, SIMULATION_PATH: path, SIMULATION_WORKLOADS } = process.env;
const DEFAULT_RUNS = 1000;
const numRuns = Number(SIMULATION_RUNS ?? DEFAULT_RUNS);
const seed = Number(SIMULATION_SEED ?? 1);
const workloads = SIMULATION_WORKLOADS?.split(',') as Activity[] | undefined;

test(`safety and progress hold in ${numRuns} scenarios`, { timeout: 300_000 + numRuns * 500 }, async () => {
  const reached = new Set<string>();
  const property = fc.asyncProperty(scenarios(workloads), async (scenario) => {
    const { history, milestones } = await simulate(scenario);
    for (const milestone of milestones) reached.add(milestone);
    const violations = check(history, ASSUMPTIONS);
    if (violations.length > 0)
      throw new Error(`${formatViolations(violations)}\n\n${history.map(formatEntry).join('\n')}`);
  });

  await fc.assert(property, { numRuns, seed, ...(path && { path, endOnFailure: true }) });

  const isFullRun = numRuns >= DEFAULT_RUNS && !path && !workloads;
  expect([...reached]).toEqual(expect.arrayContaining(isFullRun ? [...MILESTONES] : []));
});

test('one scenario gives one history, and another seed gives another', async () => {
  for (const scenario of fc.sample(scenarios(), { numRuns: 20, seed })) {
    const { history } = await simulate(scenario);

    expect((await simulate(scenario)).history).toEqual(history);
    expect((await simulate({ ...scenario, seed: scenario.seed + 1 })).history).not.toEqual(history);
  }
});
