/**
 * Reading and removing all that waits in a queue, a batch at a time, so that the client's other requests get through.
 *
 * An item's node never changes. So if every item of one survey can still be read, they are the queue as it was then.
 */
import { BATCH_BYTES, bytesOf, deletion } from '../../client/tree.js';
import { calling, type Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { isRefusal, OutcomeUnknownError } from '../../core/errors.js';
import { itemPath, takenPath, type Ends } from '../../format/queue.js';
import type { Step } from '../../synchronizer/cell/combiner.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { nextOut, survey, type QueueNodes, type Survey } from './nodes.js';

/** How many values to fetch at once, before anything is known of their size. */
export const FIRST_BATCH = 32;
const LARGEST_BATCH = 128;
const FETCH_BYTES = 1024 * 1024;
const DELETES_AT_ONCE = 512;
/** How often a reader starts again because takers have overtaken it. It never fetches an item twice. */
const SURVEYS = 4;

/** How many values to fetch next, to judge by the last ones. */
export function batchAfter(fetched: readonly (Buffer | undefined)[]): number {
  const largest = Math.max(1, ...fetched.map((data) => data?.length ?? 0));
  return Math.max(1, Math.min(2 * fetched.length, LARGEST_BATCH, Math.floor(FETCH_BYTES / largest)));
}

/** The numbers of the first `most` waiting items before `end`, in the order they go out. */
function waitingIn({ returned, head, tail }: Survey, end: number = tail, most: number = Infinity): number[] {
  // One that left the head and came back between the survey's two reads is in both.
  const items = returned.filter((item) => item < Math.min(head, end)).slice(0, most);
  for (let item = head; item < end && items.length < most; item++) items.push(item);
  return items;
}

/**
 * Gives what `view` makes of each waiting item, head first, or only the first of those that `isEnough`.
 * If takers overtake it every time, the items that have gone are left out.
 */
export function viewAll<R>(
  { cell }: QueueNodes,
  view: (data: Buffer, path: string) => R,
  isEnough?: (viewed: R) => boolean,
): Promise<R[]> {
  const { site } = cell;
  return calling(site, async (wait) => {
    const incarnation = await cell.find(wait);
    if (!incarnation) return [];
    const views = new Map<number, R[]>();
    let most = FIRST_BATCH;
    for (let surveys = 1; ; surveys++) {
      const items = waitingIn(await wait.query((session) => survey(incarnation, session)));
      const unread = items.filter((item) => !views.has(item));
      let isWhole = true;
      for (let from = 0; from < unread.length;) {
        const batch = unread.slice(from, (from += most));
        const values = await fetchValues(incarnation, batch, wait);
        wait.renew();
        for (const [i, item] of batch.entries()) {
          const viewed = values[i] ? [view(values[i], itemPath(incarnation.folder, item))] : [];
          if (isEnough && viewed.some(isEnough)) return viewed;
          views.set(item, viewed);
          isWhole &&= viewed.length > 0;
        }
        most = batchAfter(values);
      }
      if (isWhole || surveys === SURVEYS) return items.flatMap((item) => views.get(item)!);
    }
  });
}

function fetchValues(
  incarnation: Incarnation<Ends>,
  items: readonly number[],
  wait: Wait,
): Promise<(Buffer | undefined)[]> {
  return wait.read(
    wait.inSession(async (session) => {
      const reads = items.map((item) => session.read('getData', itemPath(incarnation.folder, item)));
      const nodes = await Promise.all(reads);
      // Items are also missing if the queue has been destroyed, and then this read says so.
      if (nodes.includes(null)) await incarnation.read(session);
      return nodes.map((node) => node?.data);
    }),
  );
}

/** Deletes the items that were waiting when it began, unread. They leave in order, as if they were taken. */
export function clear(nodes: QueueNodes): Promise<void> {
  const { cell } = nodes;
  const { site } = cell;
  return calling(site, async (wait) => {
    const incarnation = await cell.find(wait);
    if (!incarnation) return;
    const { folder } = incarnation;
    /** Items whose nodes someone else has deleted. */
    let missing = new Set<number>();
    let end: number | undefined;
    for (; ; wait.renew()) {
      const { seen, link } = await nodes.survey(incarnation, wait, true);
      const batch = waitingIn(seen, (end ??= seen.tail), DELETES_AT_ONCE);
      if (batch.length === 0) return;
      const step = (before: Ends): Step<Ends, void> => {
        const writes: Write[] = [];
        let state = before;
        for (let bytes = 0, next; bytes < BATCH_BYTES / 2 && (next = nextOut(state, seen));) {
          if (next.item > batch.at(-1)!) break;
          const value = deletion(itemPath(folder, next.item));
          if (!missing.has(next.item)) writes.push(value);
          if (next.isReturned) writes.push(deletion(takenPath(folder, next.item)));
          bytes += bytesOf(site.runtime, value) * (next.isReturned ? 2 : 1);
          state = next.after;
        }
        return { result: undefined, state, writes };
      };
      try {
        await wait.outcome(cell.submit(step, wait, { snapshot: seen.snapshot, link }));
      } catch (error) {
        // The next survey shows what became of it.
        if (error instanceof OutcomeUnknownError && !wait.hasLeft) continue;
        if (!isRefusal(error, 'NO_NODE')) throw error;
        const stats = await wait.query((session) =>
          Promise.all(batch.map((item) => session.read('exists', itemPath(folder, item)))),
        );
        missing = new Set(batch.filter((_, i) => !stats[i]));
      }
    }
  });
}
