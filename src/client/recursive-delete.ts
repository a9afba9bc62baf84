/** Deletes a user's node and all below it: leaves first, a batch at a time. A tree that fits one batch goes at once. */
import type { Reply, Write } from '../core/connection.js';
import { CoordinationError, OutcomeUnknownError, ZooKeeperError } from '../core/errors.js';
import type { Delete } from './operations.js';
import type { PlainWriter } from './plain-writer.js';
import { errorOf, failed } from './replies.js';
import { batchesOf, deletion } from './tree.js';

/** After this many walks it gives way to whoever keeps adding nodes. */
const MAX_WALKS = 10;
const LISTINGS_AT_ONCE = 256;

export async function deleteRecursively(writer: PlainWriter, root: Delete): Promise<void> {
  const { runtime, path } = writer.site;
  let hasBegun = false;
  /** Gives false if the tree is not as it was listed. Each batch checks the root, whose version may be a condition. */
  const commit = async (batch: readonly Write[]): Promise<boolean> => {
    const reply = await writer.commit([{ ...root, op: 'check' }, ...batch]);
    hasBegun ||= reply.ok;
    if (reply.ok || hasChanged(reply)) return reply.ok;
    throw errorOf(reply, batch[(reply.step ?? 0) - 1]?.path ?? path);
  };
  try {
    for (let walk = 0; walk < MAX_WALKS; walk++) {
      const writes = [root, ...(await descendants(writer)).map(deletion)].reverse();
      for (const batch of batchesOf(runtime, writes)) {
        const isLast = batch.at(-1) === root;
        if (await commit(batch)) {
          if (isLast) return;
          continue;
        }
        const singly = await Promise.allSettled(batch.map((write) => commit([write])));
        const last = singly.at(-1)!;
        if (isLast && last.status === 'fulfilled' && last.value) return;
        for (const each of singly) if (each.status === 'rejected') throw each.reason;
      }
    }
    throw errorOf({ ok: false, code: 'NOT_EMPTY' }, path);
  } catch (cause) {
    if (!hasBegun || !(cause instanceof CoordinationError)) throw cause;
    // Someone else has finished the job.
    if (cause.code === 'NO_NODE') return;
    if (cause instanceof ZooKeeperError) throw cause;
    throw new OutcomeUnknownError('the delete was cut short, and has removed a part of the tree', {
      path,
      cause,
    });
  }
}

function hasChanged(reply: Reply<unknown> & { step?: number }): boolean {
  return reply.step !== 0 && failed(reply, 'NO_NODE', 'NOT_EMPTY');
}

/** Parents come before their children. */
function descendants({ site, wait }: PlainWriter): Promise<string[]> {
  return wait.query(async (session) => {
    const paths = [site.path];
    for (let listed = 0; listed < paths.length;) {
      wait.throwIfLeft();
      const parents = paths.slice(listed, listed + LISTINGS_AT_ONCE);
      listed += parents.length;
      const listings = await Promise.all(parents.map((parent) => session.read('getChildren', parent)));
      for (const [i, listing] of listings.entries())
        for (const name of listing?.children ?? []) paths.push(`${parents[i]}/${name}`);
    }
    return paths.slice(1);
  });
}
