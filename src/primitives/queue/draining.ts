/** Moving many items to the caller. They are claimed, read and removed as a take's is, a batch at a time. */
import { calling, type Wait } from '../../client/wait.js';
import type { ValueCodec } from '../../core/codec.js';
import { isRefusal } from '../../core/errors.js';
import type { Claimed } from './claimed.js';
import { batchAfter, FIRST_BATCH } from './contents.js';
import { sizeOf, survey, type QueueNodes } from './nodes.js';
import { consume, open, takeAtQuota, type InHand } from './taking.js';

/** Appends up to `most` of the items that were waiting when it began, and gives their number. */
export function drain<T>(nodes: QueueNodes, codec: ValueCodec<T>, sink: T[], most: number): Promise<number> {
  const { site } = nodes.cell;
  let moved = 0;
  let batch = FIRST_BATCH;

  /** Stops at an item that cannot be read, and rejects as its taker would. Those behind it go back. */
  async function move(claims: readonly Claimed[], wait: Wait): Promise<void> {
    const reads = claims.map((claimed) => claimed.read());
    const items: InHand<T>[] = [];
    let settled = 0;
    try {
      for (const [i, read] of (await wait.read(Promise.allSettled(reads))).entries()) {
        const data = read.status === 'fulfilled' ? read.value : undefined;
        const decoded = data && codec.tryDecode(data);
        if (!decoded) break;
        items.push({ claimed: claims[i]!, data, value: decoded.value });
      }
      settled = items.length;
      const values = items.map(({ value }) => value);
      if (items.length > 0) {
        if (!(await consume(items, wait, values))) return;
        sink.push(...values);
        moved += values.length;
        batch = batchAfter(items.map(({ data }) => data));
      }
      if (settled === claims.length) return;
      const odd = await open(claims[settled]!, reads[settled++]!, codec, wait);
      // A codec may fail only now and then.
      if (odd) settled--;
    } finally {
      const rest = claims.slice(settled).map((claimed) => claimed.giveBack());
      await site.runtime.whileReachable(Promise.all(rest).then(() => undefined));
    }
  }

  /** Gives whether there may be more. */
  async function moveSome(end: number, wait: Wait): Promise<boolean> {
    let claims: Claimed[];
    try {
      claims = await nodes.claim(wait, Math.min(batch, most - moved), end);
    } catch (error) {
      if (!isRefusal(error, 'QUOTA_EXCEEDED')) throw error;
      const taken = await takeAtQuota(nodes, codec, wait, end);
      if (!taken) return false;
      sink.push(taken.value);
      moved++;
      return true;
    }
    if (claims.length === 0) return false;
    const wanted = moved + claims.length;
    await move(claims, wait);
    return moved < wanted || claims.at(-1)!.item < end - 1;
  }

  return calling(site, async (wait) => {
    const first = await nodes.cell.query(survey, wait);
    if (!first || sizeOf(first) === 0) return 0;
    while (moved < most && (await moveSome(first.tail, wait))) wait.renew();
    return moved;
  });
}
