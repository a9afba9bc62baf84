/** Two ways to sleep under `lockRule`. Either way a release wakes one waiter, or one run of readers. */
import { nameOf } from '../../core/paths.js';
import { positionOf, type Contender } from '../../format/line.js';
import { blockerOf } from '../../format/rules.js';
import type { Sleeper, View } from './policy.js';

/** Asking whether one node has gone costs about as much as listing this many names. */
const NAMES_PER_REQUEST = 16;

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
  if (!hurry) {
    await untilChanged(sleeper, ahead);
    const doubtful = doubtfulBefore(sleeper, contenders, index);
    if (!doubtful) return sleeper.look();
    const [areGone, ours] = await Promise.all([
      allGone(sleeper, doubtful),
      entry.session.read('exists', entry.path),
    ]);
    return areGone && ours ? 'admitted' : sleeper.look();
  }
  if (index > 1) await untilChanged(sleeper, contenders[index - 2]!);
  const { link } = entry.session;
  const doubtful = doubtfulBefore(sleeper, contenders, index - 1);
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

async function untilChanged<S>(sleeper: Sleeper<S>, { name }: Contender): Promise<void> {
  if (await sleeper.watch(name)) await sleeper.next();
}

/** The nodes before `end` that may still be there, or `undefined` if a listing is the cheaper way to find out. */
function doubtfulBefore<S>(
  sleeper: Sleeper<S>,
  line: readonly Contender[],
  end: number,
): readonly Contender[] | undefined {
  // All that stood ahead of an admitted entry have gone.
  const start = Math.min(Math.max(positionOf(line, sleeper.lastAdmitted ?? ''), 0), end);
  return (end - start) * NAMES_PER_REQUEST <= end ? line.slice(start, end) : undefined;
}

async function allGone<S>({ entry }: Sleeper<S>, nodes: readonly Contender[]): Promise<boolean> {
  const found = await Promise.all(
    nodes.map(({ name }) => entry.session.read('exists', `${entry.folder.path}/${name}`)),
  );
  return found.every((stat) => stat === null);
}
