/** Who stands in the line at a path, whatever its kind, with all that they publish. */
import type { Session } from '../client/session.js';
import type { Site } from '../client/site.js';
import type { Participant } from '../core/participant.js';
import { parseContender, type Family } from '../format/contender-name.js';
import { decodeNotice, isShown, participantOf, type InnerWait } from '../format/holder.js';
import { parseRecord } from '../format/record.js';
import { lockRule } from '../format/rules.js';
import { notedSize, permitsRule, SEMAPHORE, type LeasedSize, type StoredSize } from '../format/semaphore.js';
import { readCell } from '../synchronizer/cell/creation.js';
import { Line } from '../synchronizer/line/line.js';
import type { Policy } from '../synchronizer/line/policy.js';
import { Roster } from '../synchronizer/line/roster.js';

/** One node of a line. */
export interface Standing extends Participant {
  /** The node's path. */
  readonly node: string;
  /** Its rank in the line, which a downgrade and a partial release keep. */
  readonly place: bigint;
  /** Whether it took over the place of another node, in one of those ways. */
  readonly isHeir: boolean;
  readonly sessionId: bigint;
  /** On the ensemble's clock. Only a holder of this release that has held for a second says it. */
  readonly grantedAt: Date | undefined;
  /** How many callers of its client wait with no node of their own. */
  readonly localWaiters: number;
  readonly waitsFor: readonly InnerWait[];
}

export interface Standings {
  readonly family: Family;
  /** A semaphore's, unless only clients of the first release use it. */
  readonly size: number | undefined;
  readonly holders: readonly Standing[];
  readonly waiters: readonly Standing[];
}

/** Gives `undefined` unless a contender for a lock, leased permits or leadership stands there. */
export async function readStandings(site: Site, session: Session): Promise<Standings | undefined> {
  const names = (await session.read('getChildren', site.path))?.children ?? [];
  const family = names
    .map((name) => parseContender(name)?.claim.family)
    .find((each) => each && isShown(each));
  if (!family) return undefined;
  const policy: Policy<StoredSize> =
    family === 'Semaphore'
      ? { family, rule: permitsRule, readState: (reader) => readCell<LeasedSize>(site, SEMAPHORE, reader) }
      : { family, rule: lockRule };
  const { nodes, admitted, state } = await new Roster(new Line(site, policy, { fair: true })).read(session);
  const all = nodes.map((node) => ({
    ...participantOf(node),
    node: `${site.path}/${node.name}`,
    place: node.place,
    isHeir: parseRecord(node.data)?.place !== undefined,
    sessionId: node.stat.ephemeralOwner,
    ...(decodeNotice(node) ?? { grantedAt: undefined, localWaiters: 0, waitsFor: [] }),
  }));
  const size = state?.state.size ?? notedSize(nodes.slice(0, Math.max(admitted, 1)));
  return all.length > 0
    ? {
        family,
        size: size === Infinity ? undefined : size,
        holders: all.slice(0, admitted),
        waiters: all.slice(admitted),
      }
    : undefined;
}
