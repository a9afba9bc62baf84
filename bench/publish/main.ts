/**
 * `npm run bench:publish` redraws the chart from the saved results, and rewrites what stands between
 * `<!-- bench: NAME -->` and `<!-- /bench -->` in the pages.
 */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { format, resolveConfig } from 'prettier';
import { RESULTS_FOLDER } from '../options.js';
import { MOST_BUSY_SHARE, Results } from '../results.js';
import { PROJECT } from '../rig/programs.js';
import { SECTIONS } from '../sections/all.js';
import { drawChart } from './chart.js';
import { chartOf, headlineTable, setupList } from './summary.js';

const USAGE = `Usage: npm run bench:publish -- [flags]

  --results DIR   where the benchmark saved its results (${RESULTS_FOLDER})
  --draft DIR     write there instead of into the project, and accept results that are not fit to publish
  --help`;

const PAGES = ['docs/performance.md', 'README.md'];
const CHART = 'docs/images/performance.svg';
const BLOCK = /(<!-- bench: (\S+) -->)[\s\S]*?(<!-- \/bench -->)/g;

function refuse(reason: string, names: Iterable<string>): void {
  const commands = [...names].map((name) => `\n  npm run bench -- ${name}`).join('');
  if (commands) throw new Error(`Nothing was written. ${reason}:${commands}`);
}

function checkFit({ saved }: Results): void {
  const names = [...saved.keys()];
  refuse(
    'These were measured on a busy machine',
    names.filter((name) => saved.get(name)!.busyShare > MOST_BUSY_SHARE),
  );
  // The page states one machine and one length of round for all its figures.
  const basisOf = (name: string): string =>
    `${saved.get(name)!.setup.machine}; ${saved.get(name)!.setup.rounds}`;
  const basis = basisOf('compare W1');
  refuse(
    `These were not measured like the first workload (${basis})`,
    names.filter((name) => basisOf(name) !== basis),
  );
}

async function publish(resultsFolder: string, draft: string | undefined): Promise<void> {
  const results = Results.load(resultsFolder);
  if (results.saved.size === 0)
    throw new Error(`${resultsFolder} has no results: run \`npm run bench\` first`);
  const blocks = new Map(
    Object.values(SECTIONS).flatMap((section) => Object.entries(section.tables(results))),
  );
  refuse('These have not been measured', results.missing);
  if (draft === undefined) checkFit(results);
  blocks.set('setup', setupList(results)).set('headlines', headlineTable(results));

  const files = new Map([[CHART, drawChart(chartOf(results))]]);
  const unplaced = new Set(blocks.keys());
  for (const page of PAGES) {
    const filepath = join(PROJECT, page);
    const filled = readFileSync(filepath, 'utf8').replace(
      BLOCK,
      (_, open: string, name: string, close: string) => {
        if (!blocks.has(name))
          throw new Error(`${page} asks for "${name}", which the benchmark does not make`);
        unplaced.delete(name);
        return [open, blocks.get(name), close].join('\n\n');
      },
    );
    files.set(page, await format(filled, { ...(await resolveConfig(filepath)), filepath }));
  }
  if (unplaced.size > 0)
    throw new Error(`Nothing was written. No page has a place for ${[...unplaced].join(', ')}`);

  for (const [name, text] of files) {
    const file = resolve(draft ?? PROJECT, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    console.log(`wrote ${file}`);
  }
}

try {
  const { values } = parseArgs({
    options: {
      results: { type: 'string', default: RESULTS_FOLDER },
      draft: { type: 'string' },
      help: { type: 'boolean' },
    },
  });
  if (values.help) console.log(USAGE);
  else await publish(values.results, values.draft);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
