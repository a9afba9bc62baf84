/** Where jobs are kept, and the list by which their results are removed again. */
import {
  decodePage,
  encodePage,
  jobPath,
  pagePath,
  shelfOf,
  shelfOfPage,
  shelfPath,
  type Ended,
} from '../../format/executor.js';
import { decodeJob, encodeJob, type StoredJob } from '../../format/job.js';
import type { Transaction } from './transaction.js';

const PAGE_SIZE = 32;
const PAGES_PER_SWEEP = 8;
/** Results are removed this late at most, and by this share of their life, so that a sweep has several to remove. */
const LATE = { longestMs: 1000, share: 0.1 };

export function readJob(tx: Transaction, key: string): StoredJob | undefined {
  const path = jobPath(tx.folder, key);
  const data = tx.state.shelves[shelfOf(key)] ? tx.read(path) : null;
  return data ? decodeJob(path, data) : undefined;
}

export function createJob(tx: Transaction, key: string, job: StoredJob): void {
  shelve(tx, shelfOf(key), jobPath(tx.folder, key), encodeJob(job));
}

export function writeJob(tx: Transaction, key: string, job: StoredJob): void {
  tx.set(jobPath(tx.folder, key), encodeJob(job));
}

export function removeJob(tx: Transaction, key: string): void {
  unshelve(tx, shelfOf(key), jobPath(tx.folder, key));
}

/** Lists a job that is ending now among the results, and gives what its record must say of that. */
export function listResult(tx: Transaction, key: string): { endedAt: number; page: number } {
  const endedAt = tx.now();
  const { lastPage: page, keepMs, sweepAt } = tx.state;
  const ended = [...tx.state.ended, [endedAt, key] as const];
  tx.change({ ended, sweepAt: sweepAt ?? endedAt + keepMs });
  if (ended.length >= PAGE_SIZE) {
    shelve(tx, shelfOfPage(page), pagePath(tx.folder, page), encodePage(ended));
    tx.change({ ended: [], lastPage: page + 1 });
  }
  return { endedAt, page };
}

/** Removes one result ahead of the sweep. */
export function removeResult(tx: Transaction, key: string, page: number): void {
  const others = readPage(tx, page).filter(([, listed]) => listed !== key);
  writePage(tx, page, others);
  removeJob(tx, key);
}

/** Removes some of the results that have expired. If there are more, `sweepAt` stays in the past. */
export function sweep(tx: Transaction): void {
  const { sweepAt, keepMs, firstPage, lastPage } = tx.state;
  if (sweepAt === null || sweepAt > tx.now()) return;
  const nowMs = tx.now();
  const length = Math.min(PAGES_PER_SWEEP, lastPage - firstPage + 1);
  const pages = Array.from({ length }, (_, i) => firstPage + i);
  for (const page of pages) {
    const listed = readPage(tx, page);
    const kept = listed.filter(([atMs]) => atMs + keepMs > nowMs);
    for (const [atMs, key] of listed) if (atMs + keepMs <= nowMs) removeJob(tx, key);
    if (kept[0] || page === lastPage) {
      if (kept.length < listed.length) writePage(tx, page, kept);
      const soonestMs = nowMs + Math.ceil(Math.min(LATE.longestMs, LATE.share * keepMs));
      return tx.change({ sweepAt: kept[0] ? Math.max(kept[0][0] + keepMs, soonestMs) : null });
    }
    unshelve(tx, shelfOfPage(page), pagePath(tx.folder, page));
    tx.change({ firstPage: page + 1 });
    if (tx.isFull) return;
    tx.load(pages.filter((each) => each < lastPage).map((each) => pagePath(tx.folder, each)));
  }
}

function readPage(tx: Transaction, page: number): readonly Ended[] {
  if (page === tx.state.lastPage) return tx.state.ended;
  const path = pagePath(tx.folder, page);
  const data = tx.read(path);
  return data ? decodePage(path, data) : [];
}

function writePage(tx: Transaction, page: number, ended: readonly Ended[]): void {
  const path = pagePath(tx.folder, page);
  if (page === tx.state.lastPage) tx.change({ ended });
  else if (tx.read(path)) tx.set(path, encodePage(ended));
}

function shelve(tx: Transaction, shelf: number, path: string, data: Buffer): void {
  if (tx.state.shelves[shelf] === 0) tx.create(shelfPath(tx.folder, shelf));
  tx.create(path, data);
  count(tx, shelf, 1);
}

function unshelve(tx: Transaction, shelf: number, path: string): void {
  if (tx.state.shelves[shelf] === 0) return;
  tx.remove(path);
  if (tx.state.shelves[shelf] === 1) tx.remove(shelfPath(tx.folder, shelf));
  count(tx, shelf, -1);
}

function count(tx: Transaction, shelf: number, more: number): void {
  const shelves = [...tx.state.shelves];
  shelves[shelf]! += more;
  tx.change({ shelves });
}
