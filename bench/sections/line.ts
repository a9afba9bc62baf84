/** What one hand-over of a fair lock costs, as its line grows. */
import type { Load } from '../protocol.js';
import { figure, progress } from '../report.js';
import type { Sample } from '../rig/rig.js';
import { SIDE_NAMES, type Link } from '../workloads.js';
import { oneTable } from './section.js';

const HEAD = ['Waiters', 'Side', 'ms, direct', 'ms, 2 ms round trip', 'Requests', 'Bytes'];
const CLIENTS = 10;
const SIZES = [100, 1000];

const loadOf = (waiters: number): Load => ({ shape: 'line', clients: CLIENTS, tasks: waiters / CLIENTS });

export const line = oneTable('line', HEAD, async (rig) => {
  const rows: string[][] = [];
  const sides = rig.options.sides.includes('curator') ? (['fair', 'curator'] as const) : (['fair'] as const);
  for (const waiters of SIZES) {
    for (const side of sides) {
      progress(`line of ${figure(waiters)}, ${SIDE_NAMES[side]}`);
      await rig.warmUp(loadOf(SIZES[0]!), side);
      const measure = (link: Link): Promise<Sample> =>
        rig.measure({ load: loadOf(waiters), side, link, seconds: 30, label: `line-${waiters}-${link}` });
      // Only the proxy counts bytes.
      const [direct, delayed] = [await measure('direct'), await measure('2ms')];
      const totals = [1000 * direct.seconds, 1000 * delayed.seconds, delayed.requests, delayed.bytes];
      rows.push([
        side === 'fair' ? figure(waiters) : '',
        SIDE_NAMES[side],
        ...totals.map((total) => figure(total / waiters)),
      ]);
    }
  }
  return rows;
});
