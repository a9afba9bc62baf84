/**
 * A rate limiter is a leaky bucket: a reservation adds its permits to what is owed, which drains at the rate. A permit
 * falls due when no more than `burst` are owed up to and including it. So in `w` seconds at most `rate * w + burst` do.
 *
 * No writer says what time it is. It only notes what it has `taken`, and the `mtime` that the ensemble then gives the
 * write is the moment of that. So the bound holds whatever a writer's clock says, and however long its write is under way.
 *
 *     ~<id>/dial    written to read the ensemble's clock
 */
import type { Schema } from './cell.js';
import { isBetween, isCount } from './record.js';

/** In permits a second. The bounds keep every sum and time finite. */
export const RATES = { least: 1e-6, most: 1e9 };

export interface Bucket {
  readonly rate: number;
  /** The rate that it was created with. */
  readonly first: number;
  readonly burst: number;
  /** What was owed at `since`, the time of the write before this one. */
  readonly owed: number;
  readonly since: number;
  /** The permits that this write reserves. */
  readonly taken: number;
  /** The rate that this write sets, for the reservations of later ones. */
  readonly nextRate?: number | undefined;
}

const isRate = (rate: unknown): boolean =>
  typeof rate === 'number' && rate >= RATES.least && rate <= RATES.most;

/** A clock that was set back drains nothing, and is followed from then on. */
function owedAt({ owed, since, rate, taken }: Bucket, atMs: number): number {
  return Math.max(0, owed - (Math.max(0, atMs - since) * rate) / 1000) + taken;
}

/** If the bucket is written at `atMs`, how long after that the last permit that it has taken falls due. */
export function delayOf(bucket: Bucket, atMs: number): number {
  return (Math.max(0, owedAt(bucket, atMs) - bucket.burst) * 1000) / bucket.rate;
}

/** A new rate leaves the reserved turns where they are, and begins with the last of them. */
function stamp(bucket: Bucket, mtime: number): Bucket {
  const { first, burst, nextRate: rate = bucket.rate } = bucket;
  const owed = owedAt(bucket, mtime);
  const rescaled = owed > burst ? burst + (owed - burst) * (rate / bucket.rate) : owed;
  return { rate, first, burst, owed: rescaled, since: mtime, taken: 0 };
}

export const LIMITER: Schema = {
  kind: 'RateLimiter',
  nodes: { dial: 'persistent' },
  isValid: ({ rate, first, burst, owed, since, taken, nextRate = rate }) =>
    [rate, first, nextRate].every(isRate) &&
    isBetween(burst, 1) &&
    Number.isFinite(owed) &&
    (owed as number) >= 0 &&
    Number.isSafeInteger(since) &&
    isCount(taken),
  stamp,
};

export const dialPath = (folder: string): string => `${folder}/dial`;
