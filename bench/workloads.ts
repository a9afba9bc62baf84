import { KEY_COUNT, type Load } from './protocol.js';

/** The ways to one server. */
export const LINKS = ['direct', '2ms'] as const;
export type Link = (typeof LINKS)[number] | 'ensemble';
export const LINK_NAMES: Record<Link, string> = {
  direct: 'One server, direct',
  '2ms': 'One server, 2 ms away',
  ensemble: 'Three servers, direct',
};

export const SIDES = ['default', 'fair', 'curator', 'redis'] as const;
export type Side = (typeof SIDES)[number];
export const SIDE_NAMES: Record<Side, string> = {
  default: 'ours',
  fair: 'ours, fair',
  curator: 'Curator',
  redis: 'redis-semaphore',
};

export interface Workload {
  /** For the command line. The docs use the title. */
  readonly name: string;
  readonly title: string;
  readonly load: Load;
  readonly sides: readonly Side[];
  /** What Curator runs, if that is not `load`. */
  readonly curatorLoad?: Load;
  /** How many operations a round of the `young` section has, if it runs this workload. */
  readonly firstOps?: number;
}

const PAIR: Side[] = ['default', 'curator'];
const ONE_AT_A_TIME: Load = { shape: 'countDown', clients: 8, tasks: 1 };

export const WORKLOADS: readonly Workload[] = [
  {
    name: 'W1',
    title: 'Free lock',
    firstOps: 200,
    load: { shape: 'lock', clients: 1, tasks: 1 },
    sides: SIDES,
  },
  {
    name: 'W2',
    title: 'Contended lock',
    load: { shape: 'lock', clients: 8, tasks: 1 },
    sides: SIDES,
  },
  {
    name: 'W3',
    title: 'Busy lock',
    load: { shape: 'lock', clients: 4, tasks: 64 },
    sides: SIDES,
  },
  {
    name: 'W3h',
    title: 'Busy lock, held 1 ms',
    load: { shape: 'lock', clients: 4, tasks: 64, holdMs: 1 },
    sides: SIDES,
  },
  {
    name: 'W4',
    title: 'Semaphore of 4',
    load: { shape: 'semaphore', clients: 8, tasks: 4 },
    sides: SIDES,
  },
  {
    name: 'W5',
    title: 'Read-write lock, 90% reads',
    load: { shape: 'readWrite', clients: 4, tasks: 16 },
    sides: ['default', 'fair', 'curator'],
  },
  {
    name: 'W6',
    title: 'Barrier',
    firstOps: 20,
    load: { shape: 'barrier', clients: 16, tasks: 1 },
    sides: PAIR,
  },
  {
    name: 'W7',
    title: '1,000 count-downs at once',
    firstOps: 1000,
    load: { shape: 'countDownBurst', clients: 8, tasks: 125 },
    curatorLoad: ONE_AT_A_TIME,
    sides: PAIR,
  },
  {
    name: 'W7s',
    title: 'Count-downs one at a time',
    firstOps: 1000,
    load: ONE_AT_A_TIME,
    sides: PAIR,
  },
  {
    name: 'W8',
    title: 'Different locks',
    load: { shape: 'keys', clients: 1, tasks: KEY_COUNT },
    sides: SIDES,
  },
  { name: 'A1', title: 'Counter', load: { shape: 'counter', clients: 8, tasks: 1 }, sides: PAIR },
  { name: 'Q1', title: 'Queue', firstOps: 200, load: { shape: 'queue', clients: 4, tasks: 1 }, sides: PAIR },
  { name: 'Q2', title: 'Busy queue', load: { shape: 'queue', clients: 4, tasks: 16 }, sides: PAIR },
  {
    name: 'J1',
    title: 'Jobs for 4 workers',
    load: { shape: 'jobs', clients: 5, tasks: 1 },
    sides: [...PAIR, 'redis'],
  },
  {
    name: 'J2',
    title: 'Jobs for 4 busy workers',
    load: { shape: 'jobs', clients: 5, tasks: 16 },
    sides: [...PAIR, 'redis'],
  },
  { name: 'T1', title: 'Topic', load: { shape: 'topic', clients: 4, tasks: 1 }, sides: ['default'] },
  { name: 'T2', title: 'Busy topic', load: { shape: 'topic', clients: 4, tasks: 64 }, sides: ['default'] },
];
