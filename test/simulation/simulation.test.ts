/**
 * SIMULATION_RUNS says how many seeds to run, and SIMULATION_SEED which is the first. SIMULATION_WORKLOADS narrows
 * their scenarios, as in `lock,barrier`. A failure is shrunk, and prints its seed and its history.
 */
import { expect, test } from 'vitest';
import { MILESTONES } from './milestones.js';
import { explainSeed, runSeed } from './run-seed.js';
import { scenarioOf, shrink, type Activity, type Scenario } from './scenario.js';
import { simulate } from './simulation.js';

const { SIMULATION_RUNS, SIMULATION_SEED, SIMULATION_WORKLOADS } = process.env;
const DEFAULT_RUNS = 1000;
const SPARE_RUNS = 3000;
const runs = Number(SIMULATION_RUNS ?? DEFAULT_RUNS);
const first = Number(SIMULATION_SEED ?? 1);
const workloads = SIMULATION_WORKLOADS?.split(',') as Activity[] | undefined;

test(`safety and progress hold in ${runs} scenarios`, { timeout: 300_000 + runs * 500 }, async () => {
  const unreached = new Set<string>(runs >= DEFAULT_RUNS && !workloads ? MILESTONES : []);
  // The rarest milestones come once in some hundreds of seeds, so it goes on for a while if one is missing.
  for (let i = 0; i < runs + (unreached.size > 0 ? SPARE_RUNS : 0); i++) {
    const { violations, milestones } = await runSeed(first + i, workloads);
    if (violations.length > 0) throw new Error(await explainSeed(first + i, workloads));
    for (const milestone of milestones) unreached.delete(milestone);
  }

  expect([...unreached]).toEqual([]);
});

/** Short ticks leave the least time between the end of a lease and the expiry. */
function strandsAHolder({
  workloads: [workload],
  ticksPerTimeout,
  heartbeatFaults: [fault],
}: Scenario): boolean {
  return (
    ['lock', 'election'].includes(workload) && ticksPerTimeout >= 10 && ['multi', 'sync'].includes(fault?.on)
  );
}

test('a holder that is stranded finds out first', { timeout: 300_000 }, async () => {
  let losses = 0;
  for (let seed = first + runs, left = Math.min(runs, DEFAULT_RUNS) / 4; left > 0; seed++) {
    if (!strandsAHolder(scenarioOf(seed))) continue;
    const { violations, milestones } = await runSeed(seed);
    if (violations.length > 0) throw new Error(await explainSeed(seed));
    losses += Number(milestones.has('lost hold'));
    left--;
  }

  expect(losses).toBeGreaterThanOrEqual(Math.floor(Math.min(runs, DEFAULT_RUNS) / 25));
});

test('one scenario gives one history, and another seed gives another', async () => {
  for (let seed = first; seed < first + 20; seed++) {
    const scenario = scenarioOf(seed);
    const { history } = await simulate(scenario);

    expect((await simulate(scenario)).history).toEqual(history);
    expect((await simulate({ ...scenario, seed: seed + 1 })).history).not.toEqual(history);
  }
});

test('a scenario shrinks to what its failure needs', async () => {
  const whole = [1, 2, 3, 4, 5].map((seed) => scenarioOf(seed)).find(({ faults }) => faults.length > 1)!;
  const [fault, step] = [whole.faults[1], whole.clients[1].tasks[0][0]];

  const least = await shrink(
    whole,
    async ({ faults, clients }) => faults.includes(fault) && clients[1].tasks.flat().includes(step),
  );

  const tasks = least.clients.flatMap((client) => client.tasks);
  expect([least.faults, least.heartbeatFaults, tasks]).toEqual([[fault], [], [[step]]]);
});
