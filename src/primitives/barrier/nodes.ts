/** Reading and changing a barrier's nodes. format/barrier.ts has the layout and the rules. */
import { errorOf, failed } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';
import { writeOnce } from '../../client/write-once.js';
import type { Write } from '../../core/connection.js';
import { outcomeUnknown } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import { arrivalsIn, arrivalsPath, isBroken, type Arrivals, type Generations } from '../../format/barrier.js';
import type { Snapshot } from '../../format/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

/** A barrier at one moment. Callers share it. */
export interface Standing {
  readonly base: Snapshot<Generations>;
  readonly state: Generations;
  readonly arrivals: Arrivals;
  readonly isBroken: boolean;
}

/** A reader that watches does so for the state, and for the arrivals only if asked. */
export function readStanding(
  incarnation: Incarnation<Generations>,
  reader: Reader,
  watchArrivals: boolean = true,
): Promise<Standing> {
  const folder = arrivalsPath(incarnation.folder);
  return reader.share(`${watchArrivals} ${folder}`, async (shared) => {
    const [listing, base] = await Promise.all([
      watchArrivals ? shared.read('getChildren', folder) : shared.peek('getChildren', folder),
      incarnation.read(shared),
    ]);
    if (!listing) throw incarnation.destroyed();
    const arrivals = arrivalsIn(listing);
    return { base, state: base.state, arrivals, isBroken: isBroken(base.state, arrivals) };
  });
}

/** It needs no receipt: the next look shows the outcome, and whether the step is still wanted. */
export async function commit(
  { site }: Incarnation<Generations>,
  session: Session,
  writes: readonly Write[],
): Promise<'done' | 'maybe' | 'no'> {
  const outcome = await writeOnce(site, session, { op: 'multi', writes });
  if (outcome.is === 'refused' && !failed(outcome.failure, 'BAD_VERSION', 'NO_NODE'))
    throw errorOf(outcome.failure, site.path);
  return outcome.is === 'applied' ? 'done' : outcome.is === 'unknown' ? 'maybe' : 'no';
}

/** Uses up an arrival's number and leaves no node, as a party does that gives up. Gives false if it was not sent. */
export async function leaveGap(incarnation: Incarnation<Generations>, session: Session): Promise<boolean> {
  const { site, folder } = incarnation;
  const path = `${arrivalsPath(folder)}/gap`;
  // A second gap could break the generation after a reset.
  const outcome = await writeOnce(site, session, {
    op: 'multi',
    writes: [creation(site.runtime, path, 'persistent'), deletion(path)],
  });
  if (outcome.is === 'unknown') throw outcomeUnknown(site.path);
  if (outcome.is !== 'refused') return outcome.is === 'applied';
  throw failed(outcome.failure, 'NO_NODE') ? incarnation.destroyed() : errorOf(outcome.failure, site.path);
}
