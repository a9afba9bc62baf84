/** The time from the call that closes a holder's or a leader's client until the next in line is granted. */
import type { Load } from '../protocol.js';
import { figure, progress } from '../report.js';
import { LINK_NAMES, SIDE_NAMES } from '../workloads.js';
import { oneTable } from './section.js';

const HEAD = ['Who closes', 'Servers', 'Side', 'Closes', 'p50 ms', 'Longest ms'];
const CASES = [
  ["A lock's holder", 'closingHolder'],
  ['A leader', 'closingLeader'],
] as const;

export const closing = oneTable('closing', HEAD, async (rig) => {
  const { links, seconds } = rig.options;
  const sides = rig.options.sides.filter((side) => side === 'default' || side === 'curator');
  const rows: string[][] = [];
  for (const [title, shape] of CASES) {
    const load: Load = { shape, clients: 1, tasks: 1 };
    for (const side of sides) await rig.warmUp(load, side);
    for (const link of [...links, 'ensemble'] as const) {
      progress(`closing: ${title.toLowerCase()}, ${link}`);
      for (const side of sides) {
        const { ops, p50Ms, maxMs } = await rig.measure({ load, side, link, seconds: 2 * seconds });
        const place = side === 'default' ? [link === links[0] ? title : '', LINK_NAMES[link]] : ['', ''];
        rows.push([...place, SIDE_NAMES[side], ...[ops, p50Ms, maxMs].map(figure)]);
      }
    }
  }
  return rows;
});
