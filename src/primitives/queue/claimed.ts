/** An item that this client has claimed. It is safe in ZooKeeper until `finish`, and goes back if the claim goes. */
import { errorOf, failed, SessionEnded } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { deletion, removeOwn } from '../../client/tree.js';
import { applied, DROPPED, UNKNOWN, writeOnce, type Outcome } from '../../client/write-once.js';
import type { Write } from '../../core/connection.js';
import { MismatchError, outcomeUnknown } from '../../core/errors.js';
import { claimPath, itemPath, reclaimedSince, takenPath, type Ends } from '../../format/queue.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import type { Calm } from './calm.js';

export class Claimed {
  readonly cell: Cell<Ends>;
  readonly incarnation: Incarnation<Ends>;
  readonly session: Session;
  readonly item: number;
  /** That of the claim's own node. */
  readonly path: string;
  readonly #reclaims: number;
  readonly #calm: Calm | undefined;
  #early: Promise<{ readonly data: Buffer } | null> | undefined;

  constructor(
    cell: Cell<Ends>,
    incarnation: Incarnation<Ends>,
    session: Session,
    item: number,
    reclaims: number,
    calm: Calm | undefined,
  ) {
    this.cell = cell;
    this.incarnation = incarnation;
    this.session = session;
    this.item = item;
    this.path = claimPath(incarnation.folder, item, reclaims);
    this.#reclaims = reclaims;
    this.#calm = calm;
  }

  /** Reads the value right behind the write that claims it. If that fails, `read` finds out why. */
  readAhead(): void {
    this.#early = this.session
      .read('getData', itemPath(this.incarnation.folder, this.item))
      .catch(() => null);
  }

  /** Gives `undefined` if the claim has gone with its session. */
  async read(): Promise<Buffer | undefined> {
    const { folder } = this.incarnation;
    const path = itemPath(folder, this.item);
    try {
      const node = (this.#early && (await this.#early)) ?? (await this.session.read('getData', path));
      if (node) return node.data;
      // The item is also missing if the queue has been destroyed, and then this read says so.
      await this.incarnation.read(this.session);
    } catch (error) {
      if (error instanceof SessionEnded) return undefined;
      throw error;
    }
    const writes = [deletion(this.path), deletion(takenPath(folder, this.item))];
    const cleared = await this.session.request({ op: 'multi', writes });
    // Then the queue has been destroyed, which the next attempt reports.
    if (failed(cleared, 'NO_NODE') && !cleared.resent) return undefined;
    throw new MismatchError('this item was deleted by someone else; the queue goes on with the next', {
      path,
    });
  }

  /** Returns the item to the queue. Resolves when that is confirmed or the link is known to be down. */
  giveBack(): Promise<void> {
    if (this.#calm) this.#calm.isOver = true;
    return this.session.link.bound(removeOwn(this.session, this.path));
  }

  /**
   * Removes the item for good. Gives false if it is back in the queue instead: the claim had gone, or the removal
   * came to nothing and is no longer `wanted`. The `earlier` items, which were claimed by the same write, share its fate.
   */
  async finish(
    wanted: () => boolean,
    extra: readonly Write[] = [],
    earlier: readonly Claimed[] = [],
  ): Promise<boolean> {
    const { session } = this;
    const { site, folder } = this.incarnation;
    const all = [...earlier, this];
    const giveBack = (): Promise<unknown> => Promise.all(all.map((each) => each.giveBack()));
    const writes = [
      ...all.flatMap(({ path, item }) =>
        [path, takenPath(folder, item), itemPath(folder, item)].map(deletion),
      ),
      ...extra,
    ];
    while ((session.isConnected() || (await session.untilConnected())) && wanted()) {
      const outcome = await writeOnce(site, session, { op: 'multi', writes }, (now) => this.#check(now, all));
      if (outcome.is === 'applied') return true;
      if (outcome.is === 'unknown') throw outcomeUnknown(site.path, outcome.cause);
      if (outcome.is === 'dropped') continue;
      await giveBack();
      if (failed(outcome.failure, 'NO_NODE')) return false;
      throw errorOf(outcome.failure, site.path);
    }
    await giveBack();
    return false;
  }

  /** If the item is gone and nobody has claimed it since, it was we who removed it. */
  async #check(now: Session, all: readonly Claimed[]): Promise<Outcome<undefined>> {
    const { incarnation, item } = this;
    const [isTaken, { state }] = await Promise.all([
      now.read('exists', takenPath(incarnation.folder, item)),
      incarnation.read(now),
    ]);
    const reclaimed = reclaimedSince(state, this.#reclaims);
    // If there have been too many claims to list, the last few may still show one of ours.
    const known = reclaimed ?? (state.reclaims > this.#reclaims ? state.reclaimed : []);
    if (isTaken || all.some((each) => known.includes(each.item))) return DROPPED;
    return reclaimed || now === this.session ? applied(undefined) : UNKNOWN;
  }
}
