/**
 * Lets a reader's try join those who are reading, although a writer waits. Its node moves up to the place of one of
 * theirs, the anchor, in a multi that checks that the anchor is still there. A downgrade leaves a node in the same way.
 *
 * Safety: the head of the line reads, so every writer stands behind the anchor. A writer holds only by a listing with
 * no reader ahead of it, in this release, the first and Curator alike. Each listing up to the multi shows the anchor,
 * or the one that it joined in turn, and each later one shows our node. The one reader that a writer may pass is a
 * try that has not won (tries.ts), so that is never an anchor.
 *
 * Permits cannot do the same. A waiter that fits beside the anchor may have admitted itself already, with no write.
 */
import { failed, valueOf } from '../../client/replies.js';
import { notesOf } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';
import type { Entry } from './entry.js';
import type { View } from './policy.js';

/** For a try that has lost in this view. Gives its new place, or `'stale'` to ask for another view. */
export async function joinReaders<S>(
  entry: Entry,
  { contenders, admitted }: View<S>,
): Promise<bigint | 'lost' | 'stale'> {
  if (contenders[0]!.claim.mode !== 'shared') return 'lost';
  const anchor = await findAnchor(entry, contenders.slice(0, admitted));
  if (!anchor) return 'lost';
  const reply = await entry.moveBeside(anchor);
  if (failed(reply, 'NO_NODE')) return 'stale';
  // The anchor's ACL keeps us from checking it, or someone else has written to our node.
  if (failed(reply, 'NO_AUTH', 'BAD_VERSION')) return 'lost';
  valueOf(reply, entry.site.path);
  return anchor.place;
}

/** One that has gone will do: the multi then fails on it, and we look again. */
async function findAnchor(
  { session, folder }: Entry,
  readers: readonly Contender[],
): Promise<Contender | undefined> {
  const certain = readers.find(({ name }) => !notesOf(name).isTry);
  if (certain) return certain;
  for (const reader of readers)
    if ((await session.read('exists', `${folder.path}/${reader.name}`))?.version !== 0) return reader;
  return undefined;
}
