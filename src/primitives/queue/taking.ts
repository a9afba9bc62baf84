/** Getting one item out of a queue and into the caller's hands, with none lost on the way. */
import { creation } from '../../client/tree.js';
import { calling, type Wait } from '../../client/wait.js';
import type { ValueCodec } from '../../core/codec.js';
import { withoutOwner } from '../../core/context.js';
import { HoldLostError, OutcomeUnknownError } from '../../core/errors.js';
import { noop } from '../../core/timers.js';
import type { Claimed, Items } from './nodes.js';

export interface InHand<T> {
  readonly claimed: Claimed;
  readonly data: Buffer;
  readonly value: T;
}

/** Claims and decodes the next item, or gives `undefined` if there is none. One that cannot be decoded is set aside. */
export async function pickUp<T>(
  items: Items,
  codec: ValueCodec<T>,
  wait: Wait,
): Promise<InHand<T> | undefined> {
  for (;;) {
    const claimed = await items.claim(wait);
    if (!claimed) return undefined;
    const data = await wait.race(items.readClaimed(claimed)).catch(async (error: unknown) => {
      await items.cell.site.runtime.whileReachable(claimed.giveBack());
      throw error;
    });
    if (!data) continue;
    try {
      return { claimed, data, value: codec.decode(data, claimed.rejectedPath) };
    } catch (error) {
      const keep = creation(items.cell.site.runtime, claimed.rejectedPath, 'persistent', data);
      if (await wait.outcome(items.finish(claimed, [keep]))) throw error;
    }
  }
}

/** Removes the item for the caller. Gives false if it went back to the queue instead. */
export async function consume<T>(items: Items, { claimed, data }: InHand<T>, wait: Wait): Promise<boolean> {
  const finished = items.finish(claimed);
  try {
    return await wait.outcome(finished);
  } catch (error) {
    // The caller leaves without the value. If the removal turns out to have gone through, it is undone.
    if (error instanceof OutcomeUnknownError)
      void finished.then((gone) => (gone ? items.restore(claimed, data) : undefined)).catch(noop);

    throw error;
  }
}

/** Runs `fn` while the item is claimed, and removes it only if `fn` succeeds. */
export async function work<T, R>(
  items: Items,
  { claimed, value }: InHand<T>,
  fn: (item: T, signal: AbortSignal) => R | PromiseLike<R>,
): Promise<R> {
  const { site } = items.cell;
  const { session } = claimed;
  const lost = (): HoldLostError => new HoldLostError('the item may have gone to another worker', site);
  const controller = new AbortController();
  const stopListening = session.lease.term.onCancel(() => withoutOwner(() => controller.abort(lost())));
  session.ownNodes++;
  let result: R;
  try {
    result = await fn(value, controller.signal);
  } catch (error) {
    await claimed.giveBack();
    throw error;
  } finally {
    session.ownNodes--;
    stopListening();
  }
  if (session.ended.cancelled || !(await calling(site, (wait) => wait.outcome(items.finish(claimed)))))
    throw lost();
  return result;
}
