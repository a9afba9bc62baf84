/** What the contenders of a group and of an election say about themselves. */
import type { Results } from '../core/connection.js';
import { LEADER, MEMBER } from './contender-name.js';
import { decodeRecord, isCount, isDigits } from './record.js';

/** When a member first joined. A node that is made again after an expiry records its first one's `czxid` and `ctime`. */
export interface Rank {
  readonly joined: string;
  /** Missing if an earlier release made the node again. */
  readonly joinedAt: number | undefined;
}

export function decodeMember(
  path: string,
  { data, stat }: Results['getData'],
): Rank & { id: string; data: unknown } {
  const record = decodeRecord(
    path,
    data,
    MEMBER.family,
    ({ id, joined = '0', joinedAt = 0 }) => typeof id === 'string' && isDigits(joined) && isCount(joinedAt),
  );
  const rank = record.joined === undefined ? { joined: String(stat.czxid), joinedAt: stat.ctime } : record;
  return {
    id: record.id as string,
    data: record.data,
    joined: rank.joined as string,
    joinedAt: rank.joinedAt as number | undefined,
  };
}

/** The time goes first, because transaction ids start again when an ensemble is wiped. */
export function joinedAfter(a: Rank, b: Rank): boolean {
  const lead = (a.joinedAt ?? NaN) - (b.joinedAt ?? NaN);
  return lead ? lead > 0 : BigInt(a.joined) >= BigInt(b.joined);
}

export function decodeCandidate(path: string, data: Buffer): string {
  return decodeRecord(path, data, LEADER.family, ({ id }) => typeof id === 'string').id as string;
}
