/**
 * An executor's nodes, in the folder of its cell. All but `workers` and `dial` change only together with the state.
 *
 *     jobs/<shelf>/<key>         a job, from its submission until its result expires; see job.ts
 *     jobs/<shelf>/ended-<n>     a page of the list of results, in the order in which they will expire
 *     queue/<leaf>/<entry>       a job that waits
 *     running/<entry>.<worker>   a claim
 *     failed/<leaf>/<entry>      a job that has failed for good
 *     workers/<worker>           ephemeral: its claims stand. Written to when one of them is cancelled
 *     workers/<worker>.closed    its client was closed, so its claims use no attempt
 *     dial                       written to read the ensemble's clock
 *
 * A `<key>` is a hash of the job's id, and its first byte is the shelf. An `<entry>` is `<due>.<serial>.<key>`, and
 * sorts as text. Each attempt has a new one. It has `!` for its second dot if the job is suspected of killing its
 * workers. A shelf or a leaf exists while it has children, which the state counts, so no listing is ever large.
 */
import { createHash } from 'node:crypto';
import type { Schema } from './cell.js';
import { decodeRecord, encodeRecord, isBetween, isCount } from './record.js';

export const MAX_CAPACITY = 1_000_000;
/** With these, a listing of the claims or of a shelf stays below 1 MiB. */
export const MAX_RUNNING = 10_000;
export const MAX_SHELVED = 36_000;
export const SHELVES = 256;

/** A folder's name, the least `<due>.<serial>` that it may have, and how many entries it has. */
export type Leaf = readonly [id: number, from: string, count: number];
export type IndexName = 'queue' | 'failed';
/** When a job was completed or cancelled, and its key. */
export type Ended = readonly [atMs: number, key: string];

/** Times are by the ensemble's clock. */
export interface Ledger {
  readonly capacity: number;
  readonly keepMs: number;
  /** The last number that was given to an entry or a leaf. */
  readonly serial: number;
  readonly queue: readonly Leaf[];
  readonly failed: readonly Leaf[];
  /** How many claims each worker has. */
  readonly running: Readonly<Record<string, number>>;
  /** How often a claim, or its job, has been ended by someone other than its worker. */
  readonly revocations: number;
  /** How many nodes each shelf has. */
  readonly shelves: readonly number[];
  /** The pages from `firstPage` are nodes, but for `lastPage`, which is `ended`. */
  readonly firstPage: number;
  readonly lastPage: number;
  readonly ended: readonly Ended[];
  /** When to look for results that have expired, if there are any results. */
  readonly sweepAt: number | null;
}

export const EMPTY_LEDGER: Ledger = {
  capacity: 10_000,
  keepMs: 3_600_000,
  serial: 0,
  queue: [],
  failed: [],
  running: {},
  revocations: 0,
  shelves: Array.from({ length: SHELVES }, () => 0),
  firstPage: 0,
  lastPage: 0,
  ended: [],
  sweepAt: null,
};

const KEY = /^[\w-]{22}$/;
const ORDER = /^\d{14}\.[\da-z]{10}$/;
const ENTRY = /^\d{14}\.[\da-z]{10}[.!][\w-]{22}$/;
const WORKER = /^[\da-f]{12}$/;
const ORDER_LENGTH = 25;
const ENTRY_LENGTH = 48;
const CLOSED = '.closed';
const PAGE = 'EndedJobs';

const isListOf = (value: unknown, test: (item: unknown[]) => boolean): boolean =>
  Array.isArray(value) && value.every((item) => Array.isArray(item) && test(item));
const isLeaf = ([id, from, count]: unknown[]): boolean =>
  isCount(id) && ORDER.test(String(from)) && isCount(count);
const isEnded = ([atMs, key]: unknown[]): boolean => isCount(atMs) && KEY.test(String(key));

export const EXECUTOR: Schema = {
  kind: 'ExecutorService',
  nodes: Object.fromEntries(
    ['jobs', 'queue', 'running', 'failed', 'workers', 'dial'].map((name) => [name, 'persistent']),
  ),
  isValid: ({ capacity, queue, failed, running, shelves, ended, sweepAt, ...rest }) =>
    isBetween(capacity, 1, MAX_CAPACITY) &&
    [rest.keepMs, rest.serial, rest.revocations, rest.firstPage, rest.lastPage].every(isCount) &&
    (sweepAt === null || isCount(sweepAt)) &&
    [queue, failed].every((leaves) => isListOf(leaves, isLeaf)) &&
    isListOf(ended, isEnded) &&
    Array.isArray(shelves) &&
    shelves.length === SHELVES &&
    shelves.every(isCount) &&
    typeof running === 'object' &&
    running !== null &&
    Object.entries(running).every(([worker, count]) => WORKER.test(worker) && isCount(count)),
};

export const sizeOf = (leaves: readonly Leaf[]): number => leaves.reduce((sum, leaf) => sum + leaf[2], 0);
export const runningIn = ({ running }: Ledger): number => Object.values(running).reduce((a, b) => a + b, 0);
export const roomIn = (ledger: Ledger): number =>
  ledger.capacity - sizeOf(ledger.queue) - sizeOf(ledger.failed) - runningIn(ledger);

/** No job can be claimed before this. */
export function claimableAt(ledger: Ledger): number {
  const [first] = ledger.queue;
  return first && runningIn(ledger) < MAX_RUNNING ? dueOf(first[1]) : Infinity;
}

export const keyOf = (id: string): string =>
  createHash('sha256').update(id).digest().toString('base64url', 0, 16);
export const shelfOf = (key: string): number => Buffer.from(key, 'base64url')[0]!;
export const shelfOfPage = (page: number): number => page % SHELVES;

export const entryOf = (dueMs: number, serial: number, key: string, suspect: boolean): string =>
  `${String(dueMs).padStart(14, '0')}.${serial.toString(36).padStart(10, '0')}${suspect ? '!' : '.'}${key}`;
export const isEntry = (name: string): boolean => ENTRY.test(name);
/** These five take a claim's name too. */
export const isSuspect = (entry: string): boolean => entry[ORDER_LENGTH] === '!';
export const entryIn = (name: string): string => name.slice(0, ENTRY_LENGTH);
export const dueOf = (entry: string): number => Number(entry.slice(0, 14));
export const orderOf = (entry: string): string => entry.slice(0, ORDER_LENGTH);
export const keyIn = (entry: string): string => entry.slice(ORDER_LENGTH + 1, ENTRY_LENGTH);

export const claimOf = (entry: string, worker: string): string => `${entry}.${worker}`;
export const workerIn = (claim: string): string => claim.slice(ENTRY_LENGTH + 1);
export const closedMarkOf = (worker: string): string => worker + CLOSED;
export const workerMarkedBy = (name: string): string | undefined =>
  name.endsWith(CLOSED) ? name.slice(0, -CLOSED.length) : undefined;

export const shelfPath = (folder: string, shelf: number): string => `${folder}/jobs/${shelf}`;
export const jobPath = (folder: string, key: string): string => `${shelfPath(folder, shelfOf(key))}/${key}`;
export const pagePath = (folder: string, page: number): string =>
  `${shelfPath(folder, shelfOfPage(page))}/ended-${page}`;
export const leafPath = (folder: string, index: IndexName, [id]: Leaf): string => `${folder}/${index}/${id}`;
export const runningFolder = (folder: string): string => `${folder}/running`;
export const claimPath = (folder: string, claim: string): string => `${runningFolder(folder)}/${claim}`;
export const workersFolder = (folder: string): string => `${folder}/workers`;
export const workerPath = (folder: string, worker: string): string => `${workersFolder(folder)}/${worker}`;

export const encodePage = (jobs: readonly Ended[]): Buffer => encodeRecord(PAGE, { jobs });
export const decodePage = (path: string, data: Buffer): readonly Ended[] =>
  decodeRecord(path, data, PAGE, ({ jobs }) => isListOf(jobs, isEnded)).jobs as Ended[];
