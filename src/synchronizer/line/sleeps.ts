/** Two ways to sleep under `lockRule`. Either way a release wakes one waiter, or one run of readers. */
import { failed } from '../../client/replies.js';
import { bytesOf, presence } from '../../client/tree.js';
import { SMALL_BATCH_BYTES } from '../../core/packet-size.js';
import { nameOf } from '../../core/paths.js';
import { positionOf, type Contender } from '../../format/line.js';
import { blockerOf } from '../../format/rules.js';
import type { Sleeper, View } from './policy.js';

/** Asking whether one node has gone costs about as much as listing this many names. */
const NAMES_PER_QUESTION = 4;
/** A listing of fewer names costs no more than a look at our own node. */
const SHORT_LINE = 16;

/** Lists the line again when the blocker goes, since that one may have given up, or have left an heir. */
export async function behindBlocker<S>(sleeper: Sleeper<S>, { contenders }: View<S>): Promise<View<S>> {
  await untilChanged(sleeper, blockerOf(contenders, positionOf(contenders, sleeper.entry.name)));
  return sleeper.look();
}

/**
 * For a line of exclusive claims in which nobody leaves an heir. There an entry holds once it is intact
 * and every node ahead of it, in a listing that contains it, has gone. So a long line need not be listed again.
 *
 * In a hurry, a waiter makes sure of all but the last of those nodes beforehand, and enters the moment that goes.
 */
export async function behindPredecessor<S>(
  sleeper: Sleeper<S>,
  { contenders }: View<S>,
): Promise<View<S> | 'admitted'> {
  const { entry, hurry } = sleeper;
  const index = positionOf(contenders, entry.name);
  const ahead = contenders[index - 1]!;
  // All that stood ahead of an admitted entry have gone.
  const start = (): number => Math.max(positionOf(contenders, sleeper.lastAdmitted ?? ''), 0);
  const doubtfulBefore = async (end: number): Promise<Contender[] | undefined> => {
    const lastHasGone = start() < end && (await untilChanged(sleeper, contenders[end - 1]!));
    const nodes = contenders.slice(start(), lastHasGone ? end - 1 : end);
    return isWorthAsking(sleeper, nodes, contenders.length) ? nodes : undefined;
  };
  if (!hurry) {
    const doubtful = await doubtfulBefore(index);
    if (!doubtful || contenders.length < SHORT_LINE) return sleeper.look();
    const [areGone, ours] = await Promise.all([
      allGone(sleeper, doubtful),
      entry.session.read('exists', entry.path),
    ]);
    return areGone && ours ? 'admitted' : sleeper.look();
  }
  const doubtful = await doubtfulBefore(index - 1);
  const { link } = entry.session;
  const isNext = async (): Promise<boolean> =>
    [ahead.name, entry.name].includes((await sleeper.look()).contenders[0]?.name ?? '');
  const [isOnDeck, theirs, ours] = await Promise.all([
    doubtful ? allGone(sleeper, doubtful) : isNext(),
    sleeper.watch(ahead.name),
    sleeper.watch(entry.name),
  ]);
  if (!isOnDeck || !ours) return sleeper.look();
  if (!theirs) return 'admitted';
  const [event, another] = await sleeper.next();
  // Events keep their order only on one link, and only in order do they show that our node outlasted theirs.
  const hasGone =
    !link.cancelled && !another && event?.type === 'NodeDeleted' && nameOf(event.path) === ahead.name;
  return hasGone ? 'admitted' : sleeper.look();
}

/** Gives whether the node is known to have gone. */
async function untilChanged<S>(sleeper: Sleeper<S>, { name }: Contender): Promise<boolean> {
  if (!(await sleeper.watch(name))) return true;
  return (await sleeper.next()).some(({ type, path }) => type === 'NodeDeleted' && nameOf(path) === name);
}

/** Otherwise a listing is the cheaper way to find out whether the nodes have gone. */
function isWorthAsking<S>({ entry }: Sleeper<S>, nodes: readonly Contender[], lineLength: number): boolean {
  const bytesEach = bytesOf(entry.site.runtime, presence(entry.path));
  return nodes.length * NAMES_PER_QUESTION <= lineLength && nodes.length * bytesEach <= SMALL_BATCH_BYTES;
}

async function allGone<S>({ entry }: Sleeper<S>, nodes: readonly Contender[]): Promise<boolean> {
  if (nodes.length === 0) return true;
  const found = await entry.session.readTogether(
    nodes.map(({ name }) => ({ op: 'getData', path: `${entry.folder.path}/${name}` })),
  );
  return found?.every((reply) => failed(reply, 'NO_NODE')) ?? false;
}
