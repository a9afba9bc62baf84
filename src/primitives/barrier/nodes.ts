import { failed, valueOf, type Reader } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deletion } from '../../client/tree.js';
import type { Write } from '../../core/connection.js';
import { parseContender } from '../../format/contender-name.js';
import { outcomeUnknown } from '../../core/errors.js';
import type { Incarnation, Snapshot } from '../../synchronizer/cell/incarnation.js';
import type { Arrivals, Generations } from '../../format/barrier.js';

export const ARRIVALS = 'arrivals';

export interface Standing {
  readonly base: Snapshot<Generations>;
  readonly state: Generations;
  readonly arrivals: Arrivals;
}

/** A barrier's nodes: its cell, and under `arrivals` an ephemeral node for each party that is waiting. */
export class Ledger {
  readonly incarnation: Incarnation<Generations>;
  readonly folder: string;

  constructor(incarnation: Incarnation<Generations>) {
    this.incarnation = incarnation;
    this.folder = `${incarnation.folder}/${ARRIVALS}`;
  }

  async read(listReader: Reader, stateReader: Reader = listReader): Promise<Standing> {
    const [listing, base] = await Promise.all([
      listReader.read('getChildren', this.folder),
      this.incarnation.read(stateReader),
    ]);
    if (!listing) throw this.incarnation.destroyed();
    const { children, stat } = listing;
    const names = new Map(children.map((name) => [Number(parseContender(name)?.suffix), name]));
    // The child version counts creations and deletions.
    const total = ((stat.cversion + stat.numChildren) >>> 0) / 2;
    return { base, state: base.state, arrivals: { total, names } };
  }

  /** Sent once, with no receipt: the next look shows the outcome, and whether the step is still wanted. */
  async commit(session: Session, writes: readonly Write[]): Promise<'done' | 'maybe' | 'no'> {
    const reply = await session.send({ op: 'multi', writes });
    if (failed(reply, 'CONNECTION_LOSS')) return 'maybe';
    if (['BAD_VERSION', 'NO_NODE', 'NOT_SENT'].some((code) => failed(reply, code))) return 'no';
    valueOf(reply, this.incarnation.site.path);
    return 'done';
  }

  /** Uses up an arrival's number and leaves no node, as a party does that gives up. */
  async leaveGap(session: Session): Promise<void> {
    const { runtime, path: barrier } = this.incarnation.site;
    const path = `${this.folder}/gap`;
    // Sent once only: a second gap could break the generation after a reset.
    const reply = await session.send({
      op: 'multi',
      writes: [creation(runtime, path, 'ephemeral'), deletion(path)],
    });
    if (failed(reply, 'CONNECTION_LOSS')) throw outcomeUnknown(barrier);
    if (failed(reply, 'NO_NODE')) throw this.incarnation.destroyed();
    if (!failed(reply, 'NOT_SENT')) return void valueOf(reply, barrier);
    if (await session.untilConnected()) await this.leaveGap(session);
  }
}
