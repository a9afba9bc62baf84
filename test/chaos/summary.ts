import { JOBS } from '../history/check-executors.js';
import { groupBy, operationsOf, type Entry, type Outcome } from '../history/history.js';

/** How the workers' calls ended, by path. The jobs share a row. */
export function outcomesByPath(history: readonly Entry[]): Record<string, Record<Outcome, number>> {
  const calls = operationsOf(history).filter(({ who }) => /^w\d/.test(who));
  const rows = [...groupBy(calls, ({ path }) => (path.startsWith(JOBS) ? JOBS : path))].map(
    ([path, operations]) => {
      const counts = { ok: 0, failed: 0, unknown: 0 };
      for (const { outcome } of operations) counts[outcome]++;
      return [path, counts] as const;
    },
  );
  return Object.fromEntries(rows);
}
