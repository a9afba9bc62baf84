/** What the docs say of the results as a whole. */
import { HEADLINES, type Headline } from '../headlines.js';
import { list, multiple, table } from '../report.js';
import type { Results } from '../results.js';
import { ratiosOf, roundsOn } from '../sections/compare.js';
import { median } from '../statistics.js';
import { LINK_NAMES, LINKS } from '../workloads.js';
import type { Chart } from './chart.js';

const SHOWN = [...LINKS, 'ensemble'] as const;
const SERIES = SHOWN.map((link) => LINK_NAMES[link]);

function ratiosFor(results: Results, { workload, side }: Headline): number[] {
  return SHOWN.map((link) => median(ratiosOf(roundsOn(results, workload, link), side)));
}

export function chartOf(results: Results): Chart {
  return {
    title: "Operations a second, as a multiple of Apache Curator's (logarithmic scale)",
    series: SERIES,
    groups: Object.entries(HEADLINES).map(([title, rows]) => ({
      title,
      rows: rows.map((row) => ({ label: row.label, ratios: ratiosFor(results, row) })),
    })),
  };
}

export function headlineTable(results: Results): string {
  const rows = Object.entries(HEADLINES).flatMap(([title, headlines]) => [
    [`**${title}**`, ...SHOWN.map(() => '')],
    ...headlines
      .filter((row) => row.isInReadme)
      .map((row) => [row.label, ...ratiosFor(results, row).map(multiple)]),
  ]);
  return table(['Workload', ...SERIES], rows);
}

/** Where runs differ, as their measured round trips will, the first result speaks for all. */
export function setupList({ saved }: Results): string {
  const lines: Record<string, string> = {};
  for (const name of ['compare W1', ...saved.keys()]) {
    for (const [subject, line] of Object.entries(saved.get(name)?.setup ?? {})) lines[subject] ??= line;
  }
  return list(Object.values(lines));
}
