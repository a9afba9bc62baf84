import type { Load } from '../protocol.js';
import { figure, printSection, progress, table } from '../report.js';
import type { Rig, Sample } from '../rig/rig.js';
import { median } from '../statistics.js';
import type { Link, Side, Workload } from '../workloads.js';

type Samples = Map<Side, Sample[]>;

const HEAD = [
  'Workload (clients x tasks)',
  'Side',
  'x Curator (range)',
  'ops/s',
  'p50 ms',
  'p99 ms',
  'Requests/op',
  'Writes/op',
];
const TITLES: Record<Link, string> = { direct: 'Direct', '2ms': 'With a 2 ms round trip' };
const NAMES: Record<Side, string> = {
  default: 'ours',
  fair: 'ours, fair',
  curator: 'Curator',
  redis: 'redis-semaphore',
};
const LEGEND = `Figures are medians over the rounds, and a ratio compares runs of the same round. Redis runs one round.
For a lock or semaphore, an op is an acquire and its release, and the wait lasts until the grant.
Elsewhere the wait is the whole op: a generation of all the parties (W6), a count-down (W7, against Curator's W7s),
an increment (A1), a put and a take (Q), a job from its submission to its start (J), or a message published and received
by every client (T).`;

const rate = ({ ops, seconds }: Sample): number => ops / seconds;

function loadOf(workload: Workload, side: Side): Load {
  return (side === 'curator' && workload.curatorLoad) || workload.load;
}

async function runRounds(rig: Rig, workload: Workload, link: Link, firstOps?: number): Promise<Samples> {
  const { rounds, seconds } = firstOps ? { rounds: 2 * rig.options.rounds + 1, seconds: 10 } : rig.options;
  const samples: Samples = new Map(workload.sides.map((side) => [side, []]));
  for (let round = 1; round <= rounds; round++) {
    // Alternating the order cancels a steady drift in the machine's speed.
    for (const side of round % 2 === 1 ? workload.sides : workload.sides.toReversed()) {
      if (side === 'redis' && round > 1) continue;
      const label = `${workload.name}-${link}-${side}-${round}`;
      const sample = await rig.measure({
        load: loadOf(workload, side),
        side,
        link,
        seconds,
        firstOps,
        label,
      });
      samples.get(side)!.push(sample);
      progress(
        `${workload.name} ${link}, round ${round}/${rounds}, ${NAMES[side]}: ${figure(rate(sample))} ops/s`,
      );
    }
  }
  return samples;
}

function ratioOf(own: Sample[], curator: Sample[] | undefined): string {
  if (!curator || own === curator) return '';
  const ratios = own.map((sample, round) => rate(sample) / rate(curator[round]!));
  const ratio = median(ratios);
  const range =
    ratios.length > 1 ? ` (${figure(Math.min(...ratios))} to ${figure(Math.max(...ratios))})` : '';
  return figure(ratio) + range;
}

function rowsOf({ name, title, load }: Workload, samples: Samples): string[][] {
  return [...samples].map(([side, own], index) => {
    const typical = (pick: (sample: Sample) => number): string => figure(median(own.map(pick)));
    const perOp = (count: 'requests' | 'writes'): string =>
      side === 'redis' ? '' : typical((sample) => sample[count] / sample.ops);
    return [
      index === 0 ? `${name} ${title}, ${load.clients} x ${figure(load.tasks)}` : '',
      NAMES[side],
      ratioOf(own, samples.get('curator')),
      typical(rate),
      typical(({ p50Ms }) => p50Ms),
      typical(({ p99Ms }) => p99Ms),
      perOp('requests'),
      perOp('writes'),
    ];
  });
}

export async function compare(rig: Rig): Promise<void> {
  const rows = new Map<Link, string[][]>(rig.options.links.map((link) => [link, []]));
  try {
    for (const workload of rig.options.workloads) {
      progress(`${workload.name} warm-up`);
      for (const side of workload.sides) await rig.warmUp(loadOf(workload, side), side);
      for (const [link, done] of rows) done.push(...rowsOf(workload, await runRounds(rig, workload, link)));
    }
  } finally {
    // A workload that fails does not cost the figures of those before it.
    for (const [link, done] of rows) if (done.length > 0) printSection(TITLES[link], table(HEAD, done));
  }
  console.log(`${LEGEND}\n`);
}

/** Each round is the first operations of new clients on a new path, their first use included. */
export async function young(rig: Rig): Promise<void> {
  const rows: string[][] = [];
  for (const each of rig.options.workloads.filter(({ firstOps }) => firstOps)) {
    const workload = {
      ...each,
      sides: each.sides.filter((side) => side === 'default' || side === 'curator'),
    };
    for (const side of workload.sides) await rig.warmUp(loadOf(workload, side), side);
    rows.push(...rowsOf(workload, await runRounds(rig, workload, 'direct', workload.firstOps)));
  }
  printSection('New clients', table(HEAD, rows));
}
