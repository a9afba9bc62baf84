/** A job's node: a record, and then, after a newline, the bare encoded input, or the result once there is one. */
import { isEntry } from './executor.js';
import { isOutcome, type StoredError } from './outcome.js';
import { decodeRecord, encodeRecord, isBetween, isCount, type Fields } from './record.js';

const KIND = 'Job';
const NEWLINE = Buffer.from('\n');

export type Stage =
  /** It is in the queue, or claimed, under this entry. */
  | { readonly status: 'pending'; readonly entry: string }
  | { readonly status: 'failed'; readonly entry: string; readonly error: StoredError }
  /** `page` lists it among the results that will expire. */
  | { readonly status: 'completed' | 'cancelled'; readonly endedAt: number; readonly page: number };

/** What a job keeps from stage to stage. */
export interface Terms {
  readonly id: string;
  /** Tells it from an earlier or a later job with its id. */
  readonly serial: number;
  /** How many it may have, and how many have failed. */
  readonly attempts: number;
  readonly failures: number;
  readonly backoffMs: number;
}

/** A result of `undefined`, and a cancelled job, have no `body`. */
export type StoredJob = Terms & Stage & { readonly body: Buffer | undefined };

export function termsOf({ id, serial, attempts, failures, backoffMs }: Terms): Terms {
  return { id, serial, attempts, failures, backoffMs };
}

export function encodeJob({ body, ...fields }: StoredJob): Buffer {
  const record = encodeRecord(KIND, fields);
  return body ? Buffer.concat([record, NEWLINE, body]) : record;
}

function isJob(fields: Fields): boolean {
  const { id, serial, attempts, failures, backoffMs, status, entry, endedAt, page } = fields;
  if (typeof id !== 'string' || !isBetween(attempts, 1) || ![serial, failures, backoffMs].every(isCount))
    return false;
  if (status === 'completed' || status === 'cancelled') return isCount(endedAt) && isCount(page);
  return isEntry(String(entry)) && (status === 'pending' || isOutcome(fields));
}

export function decodeJob(path: string, data: Buffer): StoredJob {
  const end = data.indexOf(NEWLINE);
  const fields = decodeRecord(path, end < 0 ? data : data.subarray(0, end), KIND, isJob);
  return { ...fields, body: end < 0 ? undefined : data.subarray(end + 1) } as StoredJob;
}
