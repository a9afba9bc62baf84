/**
 * Getting items out of a queue and into the caller's hands, with none lost on the way.
 *
 * An item is removed only once its value has been read and decoded, and only while its caller is there. If the
 * caller leaves with a removal unsettled, the value goes with the error, and is also put back should the removal
 * turn out to have gone through. So the item is in the queue or with the caller, and at worst in both.
 */
import { creation, deletion } from '../../client/tree.js';
import { calling, waiting, type Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import type { ValueCodec } from '../../core/codec.js';
import { HoldLostError, OutcomeUnknownError } from '../../core/errors.js';
import { noop } from '../../core/undo.js';
import { itemPath, rejectedPath, takenPath, type Ends } from '../../format/queue.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import { aborter } from '../../synchronizer/hold/hold.js';
import type { Claimed } from './claimed.js';
import { hasBefore, nextOut, type QueueNodes } from './nodes.js';

export interface InHand<T> {
  readonly claimed: Claimed;
  readonly data: Buffer;
  readonly value: T;
}

/** What it takes to put an item back. */
interface Copy {
  readonly item: number;
  readonly data: Buffer;
}

/** Claims and decodes the next item, or gives `undefined` if there is none. One that cannot be decoded is set aside. */
export async function pickUp<T>(
  nodes: QueueNodes,
  codec: ValueCodec<T>,
  wait: Wait,
): Promise<InHand<T> | undefined> {
  for (;;) {
    const [claimed] = await nodes.claim(wait);
    if (!claimed) return undefined;
    const item = await open(claimed, claimed.read(), codec, wait);
    if (item) return item;
  }
}

/** Decodes what is being read for a claim. Unless it gives the item, the claim has ended. */
export async function open<T>(
  claimed: Claimed,
  reading: Promise<Buffer | undefined>,
  codec: ValueCodec<T>,
  wait: Wait,
): Promise<InHand<T> | undefined> {
  const { runtime } = claimed.cell.site;
  const data = await wait.read(reading).catch(async (error: unknown) => {
    await runtime.whileReachable(claimed.giveBack());
    throw error;
  });
  if (!data) return undefined;
  const aside = rejectedPath(claimed.incarnation.folder, claimed.item);
  try {
    return { claimed, data, value: codec.decode(data, aside) };
  } catch (error) {
    if (await wait.outcome(claimed.finish(() => true, [creation(runtime, aside, 'persistent', data)])))
      throw error;
    return undefined;
  }
}

/**
 * Removes items that were claimed together, for the caller. Gives false if they went back to the queue instead.
 * `inDoubt` is the `item` of an `OutcomeUnknownError`.
 */
export function consume<T>(items: readonly InHand<T>[], wait: Wait, inDoubt: unknown): Promise<boolean> {
  let isWanted = true;
  const earlier = items.map(({ claimed }) => claimed);
  const last = earlier.pop()!;
  const removal = last.finish(() => isWanted, [], earlier);
  const copies = items.map(({ claimed, data }) => ({ item: claimed.item, data }));
  return handOver(last.cell, last.incarnation.folder, copies, inDoubt, removal, wait).finally(
    () => (isWanted = false),
  );
}

/** Takes an item with no claim, by one write that creates nothing: that is all that a server allows at a hard quota. */
export async function takeAtQuota<T>(
  nodes: QueueNodes,
  codec: ValueCodec<T>,
  wait: Wait,
  end: number = Infinity,
): Promise<{ value: T } | undefined> {
  const { cell } = nodes;
  const incarnation = await cell.attach(wait);
  const { folder } = incarnation;
  for (;;) {
    const { seen } = await nodes.survey(incarnation, wait, true);
    if (!hasBefore(seen, end)) return undefined;
    const item = seen.returned[0] ?? seen.head;
    const path = itemPath(folder, item);
    const data = (await wait.query((session) => session.read('getData', path)))?.data;
    const taken = data && { item, data, value: codec.decode(data, path) };
    const removal = cell.submit((state) => {
      const next = nextOut(state, seen);
      if (next?.item !== item) return { result: false, isTentative: true };
      const writes = [
        ...(taken ? [deletion(path)] : []),
        ...(next.isReturned ? [deletion(takenPath(folder, item))] : []),
      ];
      return { result: true, state: next.after, writes };
    }, wait);
    if (!taken) await wait.outcome(removal);
    else if (await handOver(cell, folder, [taken], taken.value, removal, wait)) return taken;
  }
}

async function handOver(
  cell: Cell<Ends>,
  folder: string,
  copies: readonly Copy[],
  value: unknown,
  removal: Promise<boolean>,
  wait: Wait,
): Promise<boolean> {
  const { site } = cell;
  const restore = ({ item, data }: Copy): Promise<void> => {
    const writes = [
      creation(site.runtime, itemPath(folder, item), 'persistent', data),
      creation(site.runtime, takenPath(folder, item), 'persistent'),
    ];
    return waiting(site, { timeoutMs: Infinity, inDrain: 'works' }, (own) =>
      // A copy of the state, which is in no calm.
      cell.update((state) => ({ result: undefined, state: { ...state }, writes }), own),
    );
  };
  try {
    return await wait.outcome(removal);
  } catch (error) {
    if (!(error instanceof OutcomeUnknownError)) throw error;
    // This is not `wait.acquire`, which would undo a removal that the caller can still be given.
    void removal.then((gone) => (gone ? Promise.all(copies.map(restore)) : undefined)).catch(noop);
    // Not enumerable, so that a log of the error does not show it.
    throw Object.defineProperty(error, 'item', { value });
  }
}

/** The claim as a hold for a function. The item is removed only if that succeeds and was never told to stop. */
export function holdingOf<T>({ claimed, value }: InHand<T>): Holding<{ value: T; signal: AbortSignal }> {
  const { session, incarnation } = claimed;
  const { site } = incarnation;
  const lost = new Cancellation();
  const lose = (why?: unknown): void => {
    const message = `the item may have gone to another worker${typeof why === 'string' ? `: ${why}` : ''}`;
    lost.cancel(new HoldLostError(message, site));
  };
  const controller = new AbortController();
  lost.onCancel(aborter(controller));
  const undos = [session.lease.term.onCancel(lose), session.audit.add(claimed.path, lose)];
  const release = async (hasSucceeded: boolean): Promise<void> => {
    // Asking notices a lapse whose timer has yet to fire.
    session.lease.isRunning();
    for (const undo of undos) undo();
    try {
      controller.signal.throwIfAborted();
    } catch (error) {
      await claimed.giveBack();
      throw error;
    }
    if (!hasSucceeded) return claimed.giveBack();
    if (!(await calling(site, (wait) => wait.outcome(claimed.finish(() => true)))))
      throw new HoldLostError('the item may have gone to another worker', site);
  };
  return { hold: { value, signal: controller.signal }, grant: { lost }, release };
}
