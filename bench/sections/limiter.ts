import { LIMITER_RATE, type Load } from '../protocol.js';
import { figure, progress } from '../report.js';
import { LINK_NAMES } from '../workloads.js';
import { oneTable } from './section.js';

const LOAD: Load = { shape: 'limiter', clients: 4, tasks: 64 };
const HEAD = ['Servers', 'Permits a second', 'Share of the rate', 'Requests a permit', 'Writes a permit'];

export const limiter = oneTable('limiter', HEAD, async (rig) => {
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
    rows.push([LINK_NAMES[link], figure(ops / taken), share, figure(requests / ops), figure(writes / ops)]);
  }
  return rows;
});
