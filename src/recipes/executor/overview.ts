/** Reading an executor as a whole. Nothing here writes. */
import type { Reader } from '../../core/reader.js';
import {
  isEntry,
  jobPath,
  keyIn,
  leafPath,
  runningIn,
  sizeOf,
  workersFolder,
  type Ledger,
} from '../../format/executor.js';
import { decodeJob, type StoredJob } from '../../format/job.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

/** How many jobs an executor has. */
export interface ExecutorState {
  /** Those that are due, those that are delayed or backing off, and those whose worker has gone. */
  readonly waiting: number;
  /** Those that a living worker has claimed. */
  readonly running: number;
  /** Those that `getFailed` gives. */
  readonly failed: number;
}

const READS_IN_FLIGHT = 64;

export async function countJobs(incarnation: Incarnation<Ledger>, reader: Reader): Promise<ExecutorState> {
  return countJobsIn((await incarnation.read(reader)).state, incarnation.folder, reader);
}

/** A worker that has claims in the state, and is missing from this later listing, has gone. */
export async function countJobsIn(state: Ledger, folder: string, reader: Reader): Promise<ExecutorState> {
  const workers = await reader.read('getChildren', workersFolder(folder));
  const running = (workers?.children ?? [])
    .filter((name) => Object.hasOwn(state.running, name))
    .reduce((sum, name) => sum + state.running[name]!, 0);
  return { waiting: sizeOf(state.queue) + runningIn(state) - running, running, failed: sizeOf(state.failed) };
}

/** In the order in which they failed. It has every job that was among the failed throughout the call. */
export async function readFailed(
  incarnation: Incarnation<Ledger>,
  reader: Reader,
): Promise<(StoredJob & { status: 'failed' })[]> {
  const entries = await listFailed(incarnation, reader);
  const read = async (entry: string): Promise<(StoredJob & { status: 'failed' })[]> => {
    const path = jobPath(incarnation.folder, keyIn(entry));
    const node = await reader.read('getData', path);
    const job = node && decodeJob(path, node.data);
    return job?.status === 'failed' && job.entry === entry ? [job] : [];
  };
  const jobs: (StoredJob & { status: 'failed' })[] = [];
  for (let from = 0; from < entries.length; from += READS_IN_FLIGHT)
    jobs.push(...(await Promise.all(entries.slice(from, from + READS_IN_FLIGHT).map(read))).flat());
  return jobs;
}

/** These entries only ever move to the leaf before theirs. So the leaves are listed last first, and none is missed. */
async function listFailed(incarnation: Incarnation<Ledger>, reader: Reader): Promise<string[]> {
  const { failed } = (await incarnation.read(reader)).state;
  const listings = await Promise.all(
    [...failed]
      .reverse()
      .map((leaf) => reader.read('getChildren', leafPath(incarnation.folder, 'failed', leaf))),
  );
  return [...new Set(listings.flatMap((listing) => listing?.children ?? []))].filter(isEntry).sort();
}
