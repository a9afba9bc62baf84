import type { Load } from '../protocol.js';
import { figure, progress } from '../report.js';
import { oneTable } from './section.js';

interface Case {
  readonly title: string;
  readonly unit: string;
  readonly size: number;
  readonly load: (size: number) => Load;
}

const CASES: readonly Case[] = [
  {
    title: 'Parties of a barrier',
    unit: 'arrival',
    size: 20,
    load: (clients) => ({ shape: 'barrier', clients, tasks: 1 }),
  },
  {
    title: 'Parties of a phaser',
    unit: 'arrival',
    size: 20,
    load: (clients) => ({ shape: 'phaser', clients, tasks: 1 }),
  },
  {
    title: 'Clients counting down at once',
    unit: 'count-down',
    size: 20,
    load: (clients) => ({ shape: 'countDownBurst', clients, tasks: 1 }),
  },
  {
    title: 'Entries of a map',
    unit: 'get',
    size: 10_000,
    load: (tasks) => ({ shape: 'mapGet', clients: 1, tasks }),
  },
  {
    title: 'Entries of a map',
    unit: 'put',
    size: 10_000,
    load: (tasks) => ({ shape: 'mapPut', clients: 1, tasks }),
  },
  {
    title: 'Locks held at once, on new paths',
    unit: 'lock and release',
    size: 1000,
    load: (tasks) => ({ shape: 'heldLocks', clients: 1, tasks }),
  },
  {
    title: 'Backlog of an executor, half of it delayed',
    unit: 'job',
    size: 1000,
    load: (tasks) => ({ shape: 'backlog', clients: 5, tasks }),
  },
];

const HEAD = ['What grows', 'Size', 'Cost of one', 'ms', 'Requests', 'Writes'];

export const growth = oneTable('growth', HEAD, async (rig) => {
  const { seconds } = rig.options;
  const rows: string[][] = [];
  for (const { title, unit, size: small, load: loadAt } of CASES) {
    await rig.warmUp(loadAt(small), 'default');
    for (const size of [small, 10 * small]) {
      progress(`growth: ${title.toLowerCase()}, ${figure(size)}`);
      const load = loadAt(size);
      const sample = await rig.measure({
        load,
        side: 'default',
        link: 'direct',
        seconds,
        label: `${load.shape}-${size}`,
      });
      const units = unit === 'arrival' ? sample.ops * size : sample.ops;
      const costs = [sample.seconds * 1000, sample.requests, sample.writes].map((total) =>
        figure(total / units),
      );
      rows.push([size === small ? title : '', figure(size), unit, ...costs]);
    }
  }
  return rows;
});
