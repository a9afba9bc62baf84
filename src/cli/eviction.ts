/**
 * Asks the present holders of a lock, permits or leadership to go.
 *
 * A request is an ephemeral node beside the line, named after the holder's place, which a holder watches for from
 * its first second on. So no contender's node is written to, whoever it belongs to; a request covers the nodes that
 * inherit the place; and it goes with the session of whoever made it.
 *
 * It never hits a later holder. It is made only while a node stands at that place, and it keeps the folder from
 * being reaped and numbered afresh.
 */
import { failed, valueOf } from '../client/replies.js';
import type { Session } from '../client/session.js';
import type { Site } from '../client/site.js';
import { creation, deletion, presence } from '../client/tree.js';
import { querying, trying, type Wait } from '../client/wait.js';
import { withWatcher, type Watcher } from '../client/watcher.js';
import type { Limits } from '../core/limits.js';
import { noop } from '../core/undo.js';
import { evictionPath } from '../format/holder.js';
import { readStandings, type Standing } from './standing.js';

export interface Eviction {
  /** Those who held when it began. */
  readonly asked: readonly Standing[];
  /** Those of them who were still there when the time ran out. The requests to them have been withdrawn. */
  readonly stayed: readonly Standing[];
}

/** Resolves once those who hold now have gone, or the time is up. With `force` it deletes their nodes instead. */
export async function evict(site: Site, limits: Limits, force: boolean = false): Promise<Eviction> {
  const { runtime } = site;
  const asked = (await querying(site, (session) => readStandings(site, session)))?.holders ?? [];
  const byPlace = new Map(asked.map((holder) => [holder.place, holder]));
  const nodes = new Set(asked.map(({ node }) => node));
  const isAsked = ({ node, place, sessionId, isHeir }: Standing): boolean =>
    nodes.has(node) || (isHeir && byPlace.get(place)?.sessionId === sessionId);
  const requests = new Set<string>();
  let stayed = asked;

  const ask = async (
    { node, place }: Standing,
    session: Session,
    watcher: Watcher,
    wait: Wait,
  ): Promise<void> => {
    const path = evictionPath(site.path, place);
    // A request that is someone else's may be withdrawn before our time is up.
    const found = await Promise.all([node, path].map((each) => watcher.readIfPresent('getData', each)));
    if (!force && !found.includes(null)) return;
    wait.throwIfLeft();
    if (!force) requests.add(path);
    const writes = force ? [deletion(node)] : [presence(node), creation(runtime, path, 'ephemeral')];
    const reply = await session.request({ op: 'multi', writes });
    if (!failed(reply, 'NO_NODE', 'NODE_EXISTS')) valueOf(reply, site.path);
    watcher.wake();
  };

  const untilGone = async (session: Session, watcher: Watcher, wait: Wait): Promise<void> => {
    while (stayed.length > 0) {
      await Promise.all(stayed.map((holder) => ask(holder, session, watcher, wait)));
      if (!watcher.isStale) await wait.park((stop) => watcher.next(stop));
      else await watcher.next();
      const line = await readStandings(site, session);
      stayed = [...(line?.holders ?? []), ...(line?.waiters ?? [])].filter(isAsked);
    }
  };

  try {
    await trying(site, limits, (wait) =>
      wait.read(wait.inSession((session) => withWatcher(session, (own) => untilGone(session, own, wait)))),
    );
  } finally {
    const withdrawn = [...requests].map((path) => runtime.session.request(deletion(path)));
    await runtime.whileReachable(Promise.all(withdrawn).then(noop));
  }
  return { asked, stayed };
}
