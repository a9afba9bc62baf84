/** The sections that run the workloads, side by side. */
import { chartedSides } from '../headlines.js';
import type { Load } from '../protocol.js';
import { figure, progress, table } from '../report.js';
import type { Results } from '../results.js';
import type { Rig, Run, Sample } from '../rig/rig.js';
import { median } from '../statistics.js';
import { LINKS, SIDE_NAMES, WORKLOADS, type Link, type Side, type Workload } from '../workloads.js';
import type { Section } from './section.js';

/** For each side, a sample of each round. */
export type Rounds = Partial<Record<Side, Sample[]>>;
type ByLink = Partial<Record<Link, Rounds>>;

const HEAD = [
  'Workload',
  'Clients x tasks',
  'Side',
  'Rate x Curator (range)',
  'ops/s',
  'p50 ms',
  'p99 ms',
  'p99 x Curator',
  'Requests/op',
  'Writes/op',
];
/** A young round ends when its operations are done. This only keeps a slow side from taking for ever. */
const LONGEST_YOUNG_SECONDS = 10;

const nameOf = (side: Side, { shape }: Load): string =>
  side === 'redis' && shape === 'jobs' ? 'BullMQ' : SIDE_NAMES[side];
const rate = ({ ops, seconds }: Sample): number => ops / seconds;

function loadOf(workload: Workload, side: Side): Load {
  return (side === 'curator' && workload.curatorLoad) || workload.load;
}

async function runRounds(
  rig: Rig,
  workload: Workload,
  count: number,
  run: Pick<Run, 'link' | 'seconds' | 'firstOps'>,
): Promise<Rounds> {
  const { name, sides } = workload;
  for (const side of sides) await rig.warmUp(loadOf(workload, side), side);
  const rounds: Rounds = Object.fromEntries(sides.map((side) => [side, []]));
  const way = run.firstOps ? 'young' : run.link;
  for (let round = 1; round <= count; round++) {
    // Alternating the order cancels a steady drift in the machine's speed.
    for (const side of round % 2 === 1 ? sides : sides.toReversed()) {
      if (side === 'redis' && round > 1) continue;
      const label = `${name}-${way}-${side}-${round}`;
      const sample = await rig.measure({ ...run, load: loadOf(workload, side), side, label });
      rounds[side]!.push(sample);
      progress(
        `${name} ${way}, round ${round}/${count}, ${nameOf(side, workload.load)}: ${figure(rate(sample))} ops/s`,
      );
    }
  }
  return rounds;
}

/** A side's figure as a multiple of Curator's, round by round. There are none unless both ran. */
export function ratiosOf(rounds: Rounds | undefined, side: Side, pick = rate): number[] {
  const curator = rounds?.curator;
  if (!curator || side === 'curator') return [];
  return (rounds[side] ?? []).map((sample, round) => pick(sample) / pick(curator[round]!));
}

function rowsOf({ title, load }: Workload, rounds: Rounds): string[][] {
  const middle = (values: number[]): string => (values.length > 0 ? figure(median(values)) : '');
  return (Object.entries(rounds) as [Side, Sample[]][]).map(([side, own], index) => {
    const rates = ratiosOf(rounds, side);
    const range = rates.length > 1 ? ` (${figure(Math.min(...rates))} to ${figure(Math.max(...rates))})` : '';
    const perOp = (count: 'requests' | 'writes'): string =>
      side === 'redis' ? '' : middle(own.map((sample) => sample[count] / sample.ops));
    return [
      ...(index === 0 ? [title, `${load.clients} x ${figure(load.tasks)}`] : ['', '']),
      nameOf(side, load),
      middle(rates) + range,
      middle(own.map(rate)),
      middle(own.map(({ p50Ms }) => p50Ms)),
      middle(own.map(({ p99Ms }) => p99Ms)),
      middle(ratiosOf(rounds, side, ({ p99Ms }) => p99Ms)),
      perOp('requests'),
      perOp('writes'),
    ];
  });
}

function savedRounds(results: Results, section: string, workload: string, link: Link): Rounds | undefined {
  return (results.get(`${section} ${workload}`) as ByLink | undefined)?.[link];
}

/** The long rounds of a workload on a link. */
export function roundsOn(results: Results, workload: string, link: Link): Rounds | undefined {
  return savedRounds(results, link === 'ensemble' ? link : 'compare', workload, link);
}

function tableOf(results: Results, section: string, workloads: readonly Workload[], link: Link): string {
  const rows = workloads.flatMap((each) =>
    rowsOf(each, savedRounds(results, section, each.name, link) ?? {}),
  );
  return table(HEAD, rows);
}

const without = (workload: Workload, ...unwanted: Side[]): Workload => ({
  ...workload,
  sides: workload.sides.filter((side) => !unwanted.includes(side)),
});

export const compare: Section = {
  parts: ({ workloads, links, rounds, seconds }) =>
    workloads.map((workload) => ({
      name: `compare ${workload.name}`,
      async measure(rig) {
        const byLink: ByLink = {};
        for (const link of links) byLink[link] = await runRounds(rig, workload, rounds, { link, seconds });
        return byLink;
      },
    })),
  tables: (results) =>
    Object.fromEntries(LINKS.map((link) => [link, tableOf(results, 'compare', WORKLOADS, link)])),
};

const isYoung = ({ firstOps }: Workload): boolean => firstOps !== undefined;

/** A round is the first operations of new clients on a new path. Such rounds are short, so there are more. */
export const young: Section = {
  parts: ({ workloads, rounds }) =>
    workloads.filter(isYoung).map((workload) => ({
      name: `young ${workload.name}`,
      measure: async (rig) => ({
        direct: await runRounds(rig, without(workload, 'fair', 'redis'), 2 * rounds + 1, {
          link: 'direct',
          seconds: LONGEST_YOUNG_SECONDS,
          firstOps: workload.firstOps,
        }),
      }),
    })),
  tables: (results) => ({ young: tableOf(results, 'young', WORKLOADS.filter(isYoung), 'direct') }),
};

const isCharted = ({ name }: Workload): boolean => chartedSides(name).length > 0;

/** What the chart shows, on three servers. */
export const ensemble: Section = {
  parts: ({ workloads, rounds, seconds }) =>
    workloads.filter(isCharted).map((workload) => {
      const wanted: Side[] = [...chartedSides(workload.name), 'curator'];
      const sides = workload.sides.filter((side) => wanted.includes(side));
      return {
        name: `ensemble ${workload.name}`,
        measure: async (rig) => ({
          ensemble: await runRounds(rig, { ...workload, sides }, rounds, { link: 'ensemble', seconds }),
        }),
      };
    }),
  tables: (results) => ({ ensemble: tableOf(results, 'ensemble', WORKLOADS.filter(isCharted), 'ensemble') }),
};
