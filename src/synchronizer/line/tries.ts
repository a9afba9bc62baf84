/**
 * Lets a try succeed beside other tries that have lost, but whose nodes are still there.
 *
 * A try's name says that it is one, and it holds only once it has raised its node's version from 0. Until then a
 * later try may delete it, at version 0, in the multi that raises its own. So of the two exactly one succeeds.
 * To everyone else a try's node is a contender like any other.
 */
import { failed, valueOf } from '../../client/replies.js';
import type { Write } from '../../core/connection.js';
import { notesOf } from '../../format/contender-name.js';
import { positionOf, type Contender } from '../../format/line.js';
import type { Rule } from '../../format/rules.js';
import type { Entry } from './entry.js';
import type { View } from './policy.js';

const MAX_PUSHED_ASIDE = 200;

/** `'stale'` asks for another view. */
export async function settleTry<S>(
  entry: Entry,
  rule: Rule<S>,
  view: View<S>,
): Promise<'won' | 'lost' | 'stale'> {
  const { session, folder } = entry;
  const index = positionOf(view.contenders, entry.name);
  const losers = index < view.admitted ? [] : await findLosers(entry, rule, view, index);
  if (!losers) return 'lost';
  const writes: Write[] = [
    { op: 'setData', path: entry.path, data: entry.data(), version: 0 },
    ...losers.map(({ name }): Write => ({ op: 'delete', path: `${folder.path}/${name}`, version: 0 })),
  ];
  const reply = await session.request({ op: 'multi', writes });
  if (!reply.ok && reply.code === 'BAD_VERSION' && reply.step === 0) {
    // The version is raised already. Unless an unanswered copy of this multi did that, the losers are still there.
    return losers.length === 0 ? 'won' : reply.resent ? 'stale' : 'lost';
  }
  if (failed(reply, 'BAD_VERSION', 'NO_NODE')) return 'stale';
  valueOf(reply, folder.site.path);
  return 'won';
}

/** The tries ahead that do not hold, if the entry fits without them. It reads no more of them than it must. */
async function findLosers<S>(
  { session, folder }: Entry,
  rule: Rule<S>,
  { contenders, state, admitted }: View<S>,
  index: number,
): Promise<Contender[] | undefined> {
  // Or each of a crowd of tries would go through all the others, with no turn of the event loop between them.
  if (index - admitted > MAX_PUSHED_ASIDE) return undefined;
  const upToOurs = contenders.slice(0, index + 1);
  const tries = upToOurs.filter(({ name }, i) => i < index && notesOf(name).isTry);
  const mayBeLosers = new Set(tries);
  const gone = new Set<Contender>();
  for (let from = 0; ; from = 2 * from + 1) {
    const rest = upToOurs.filter((each) => !mayBeLosers.has(each));
    if (rule(rest, state) < rest.length) return undefined;
    if (from >= tries.length) break;
    const read = async (contender: Contender): Promise<void> => {
      const path = `${folder.path}/${contender.name}`;
      const stat = await session.share(`try ${path}`, (reader) => reader.read('exists', path));
      // One that has gone may have held, and have left an heir. The multi then fails on it, and we look again.
      if (!stat) gone.add(contender);
      else if (stat.version > 0) mayBeLosers.delete(contender);
    };
    await Promise.all(tries.slice(from, 2 * from + 1).map(read));
    if (gone.size > 0) return [...gone];
  }
  return mayBeLosers.size <= MAX_PUSHED_ASIDE ? [...mayBeLosers] : undefined;
}
