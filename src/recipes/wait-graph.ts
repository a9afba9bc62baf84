/** The waits that holders publish, as the edges of a graph in which a cycle is a deadlock. For the command line. */
import type { Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import { readStandings, type Standing } from './standing.js';

/** A caller inside one hold waits for a lock that another hold has. The vertices are the holders' nodes. */
export interface WaitEdge {
  /** The same in two reads only if it is the same wait, between the same holds. */
  readonly id: string;
  readonly from: { readonly path: string; readonly holder: Standing };
  readonly to: { readonly path: string; readonly holder: Standing };
  /** When the wait began, on the ensemble's clock. */
  readonly since: Date;
}

/**
 * Reads the locks at these paths. A wait for a lock that is not among them gives no edge.
 *
 * A caller that is not admitted waits for every holder: directly, or behind a writer that does.
 */
export async function readWaitEdges(
  runtime: Runtime,
  session: Session,
  paths: readonly string[],
): Promise<WaitEdge[]> {
  const locks = new Map<string, { path: string; holder: Standing }[]>();
  const read = async (path: string): Promise<void> => {
    const line = await readStandings({ runtime, path }, session);
    if (line?.family !== 'ReentrantLock' && line?.family !== 'ReadWriteLock') return;
    const holds = line.holders.map((holder) => ({ path, holder }));
    locks.set(runtime.settings.chroot + path, holds);
  };
  await Promise.all(paths.map(read));
  return paths
    .flatMap((path) => locks.get(runtime.settings.chroot + path) ?? [])
    .flatMap((from) =>
      from.holder.waitsFor.flatMap(({ path, afterMs }) =>
        (locks.get(path) ?? []).map((to) => ({
          id: `${from.holder.node} ${afterMs} ${to.holder.node}`,
          from,
          to,
          since: new Date(from.holder.grantedAt!.getTime() + afterMs),
        })),
      ),
    );
}
