/** Reading a queue, adding to it, and claiming from it. format/queue.ts has the layout. */
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { BATCH_BYTES, bytesOf, creation, presence } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Write } from '../../core/connection.js';
import { MismatchError, OutcomeUnknownError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import type { Snapshot } from '../../format/cell.js';
import {
  itemPath,
  QUEUE,
  reclaimedSince,
  RECLAIMS_KEPT,
  returnedAmong,
  takenFolder,
  takenPath,
  type Ends,
} from '../../format/queue.js';
import { lastSerial, type Append, type Place, type Round } from '../../synchronizer/cell/call-order.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Step } from '../../synchronizer/cell/combiner.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { beginCalm, calmOf, keepCalm } from './calm.js';
import { Claimed } from './claimed.js';

export const DEFAULT_CAPACITY = 65_536;

/** A queue at one moment. Callers share it. */
export interface Survey extends Ends {
  readonly snapshot: Snapshot<Ends>;
  /** The numbers of the returned items, oldest first. */
  readonly returned: readonly number[];
  /** No fewer than the items that are returned or being worked on. */
  readonly taken: number;
}

/** A survey, and the link that it was made on. */
interface Sighting {
  readonly seen: Survey;
  readonly link: Cancellation;
}

export function sizeOf({ head, tail, returned }: Survey): number {
  return tail - head + returned.length;
}

/** Whether any item with a number below `end` is waiting. */
export function hasBefore({ head, tail, returned }: Survey, end: number): boolean {
  return (returned[0] ?? Infinity) < end || head < Math.min(tail, end);
}

/** The state is read first: an item that is listed as returned is still so, unless the state says that it was reclaimed. */
export function survey(incarnation: Incarnation<Ends>, reader: Reader): Promise<Survey> {
  const folder = takenFolder(incarnation.folder);
  return reader.share(folder, async (shared) => {
    const [snapshot, listing] = await Promise.all([
      incarnation.read(shared),
      shared.read('getChildren', folder),
    ]);
    const names = listing?.children ?? [];
    return { ...snapshot.state, snapshot, returned: returnedAmong(names), taken: names.length };
  });
}

/** For the states that our own claims have made: how far into a survey's returned items those have got. */
const progress = new WeakMap<Ends, { readonly seen: Survey; readonly next: number }>();

/** The item that goes out next, and the state after that. Gives `undefined` if there is none, or `seen` is too old. */
export function nextOut(
  state: Ends,
  seen: Survey,
): { item: number; isReturned: boolean; after: Ends } | undefined {
  const own = progress.get(state);
  const gone = own?.seen === seen ? [] : reclaimedSince(state, seen.reclaims);
  if (!gone && seen.returned.length > 0) return undefined;
  let next = own?.seen === seen ? own.next : 0;
  // Claims go out oldest first, so those before the newest that has gone are gone too, or will be surveyed anew.
  const newestGone = Math.max(-1, ...(gone ?? []).filter((item) => seen.returned.includes(item)));
  while (seen.returned[next] !== undefined && seen.returned[next]! <= newestGone) {
    if (!gone!.includes(seen.returned[next]!)) return undefined;
    next++;
  }
  const item = seen.returned[next];
  if (item === undefined && state.head === state.tail) return undefined;
  const after =
    item === undefined
      ? { ...state, head: state.head + 1 }
      : {
          ...state,
          reclaims: state.reclaims + 1,
          reclaimed: [...state.reclaimed, item].slice(-RECLAIMS_KEPT),
        };
  progress.set(after, { seen, next: item === undefined ? next : next + 1 });
  return { item: item ?? state.head, isReturned: item !== undefined, after };
}

/** How many items were added, or that the queue is too near its capacity to tell. */
type Verdict = number | 'near';

/** The survey that one put of a round has made. It also serves those behind that were called before it. */
const surveys = new WeakMap<
  Round,
  { readonly folder: string; readonly seen: Survey; readonly lastSerial: number }
>();

function stillReturned(state: Ends, seen: Survey): number {
  return Math.max(0, seen.returned.length - (state.reclaims - seen.reclaims));
}

export class QueueNodes {
  readonly cell: Cell<Ends>;
  /** No item before this number is in the queue, to judge by their count. While `tail` is near it, there is room. */
  #floor = 0;

  constructor(site: Site, capacity: number | undefined) {
    this.cell = new Cell<Ends>(site, QUEUE, {
      initial: { capacity: capacity ?? DEFAULT_CAPACITY, head: 0, tail: 0, reclaims: 0, reclaimed: [] },
      onlyWritesCreate: capacity === undefined,
      check({ state }) {
        if (state.capacity === (capacity ?? state.capacity)) return;
        throw new MismatchError(`the queue has a capacity of ${state.capacity}, not ${capacity}`, site);
      },
    });
  }

  /**
   * Adds as many of the values, starting at `from`, as fit in the queue and in one write, and gives their number.
   * The state does not count returned items, so near the capacity it surveys.
   */
  async add(values: readonly Buffer[], from: number, place: Place): Promise<number> {
    const { wait } = place;
    const incarnation = await this.cell.attach(wait);
    const { folder, site } = incarnation;
    const appendIfRoom = (state: Ends, returned: number): Append<Ends, Verdict> => {
      const most = Math.min(values.length - from, state.capacity - (state.tail - state.head + returned));
      const writes: Write[] = [];
      for (let i = 0, bytes = 0; i < most; i++) {
        const write = creation(
          site.runtime,
          itemPath(folder, state.tail + i),
          'persistent',
          values[from + i],
        );
        bytes += bytesOf(site.runtime, write);
        if (i > 0 && bytes > BATCH_BYTES) break;
        writes.push(write);
      }
      const { length } = writes;
      if (length === 0) return { result: 0 };
      const hasMore = from + length < values.length;
      const after = keepCalm(state, { ...state, tail: state.tail + length });
      return { result: length, state: after, writes, hasMore };
    };
    let verdict = await place.update(this.cell, (state, round): Append<Ends, Verdict> => {
      const shared = surveys.get(round);
      if (shared?.folder === folder && place.serial <= shared.lastSerial)
        return appendIfRoom(state, stillReturned(state, shared.seen));
      const end = state.tail + values.length - from;
      const isRoomy = this.#floor <= state.head && end - this.#floor <= state.capacity;
      const isFull = state.tail - state.head >= state.capacity;
      return isRoomy || isFull ? appendIfRoom(state, 0) : { result: 'near', isTentative: true };
    });
    if (verdict === 'near') {
      const before = lastSerial();
      const { seen, link } = await this.survey(incarnation, wait);
      this.#floor = seen.head - seen.taken;
      const addIfRoom = (state: Ends, round: Round): Append<Ends, Verdict> => {
        surveys.set(round, { folder, seen, lastSerial: before });
        return appendIfRoom(state, stillReturned(state, seen));
      };
      verdict = await place.update(this.cell, addIfRoom, { snapshot: seen.snapshot, link });
    }
    if (verdict === 0) place.foundFull();
    return verdict as number;
  }

  /**
   * Claims up to `most` of the next items by one write, or none if no item before `end` is waiting. Claims that
   * cross the caller's leaving are given back.
   */
  async claim(wait: Wait, most: number = 1, end: number = Infinity): Promise<Claimed[]> {
    const incarnation = await this.cell.find(wait);
    for (let mustBeSure = false, assumed = this.#assume(end); incarnation; assumed = undefined) {
      const { seen, link }: Sighting = assumed ?? (await this.survey(incarnation, wait, mustBeSure));
      if (!hasBefore(seen, end) && mustBeSure) break;
      mustBeSure = !hasBefore(seen, end);
      if (mustBeSure) continue;
      let sends = 0;
      const step = (before: Ends, session: Session): Step<Ends, Claimed[]> => {
        const calm = calmOf(before);
        if (assumed && !calm) return { result: [], isTentative: true };
        const { runtime } = incarnation.site;
        const claims: Claimed[] = [];
        const writes: Write[] = [];
        let state = before;
        for (let bytes = 0; claims.length < most && bytes < BATCH_BYTES / 2;) {
          const next = nextOut(state, seen);
          if (!next || next.item >= end) break;
          const claimed = new Claimed(this.cell, incarnation, session, next.item, next.after.reclaims, calm);
          const taken = takenPath(incarnation.folder, next.item);
          const own = creation(runtime, claimed.path, 'ephemeral');
          writes.push(next.isReturned ? presence(taken) : creation(runtime, taken, 'persistent'), own);
          bytes += 2 * bytesOf(runtime, own);
          claims.push(claimed);
          state = next.after;
        }
        if (claims.length === 0) return { result: claims, isTentative: true };
        const onSent = (): void => {
          // A claim that has lost once may well lose again, and values may be large.
          if (sends++ === 0) for (const claimed of claims) claimed.readAhead();
        };
        return { result: claims, state: keepCalm(before, state), writes, onSent };
      };
      try {
        const claiming = this.cell.submit(step, wait, { snapshot: seen.snapshot, link });
        const claims = await wait.acquire(claiming, (late) =>
          Promise.all(late.map((each) => each.giveBack())),
        );
        if (claims.length > 0) return claims;
      } catch (error) {
        // If nobody can tell whether the claim was made, it has gone with its session anyway.
        if (!(error instanceof OutcomeUnknownError)) throw error;
      }
    }
    return [];
  }

  /** Unless it `mustBeSure`, a deposed leader may answer it. That will do for a write, which is checked. */
  survey(incarnation: Incarnation<Ends>, wait: Wait, mustBeSure: boolean = false): Promise<Sighting> {
    return wait.read(
      wait.inSession(async (session) => {
        if (mustBeSure) session.fence();
        else session.sync();
        const { link } = session;
        const seen = await survey(incarnation, session);
        if (seen.taken === 0) beginCalm(seen.snapshot.state);
        return { link, seen };
      }),
    );
  }

  /** What a survey would show in a calm, if that is an item before `end`. It holds only for a state in that calm. */
  #assume(end: number): Sighting | undefined {
    const guess = this.cell.guess();
    if (!guess || !calmOf(guess.snapshot.state)) return undefined;
    const { snapshot, link } = guess;
    const seen = { ...snapshot.state, snapshot, returned: [], taken: snapshot.state.head };
    return hasBefore(seen, end) ? { seen, link } : undefined;
  }
}
