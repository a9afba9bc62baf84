import { parseArgs } from 'node:util';
import { LINKS, WORKLOADS, type Link, type Side, type Workload } from './workloads.js';

const SECTIONS = ['compare', 'young', 'starvation', 'growth', 'limiter', 'memory'] as const;
export type Section = (typeof SECTIONS)[number];

export const USAGE = `Usage: npm run bench -- [NAME...] [flags]

A name is a workload or a section. With none, everything runs.
  Workloads       ${WORKLOADS.map(({ name }) => name).join(' ')}
  Sections        compare (every workload), young, starvation, growth, limiter, memory
Workloads alone mean compare. Beside young they narrow it, as in "young W7".

  --rounds N      interleaved rounds (3)
  --seconds S     length of one run (0.75)
  --warmup S      untimed run of each side before a workload (1); each process first gets three times that
  --link NAME     only "direct" or only "2ms"
  --no-fair       leave out fair mode
  --no-redis      leave out redis-semaphore
  --no-curator    leave out Curator, and so the ratios
  --scoped        use withLock and withPermits instead of acquiring and releasing
  --profile DIR   write a .cpuprofile of each of our timed runs, and show the hottest functions; slows our side
  --cycles N      lock cycles of the flat-heap measurement (1000000)
  --help`;

export interface Options {
  readonly help: boolean;
  readonly sections: readonly Section[];
  /** With only the sides that are wanted. */
  readonly workloads: readonly Workload[];
  readonly links: readonly Link[];
  readonly rounds: number;
  readonly seconds: number;
  readonly warmupSeconds: number;
  readonly scoped: boolean;
  readonly profileFolder: string | undefined;
  readonly cycles: number;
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
      seconds: { type: 'string', default: '0.75' },
      warmup: { type: 'string', default: '1' },
      cycles: { type: 'string', default: '1000000' },
      link: { type: 'string' },
      profile: { type: 'string' },
      'no-fair': { type: 'boolean' },
      'no-redis': { type: 'boolean' },
      'no-curator': { type: 'boolean' },
      scoped: { type: 'boolean', default: false },
      help: { type: 'boolean', default: false },
    },
  });
  const known: string[] = [...SECTIONS, ...WORKLOADS.map(({ name }) => name)];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new RangeError(`"${unknown}" is not one of ${known.join(', ')}`);
  const links = LINKS.filter((link) => link === (values.link ?? link));
  if (links.length === 0) throw new RangeError(`--link must be ${LINKS.join(' or ')}, not "${values.link}"`);

  const isNamed = (name: string): boolean => names.length === 0 || names.includes(name);
  const isWanted = (side: Side): boolean => side === 'default' || !values[`no-${side}`];
  const picked = WORKLOADS.filter(({ name }) => names.includes(name));
  const workloads = picked.length === 0 && (isNamed('compare') || isNamed('young')) ? WORKLOADS : picked;
  return {
    help: values.help,
    sections: SECTIONS.filter(
      (section) => isNamed(section) || (section === 'compare' && picked.length > 0 && !isNamed('young')),
    ),
    workloads: workloads.map((workload) => ({ ...workload, sides: workload.sides.filter(isWanted) })),
    links,
    rounds: numberOf('rounds', values.rounds, 1, 'whole number'),
    seconds: numberOf('seconds', values.seconds, 0.05, 'number'),
    warmupSeconds: numberOf('warmup', values.warmup, 0, 'number'),
    scoped: values.scoped,
    profileFolder: values.profile,
    cycles: numberOf('cycles', values.cycles, 1000, 'whole number'),
  };
}
