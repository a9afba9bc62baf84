import { LIMITER_RATE, type Load } from '../protocol.js';
import { figure, printSection, progress, table } from '../report.js';
import type { Rig } from '../rig/rig.js';

const LOAD: Load = { shape: 'limiter', clients: 4, tasks: 64 };
const HEAD = ['Link', 'Permits a second', 'Share of the rate', 'Requests a permit', 'Writes a permit'];
const LEGEND = `${LOAD.clients} clients of ${LOAD.tasks} tasks share a limiter of ${figure(LIMITER_RATE)} a second, with a burst of 1.`;

export async function limiter(rig: Rig): Promise<void> {
  const { seconds, rounds, links } = rig.options;
  await rig.warmUp(LOAD, 'default');
  const rows: string[][] = [];
  for (const link of links) {
    progress(`limiter, on the ${link} link`);
    const run = {
      load: LOAD,
      side: 'default',
      link,
      seconds: seconds * rounds,
      label: `limiter-${link}`,
    } as const;
    const { ops, seconds: taken, requests, writes } = await rig.measure(run);
    const share = `${figure((100 * ops) / taken / LIMITER_RATE)}%`;
    rows.push([link, figure(ops / taken), share, figure(requests / ops), figure(writes / ops)]);
  }
  printSection('Rate limiter', table(HEAD, rows), LEGEND);
}
