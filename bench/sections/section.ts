import type { Options } from '../options.js';
import { table } from '../report.js';
import type { Results } from '../results.js';
import type { Rig } from '../rig/rig.js';

/** What is measured, saved and lost as one. */
export interface Part {
  readonly name: string;
  measure(rig: Rig): Promise<unknown>;
}

export interface Section {
  parts(options: Options): Part[];
  /** Markdown for what `results` has, by the name that marks its place in the docs. */
  tables(results: Results): Record<string, string>;
}

/** A section of one part, whose result is the rows of one table. */
export function oneTable(
  name: string,
  head: readonly string[],
  measure: (rig: Rig) => Promise<string[][]>,
): Section {
  return {
    parts: () => [{ name, measure }],
    tables: (results) => ({ [name]: table(head, (results.get(name) as string[][] | undefined) ?? []) }),
  };
}
