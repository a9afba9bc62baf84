/**
 * A job's life. Each function here is part of one transaction, so a job is always in exactly one of these places.
 *
 *     submit ─▶ queue ─claim─▶ running ─settle─▶ results ─sweep─▶ gone
 *                 ▲               │ settle          ▲ cancel, from the queue or from running
 *                 ├───────────────┤
 *                 └──retry─── failed ─discard─▶ gone
 *
 * Safety: only the transaction that deletes a claim records what became of it, and no claim's name is used twice.
 */
import { IllegalStateError, MismatchError } from '../../core/errors.js';
import {
  claimOf,
  claimPath,
  dueOf,
  entryIn,
  entryOf,
  isSuspect,
  jobPath,
  keyIn,
  MAX_RUNNING,
  MAX_SHELVED,
  roomIn,
  runningFolder,
  runningIn,
  shelfOf,
  SHELVES,
  workerIn,
  workerPath,
} from '../../format/executor.js';
import { termsOf, type StoredJob, type Terms } from '../../format/job.js';
import type { StoredError } from '../../format/outcome.js';
import { Leaves } from './leaves.js';
import { createJob, listResult, readJob, removeJob, removeResult, sweep, writeJob } from './shelves.js';
import type { Transaction } from './transaction.js';

const LONGEST_BACKOFF_MS = 3_600_000;

export interface Submission extends Pick<Terms, 'id' | 'attempts' | 'backoffMs'> {
  readonly key: string;
  /** Its id was made up for it, so no job has that. */
  readonly isUnique: boolean;
  readonly delayMs: number;
  readonly input: Buffer;
}

/** What became of a claim. */
export type Verdict =
  | { readonly is: 'completed'; readonly result: Buffer | undefined }
  /** A `final` failure leaves no attempts. After a `death`, the job may be what killed its worker. */
  | { readonly is: 'failed'; readonly error: StoredError; readonly how: 'plain' | 'final' | 'death' }
  /** The job goes back to its place, with its attempts as they were. */
  | { readonly is: 'unused' };

/** Gives the serial of the job with that id, or `undefined` if there is none and no room for one. */
export function submit(tx: Transaction, submission: Submission, mayEnter: boolean): number | undefined {
  const { id, key, attempts, backoffMs, input } = submission;
  tx.weight = input.length;
  sweep(tx);
  const known = submission.isUnique ? undefined : readJob(tx, key);
  if (known && !('endedAt' in known && known.endedAt + tx.state.keepMs <= tx.now())) return known.serial;
  if (known) removeResult(tx, key, known.page);
  if (!mayEnter || roomIn(tx.state) <= 0) return undefined;
  if (tx.state.shelves[shelfOf(key)]! >= MAX_SHELVED) {
    const most = `about ${SHELVES * MAX_SHELVED} jobs and results`;
    throw new IllegalStateError(`the executor holds ${most}, which is its limit; lower keepResults`, tx.site);
  }
  const serial = tx.nextSerial();
  const entry = newEntry(tx, key, tx.after(submission.delayMs));
  new Leaves(tx, 'queue').add(entry);
  createJob(tx, key, { id, serial, attempts, failures: 0, backoffMs, status: 'pending', entry, body: input });
  return serial;
}

/** Claims up to `most` of the jobs that are due, earliest first, and gives the claims' names. A suspect is the last. */
export function claim(tx: Transaction, worker: string, most: number): string[] {
  const claims: string[] = [];
  let room = Math.min(most, MAX_RUNNING - runningIn(tx.state));
  new Leaves(tx, 'queue').shiftWhile(
    (entry) => claims.length < room && !tx.isFull && dueOf(entry) <= tx.now(),
    (entry) => {
      claims.push(claimOf(entry, worker));
      tx.create(claimPath(tx.folder, claims.at(-1)!));
      if (isSuspect(entry)) room = 0;
    },
  );
  if (claims.length === 0) return claims;
  // Whoever finds the worker gone must find all its claims.
  tx.require(workerPath(tx.folder, worker));
  countClaims(tx, worker, claims.length);
  return claims;
}

/** A claim's job, as its worker read it after `revocations`. Until there are more, neither can have changed. */
export interface Seen {
  readonly job: StoredJob;
  readonly revocations: number;
}

/** Ends a claim, and gives whether the verdict was recorded. It is not if the claim has gone, or its job was cancelled. */
export function settle(tx: Transaction, name: string, verdict: Verdict, seen?: Seen): boolean {
  const key = keyIn(name);
  let job = seen?.job;
  if (seen?.revocations !== tx.state.revocations || tx.isWary) {
    tx.load([claimPath(tx.folder, name), jobPath(tx.folder, key)]);
    if (!tx.read(claimPath(tx.folder, name))) return false;
    job = readIfSound(tx, key);
  }
  dropClaim(tx, name);
  if (job?.status !== 'pending' || job.entry !== entryIn(name)) return false;
  if (verdict.is === 'completed') end(tx, key, job, 'completed', verdict.result);
  else if (verdict.is === 'unused') requeue(tx, job, job.entry);
  else fail(tx, key, { ...job, failures: job.failures + 1 }, verdict);
  return true;
}

/** Gives whether it was this call that cancelled the job. */
export function cancel(tx: Transaction, key: string, serial: number, interrupts: boolean): boolean {
  const job = readJob(tx, key);
  if (job?.serial !== serial || job.status !== 'pending') return false;
  const queue = new Leaves(tx, 'queue');
  if (queue.has(job.entry)) queue.remove(job.entry);
  else {
    const name = Object.keys(tx.state.running)
      .map((worker) => claimOf(job.entry, worker))
      .find((each) => tx.lists(runningFolder(tx.folder), each));
    if (name && interrupts) {
      const worker = workerPath(tx.folder, workerIn(name));
      if (tx.read(worker)) tx.set(worker);
      dropClaim(tx, name);
    }
    revoke(tx);
  }
  end(tx, key, job, 'cancelled', undefined);
  return true;
}

export function retry(tx: Transaction, key: string): boolean {
  const job = takeFailed(tx, key);
  if (job) requeue(tx, { ...job, failures: 0 }, newEntry(tx, key, tx.now()));
  return job !== undefined;
}

export function discard(tx: Transaction, key: string): boolean {
  const job = takeFailed(tx, key);
  if (job) removeJob(tx, key);
  return job !== undefined;
}

/** Makes every worker look again before it settles a claim. */
export function revoke(tx: Transaction): void {
  tx.change({ revocations: tx.state.revocations + 1 });
}

/** A job whose node has been overwritten is left as it is, for whoever did that. Its future says what is wrong. */
function readIfSound(tx: Transaction, key: string): StoredJob | undefined {
  try {
    return readJob(tx, key);
  } catch (error) {
    if (error instanceof MismatchError) return undefined;
    throw error;
  }
}

function takeFailed(tx: Transaction, key: string): StoredJob | undefined {
  const job = readJob(tx, key);
  if (job?.status !== 'failed') return undefined;
  new Leaves(tx, 'failed').remove(job.entry);
  return job;
}

function fail(tx: Transaction, key: string, job: StoredJob, verdict: Verdict & { is: 'failed' }): void {
  const { attempts, failures, backoffMs, body } = job;
  if (failures < attempts && verdict.how !== 'final') {
    const doubled = backoffMs * 2 ** Math.min(failures - 1, 32);
    const dueMs = tx.after(Math.max(backoffMs, Math.min(doubled, LONGEST_BACKOFF_MS)));
    // One death is common, and says little about the job.
    const suspect = verdict.how === 'death' && failures >= Math.min(2, attempts - 1);
    return requeue(tx, job, newEntry(tx, key, dueMs, suspect));
  }
  const entry = newEntry(tx, key, 0);
  new Leaves(tx, 'failed').add(entry);
  writeJob(tx, key, { ...termsOf(job), status: 'failed', entry, error: verdict.error, body });
}

/** The job's node is written even if it stays the same, since that gives its next claim a higher fencing token. */
function requeue(tx: Transaction, job: StoredJob, entry: string): void {
  new Leaves(tx, 'queue').add(entry);
  writeJob(tx, keyIn(entry), { ...termsOf(job), status: 'pending', entry, body: job.body });
}

function end(
  tx: Transaction,
  key: string,
  job: Terms,
  status: 'completed' | 'cancelled',
  body: Buffer | undefined,
): void {
  writeJob(tx, key, { ...termsOf(job), status, ...listResult(tx, key), body });
}

function newEntry(tx: Transaction, key: string, dueMs: number, suspect: boolean = false): string {
  return entryOf(dueMs, tx.nextSerial(), key, suspect);
}

function dropClaim(tx: Transaction, name: string): void {
  tx.remove(claimPath(tx.folder, name));
  countClaims(tx, workerIn(name), -1);
}

function countClaims(tx: Transaction, worker: string, more: number): void {
  const { [worker]: had = 0, ...others } = tx.state.running;
  tx.change({ running: had + more > 0 ? { ...others, [worker]: had + more } : others });
}
