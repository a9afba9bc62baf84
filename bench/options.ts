import { parseArgs } from 'node:util';
import { LINKS, SIDES, WORKLOADS, type Link, type Side, type Workload } from './workloads.js';

/** In the order that they run. The last one times nothing, so it does not mind a machine that has become busy. */
const SECTIONS = {
  compare: 'every workload, on one server',
  young: 'the first operations of new clients',
  line: "a fair lock's hand-over as its line grows",
  starvation: 'a lone waiter beside a busy process',
  limiter: 'a busy rate limiter',
  ensemble: "the chart's workloads, on three servers",
  closing: "from a holder's or leader's close to the next grant",
  growth: 'the cost of one operation at two sizes',
  memory: 'the heap',
};
export type SectionName = keyof typeof SECTIONS;
const SECTION_NAMES = Object.keys(SECTIONS) as SectionName[];

export const RESULTS_FOLDER = 'temp/bench-results';

const column = (rows: string[][]): string =>
  rows.map(([name, text]) => `  ${name!.padEnd(16)}${text}`).join('\n');

export const USAGE = `Usage: npm run bench -- [NAME...] [flags]

A name is a section or a workload. With none, everything runs. Workloads narrow compare, young and ensemble,
as in "young W7", and mean compare if none of those is named.

${column(Object.entries(SECTIONS))}

${column(WORKLOADS.map(({ name, title }) => [name, title]))}

Each result is saved for \`npm run bench:publish\`, unless --link, --no-*, --scoped or --profile is given.

  --results DIR   where to save them (${RESULTS_FOLDER})
  --rounds N      interleaved rounds (3)
  --seconds S     length of one run (1)
  --warmup S      untimed run of each side before a workload (1); each process first gets three times that
  --link NAME     only "direct" or only "2ms"
  --no-fair       leave out fair mode
  --no-redis      leave out redis-semaphore and BullMQ
  --no-curator    leave out Curator, and so the ratios
  --scoped        use withLock and withPermits instead of acquiring and releasing
  --profile DIR   write a .cpuprofile of each of our timed runs, and show the hottest functions; slows our side
  --cycles N      lock cycles of the flat-heap measurement (1000000)
  --help`;

export interface Options {
  readonly help: boolean;
  readonly sections: readonly SectionName[];
  readonly sides: readonly Side[];
  /** With only the sides that are wanted. */
  readonly workloads: readonly Workload[];
  readonly links: readonly Link[];
  readonly rounds: number;
  readonly seconds: number;
  readonly warmupSeconds: number;
  readonly scoped: boolean;
  readonly profileFolder: string | undefined;
  readonly cycles: number;
  /** There is none for a run whose results would be partial or slowed. */
  readonly resultsFolder: string | undefined;
}

function numberOf(flag: string, text: string, least: number, kind: 'number' | 'whole number'): number {
  const value = Number(text);
  if (value >= least && (kind === 'number' ? Number.isFinite(value) : Number.isInteger(value))) return value;
  throw new RangeError(`--${flag} must be a ${kind} of at least ${least}, not "${text}"`);
}

export function readOptions(args: string[]): Options {
  const { values, positionals: names } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      rounds: { type: 'string', default: '3' },
      seconds: { type: 'string', default: '1' },
      warmup: { type: 'string', default: '1' },
      cycles: { type: 'string', default: '1000000' },
      results: { type: 'string', default: RESULTS_FOLDER },
      link: { type: 'string' },
      profile: { type: 'string' },
      'no-fair': { type: 'boolean' },
      'no-redis': { type: 'boolean' },
      'no-curator': { type: 'boolean' },
      scoped: { type: 'boolean', default: false },
      help: { type: 'boolean', default: false },
    },
  });
  const known: string[] = [...SECTION_NAMES, ...WORKLOADS.map(({ name }) => name)];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new RangeError(`"${unknown}" is not one of ${known.join(', ')}`);
  const links = LINKS.filter((link) => link === (values.link ?? link));
  if (links.length === 0) throw new RangeError(`--link must be ${LINKS.join(' or ')}, not "${values.link}"`);

  const sides = SIDES.filter((side) => side === 'default' || !values[`no-${side}`]);
  const picked = WORKLOADS.filter(({ name }) => names.includes(name));
  const impliesCompare = picked.length > 0 && !names.includes('young') && !names.includes('ensemble');
  const isWhole =
    !values.link && sides.length === SIDES.length && !values.scoped && values.profile === undefined;
  return {
    help: values.help,
    sections: SECTION_NAMES.filter(
      (name) => names.length === 0 || names.includes(name) || (name === 'compare' && impliesCompare),
    ),
    sides,
    workloads: (picked.length > 0 ? picked : WORKLOADS).map((workload) => ({
      ...workload,
      sides: workload.sides.filter((side) => sides.includes(side)),
    })),
    links,
    rounds: numberOf('rounds', values.rounds, 1, 'whole number'),
    seconds: numberOf('seconds', values.seconds, 0.05, 'number'),
    warmupSeconds: numberOf('warmup', values.warmup, 0, 'number'),
    scoped: values.scoped,
    profileFolder: values.profile,
    cycles: numberOf('cycles', values.cycles, 1000, 'whole number'),
    resultsFolder: isWhole ? values.results : undefined,
  };
}
