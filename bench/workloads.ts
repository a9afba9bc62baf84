import { KEY_COUNT, type Load } from './protocol.js';

export const LINKS = ['direct', '2ms'] as const;
export type Link = (typeof LINKS)[number];

export type Side = 'default' | 'fair' | 'curator' | 'redis';

export interface Workload {
  readonly name: string;
  readonly title: string;
  readonly load: Load;
  readonly sides: readonly Side[];
  /** What Curator runs, if that is not `load`. */
  readonly curatorLoad?: Load;
  /** How many operations a round of the `young` section has, if it runs this workload. */
  readonly firstOps?: number;
}

const ALL: Side[] = ['default', 'fair', 'curator', 'redis'];
const PAIR: Side[] = ['default', 'curator'];
const ONE_AT_A_TIME: Load = { shape: 'countDown', clients: 8, tasks: 1 };

export const WORKLOADS: readonly Workload[] = [
  {
    name: 'W1',
    title: 'free lock',
    firstOps: 200,
    load: { shape: 'lock', clients: 1, tasks: 1 },
    sides: ALL,
  },
  {
    name: 'W2',
    title: 'contended lock',
    load: { shape: 'lock', clients: 8, tasks: 1 },
    sides: ALL,
  },
  {
    name: 'W3',
    title: 'busy lock',
    load: { shape: 'lock', clients: 4, tasks: 64 },
    sides: ALL,
  },
  {
    name: 'W3h',
    title: 'busy lock, held 1 ms',
    load: { shape: 'lock', clients: 4, tasks: 64, holdMs: 1 },
    sides: ALL,
  },
  {
    name: 'W4',
    title: 'semaphore of 4',
    load: { shape: 'semaphore', clients: 8, tasks: 4 },
    sides: ALL,
  },
  {
    name: 'W5',
    title: 'read-write lock, 90% reads',
    load: { shape: 'readWrite', clients: 4, tasks: 16 },
    sides: ['default', 'fair', 'curator'],
  },
  {
    name: 'W6',
    title: 'barrier',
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
    title: 'count-downs one at a time',
    firstOps: 1000,
    load: ONE_AT_A_TIME,
    sides: PAIR,
  },
  {
    name: 'W8',
    title: 'different locks',
    load: { shape: 'keys', clients: 1, tasks: KEY_COUNT },
    sides: ALL,
  },
  { name: 'A1', title: 'counter', load: { shape: 'counter', clients: 8, tasks: 1 }, sides: PAIR },
  { name: 'Q1', title: 'queue', firstOps: 200, load: { shape: 'queue', clients: 4, tasks: 1 }, sides: PAIR },
  { name: 'Q2', title: 'busy queue', load: { shape: 'queue', clients: 4, tasks: 16 }, sides: PAIR },
  { name: 'J1', title: 'jobs for 4 workers', load: { shape: 'jobs', clients: 5, tasks: 1 }, sides: PAIR },
  {
    name: 'J2',
    title: 'jobs for 4 busy workers',
    load: { shape: 'jobs', clients: 5, tasks: 16 },
    sides: PAIR,
  },
  { name: 'T1', title: 'topic', load: { shape: 'topic', clients: 4, tasks: 1 }, sides: ['default'] },
  { name: 'T2', title: 'busy topic', load: { shape: 'topic', clients: 4, tasks: 64 }, sides: ['default'] },
];
