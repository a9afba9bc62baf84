/**
 * A queue's items, in the folder of its cell's incarnation.
 *
 *     items/<n>             the value; the cell's `head` and `tail` say which are waiting
 *     taken/<n>             it has left the head, and is not finished with
 *     taken/<n>.<r>.claim   ephemeral: someone is working on it. `r` is the cell's `reclaims`, so that no
 *                           two claims share a name and a repeated delete cannot end another's
 *     rejected/<n>          a value that could not be decoded
 *
 * Taking is two steps, claim and finish, so an item is safe in ZooKeeper until its taker has the value in
 * hand. One that is taken but unclaimed has been returned, by choice or by a death, and goes out first.
 */
import { errorOf, failed, SessionEnded, type Reader } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deletion, presence } from '../../client/tree.js';
import { waiting, type Site, type Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { MismatchError, outcomeUnknown, OutcomeUnknownError } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import { isCount } from '../../format/record.js';
import { noop } from '../../core/timers.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Step } from '../../synchronizer/cell/combiner.js';
import type { Incarnation, Snapshot } from '../../synchronizer/cell/incarnation.js';

const DEFAULT_CAPACITY = 65_536;
const RECLAIMS_KEPT = 64;

export interface Ends {
  readonly capacity: number;
  readonly head: number;
  readonly tail: number;
  /** How often a returned item has been claimed again. */
  readonly reclaims: number;
  /** The items of the last few of those claims, newest last. */
  readonly reclaimed: readonly number[];
}

export interface Survey extends Ends {
  readonly snapshot: Snapshot<Ends>;
  /** The numbers of the returned items, oldest first. */
  readonly returned: readonly number[];
}

/** The state is read first: while `reclaims` stays the same, the items listed as returned are still so. */
export async function survey(incarnation: Incarnation<Ends>, reader: Reader): Promise<Survey> {
  const [snapshot, taken] = await Promise.all([
    incarnation.read(reader),
    reader.read('getChildren', `${incarnation.folder}/taken`),
  ]);
  const names = taken?.children ?? [];
  const claimed = new Set(names.filter((name) => name.endsWith('.claim')).map((name) => name.split('.')[0]));
  const returned = names.filter((name) => /^(0|[1-9]\d{0,14})$/.test(name) && !claimed.has(name)).map(Number);
  return { ...snapshot.state, snapshot, returned: returned.sort((a, b) => a - b) };
}

export class Claimed {
  readonly number: number;
  readonly session: Session;
  readonly itemPath: string;
  readonly rejectedPath: string;
  readonly takenPath: string;
  readonly claimPath: string;
  readonly reclaims: number;

  constructor(session: Session, folder: string, number: number, reclaims: number) {
    this.session = session;
    this.number = number;
    this.itemPath = `${folder}/items/${number}`;
    this.rejectedPath = `${folder}/rejected/${number}`;
    this.takenPath = `${folder}/taken/${number}`;
    this.claimPath = `${this.takenPath}.${reclaims}.claim`;
    this.reclaims = reclaims;
  }

  /** Returns the item to the queue. Resolves when that is confirmed or the link is known to be down. */
  giveBack(): Promise<void> {
    return this.session.link.bound(this.#deleteClaim());
  }

  async #deleteClaim(): Promise<void> {
    const reply = await this.session.request(deletion(this.claimPath));
    if (reply.ok || reply.code === 'NO_NODE' || reply.code === 'SESSION_ENDED') return;
    this.session.retryLater(() => this.#deleteClaim());
  }
}

export class Items {
  readonly cell: Cell<Ends>;

  constructor(site: Site, capacity: number | undefined) {
    this.cell = new Cell<Ends>(site, {
      kind: 'BlockingQueue',
      initial: { capacity: capacity ?? DEFAULT_CAPACITY, head: 0, tail: 0, reclaims: 0, reclaimed: [] },
      folders: ['items', 'taken', 'rejected'],
      isValid: (fields) =>
        [fields.capacity, fields.head, fields.tail, fields.reclaims].every(isCount) &&
        Array.isArray(fields.reclaimed) &&
        (fields.head as number) <= (fields.tail as number),
      check(stored) {
        if (stored.capacity === (capacity ?? stored.capacity)) return;
        throw new MismatchError(`the queue has a capacity of ${stored.capacity}, not ${capacity}`, site);
      },
    });
  }

  /** Gives `undefined` if the queue is full. */
  async add(data: Buffer, wait: Wait): Promise<true | undefined> {
    const { folder, site } = await this.cell.attach(wait);
    return this.cell.update<true | undefined>((state) => {
      if (state.tail - state.head >= state.capacity) return { result: undefined };
      const writes = [creation(site.runtime, `${folder}/items/${state.tail}`, 'persistent', data)];
      return { result: true, state: { ...state, tail: state.tail + 1 }, writes };
    }, wait);
  }

  /** Gives `undefined` if the queue is empty. A claim that crosses the caller's giving up is given back. */
  async claim(wait: Wait): Promise<Claimed | undefined> {
    const { folder } = await this.cell.attach(wait);
    for (;;) {
      const seen = await this.cell.query(survey, wait);
      if (seen.returned.length === 0 && seen.head === seen.tail) return undefined;
      const submitted = this.cell.submit(
        (state, session) => this.#claimStep(state, session, folder, seen),
        wait,
        seen.snapshot,
      );
      try {
        const claimed = await wait.race(submitted);
        if (claimed) return claimed;
      } catch (error) {
        await this.cell.site.runtime.whileReachable(submitted.then((late) => late?.giveBack(), noop));
        // If nobody can tell whether the claim was made, it has gone with its session anyway.
        if (!(error instanceof OutcomeUnknownError)) throw error;
      }
    }
  }

  /** Gives `undefined` if the claim has gone with its session. */
  async readClaimed({ session, itemPath, claimPath, takenPath }: Claimed): Promise<Buffer | undefined> {
    try {
      const item = await session.read('getData', itemPath);
      if (item) return item.data;
      const cleared = await session.request({
        op: 'multi',
        writes: [deletion(claimPath), deletion(takenPath)],
      });
      // Then the queue has been destroyed, which the next attempt reports.
      if (failed(cleared, 'NO_NODE') && !cleared.resent) return undefined;
      throw new MismatchError('this item was deleted by someone else; the queue goes on with the next', {
        path: itemPath,
      });
    } catch (error) {
      if (error instanceof SessionEnded) return undefined;
      throw error;
    }
  }

  /** Removes the item for good. Gives false if the claim had gone, so that the item is back in the queue. */
  async finish(claimed: Claimed, extra: readonly Write[] = []): Promise<boolean> {
    const { runtime, path } = this.cell.site;
    const writes = [
      deletion(claimed.claimPath),
      deletion(claimed.takenPath),
      deletion(claimed.itemPath),
      ...extra,
    ];
    const reply = await claimed.session.request({ op: 'multi', writes });
    if (reply.ok) return true;
    if (reply.code === 'NO_NODE') return reply.resent === true;
    if (reply.code !== 'SESSION_ENDED') {
      await claimed.giveBack();
      throw errorOf(reply, path);
    }
    if (!reply.resent) return false;
    const finished = await waiting(this.cell.site, FOREVER, (wait) =>
      this.cell.query(async (incarnation, reader) => {
        const [isTaken, { state }] = await Promise.all([
          reader.read('exists', claimed.takenPath),
          incarnation.read(reader),
        ]);
        // If it is gone and nobody has claimed it since, it was we who removed it.
        const since = state.reclaims - claimed.reclaims;
        if (isTaken || (since > 0 && state.reclaimed.slice(-since).includes(claimed.number))) return false;
        return since <= state.reclaimed.length ? true : undefined;
      }, wait),
    ).catch((cause: unknown) => {
      throw runtime.ended.cancelled ? outcomeUnknown(path, cause) : cause;
    });
    if (finished === undefined) throw outcomeUnknown(path);
    return finished;
  }

  /** Puts back, at the front, an item that was finished after its taker had left. */
  restore({ itemPath, takenPath }: Claimed, data: Buffer): Promise<void> {
    const { site } = this.cell;
    const writes = [
      creation(site.runtime, itemPath, 'persistent', data),
      creation(site.runtime, takenPath, 'persistent'),
    ];
    return waiting(site, FOREVER, (wait) => this.cell.update(() => ({ result: undefined, writes }), wait));
  }

  /** Gives no claim if the survey is out of date. */
  #claimStep(state: Ends, session: Session, folder: string, seen: Survey): Step<Ends, Claimed | undefined> {
    const [returned] = seen.returned;
    const isFresh = returned === undefined;
    if (isFresh ? state.head === state.tail : state.reclaims !== seen.reclaims) return { result: undefined };
    const { runtime } = this.cell.site;
    const next = isFresh
      ? { ...state, head: state.head + 1 }
      : {
          ...state,
          reclaims: state.reclaims + 1,
          reclaimed: [...state.reclaimed, returned].slice(-RECLAIMS_KEPT),
        };
    const claimed = new Claimed(session, folder, returned ?? state.head, next.reclaims);
    const taken = isFresh ? creation(runtime, claimed.takenPath, 'persistent') : presence(claimed.takenPath);
    return {
      result: claimed,
      state: next,
      writes: [taken, creation(runtime, claimed.claimPath, 'ephemeral')],
    };
  }
}
