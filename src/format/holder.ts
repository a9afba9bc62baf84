/**
 * What a contender says about itself for people to read, and how a holder is asked to go. The first release
 * ignores all of it.
 *
 *     <path>/<contender>      `host`, `pid` and `label` from the start; a `Notice` once it has held for a second
 *     <path>/~evict-<place>   ephemeral; asks whoever holds at that place in the line to go
 *
 * Only a holder writes a notice, and only into its own node. So the data version that it raises says "admitted"
 * to the waiters of a semaphore, and "has won" to a try, when both are true already.
 */
import type { Results } from '../core/connection.js';
import type { Participant } from '../core/participant.js';
import { checkPath } from '../core/paths.js';
import type { Family } from './contender-name.js';
import type { Contender } from './line.js';
import { isCount, parseRecord, type Fields } from './record.js';

/** A caller that waits for a lock inside a hold. */
export interface InnerWait {
  /** The lock's path on the server, with any chroot. */
  readonly path: string;
  /** When the wait began, counted from the grant. It tells this wait from the next. */
  readonly afterMs: number;
}

/** What a hold that has lasted adds to its record, besides `heldMs`: its age when the record was written. */
export interface Notice {
  readonly label: string | undefined;
  /** How many callers of its client wait with no node of their own. */
  readonly localWaiters: number | undefined;
  /** How many read holds stand on the node, if more than one. */
  readonly reads: number | undefined;
  readonly waitsFor: readonly InnerWait[] | undefined;
}

/** Whether the contenders of this family are those of a lock, permits or leadership, which people ask about. */
export function isShown(family: Family): boolean {
  return family !== 'waiter' && family !== 'Group';
}

export function evictionPath(folder: string, place: bigint): string {
  return `${folder}/~evict-${place}`;
}

export function participantOf({ name, claim, data, stat }: Contender & Results['getData']): Participant {
  const { name: given, label, host, pid }: Fields = parseRecord(data) ?? {};
  return {
    name: typeof given === 'string' ? given : data.toString() || name,
    since: new Date(stat.ctime),
    mode: claim.mode,
    ...(claim.mode === 'permits' && { permits: claim.permits }),
    ...(typeof label === 'string' && { label }),
    ...(typeof host === 'string' && isCount(pid) && { host, pid }),
  };
}

/** Gives `undefined` for a node that has no notice. Whatever is damaged in one is left out. */
export function decodeNotice({
  data,
  stat,
}: Results['getData']): { grantedAt: Date; localWaiters: number; waitsFor: InnerWait[] } | undefined {
  const { heldMs, localWaiters, waitsFor }: Fields = parseRecord(data) ?? {};
  if (!isCount(heldMs)) return undefined;
  return {
    grantedAt: new Date(Math.max(stat.mtime - heldMs, stat.ctime)),
    localWaiters: isCount(localWaiters) ? localWaiters : 0,
    waitsFor: Array.isArray(waitsFor) ? waitsFor.filter(isInnerWait) : [],
  };
}

/** How many holds a reader's node stands for, as far as it says. */
export function readsOf(data: Buffer): number {
  const { reads }: Fields = parseRecord(data) ?? {};
  return isCount(reads) && reads > 1 ? reads : 1;
}

/** Whether a label may yet appear in a holder's record. */
export function mayGainLabel(data: Buffer): boolean {
  const { pid, label, heldMs }: Fields = parseRecord(data) ?? {};
  return pid !== undefined && label === undefined && heldMs === undefined;
}

function isPath(value: unknown): boolean {
  try {
    return checkPath(value) === value;
  } catch {
    return false;
  }
}

function isInnerWait(value: unknown): value is InnerWait {
  const { path, afterMs } = (value ?? {}) as Fields;
  return isPath(path) && Number.isSafeInteger(afterMs);
}
