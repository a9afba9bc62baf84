/** Runs and judges scenarios, with no test runner. A process may run only one at a time. */
import { check, formatViolations } from '../history/checker.js';
import { formatEntry, type Violation } from '../history/history.js';
import { scenarioOf, shrink, type Activity, type Scenario } from './scenario.js';
import { ASSUMPTIONS, simulate, type Run } from './simulation.js';

export interface Verdict extends Run {
  readonly violations: readonly Violation[];
}

export function runSeed(seed: number, only?: readonly Activity[]): Promise<Verdict> {
  return judge(scenarioOf(seed, only));
}

/** Shrinks the scenario of a seed that fails, and gives it with its violations and its history. */
export async function explainSeed(seed: number, only?: readonly Activity[]): Promise<string> {
  const whole = scenarioOf(seed, only);
  const [first] = (await judge(whole)).violations;
  const scenario = await shrink(whole, async (smaller) =>
    (await judge(smaller)).violations.some(({ check }) => check === first?.check),
  );
  const { violations, history } = await judge(scenario);
  const parts = [`Seed ${seed}`, formatViolations(violations), JSON.stringify(scenario)];
  return [...parts, history.map(formatEntry).join('\n')].join('\n\n');
}

async function judge(scenario: Scenario): Promise<Verdict> {
  const run = await simulate(scenario);
  return { ...run, violations: check(run.history, ASSUMPTIONS) };
}
