/** A process that runs its share of the seeds, and reports on each. */
import { formatViolations } from '../history/checker.js';
import { explainSeed, runSeed } from '../simulation/run-seed.js';
import type { Activity } from '../simulation/scenario.js';

export interface Share {
  readonly first: number;
  readonly last: number;
  readonly stride: number;
  readonly workloads: Activity[] | undefined;
  /** Whether a failure is shrunk, and comes with its history. */
  readonly explains: boolean;
}

export interface Result {
  readonly seed: number;
  readonly failure: string | undefined;
  /** Those that this process has not reported before. */
  readonly milestones: string[];
}

const { first, last, stride, workloads, explains } = JSON.parse(process.argv[2]) as Share;
const reached = new Set<string>();

for (let seed = first; seed <= last && process.connected; seed += stride) {
  const { violations, milestones: all } = await runSeed(seed, workloads);
  const milestones = [...all].filter((each) => !reached.has(each));
  for (const each of milestones) reached.add(each);
  let failure: string | undefined;
  if (violations.length > 0)
    failure = explains ? await explainSeed(seed, workloads) : formatViolations(violations);
  // Sent before the next seed begins, so that one that kills this process is the one that is blamed.
  await new Promise((resolve) => process.send!({ seed, failure, milestones } satisfies Result, resolve));
}
