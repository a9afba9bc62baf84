/** The waits that holders publish, as the edges of a graph in which a cycle is a deadlock. */
import type { Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import { MismatchError } from '../core/errors.js';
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
    const line = await readStandings({ runtime, path }, session).catch((error: unknown) => {
      // Nobody is granted anything in a line that makes no sense.
      if (!(error instanceof MismatchError)) throw error;
    });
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

/** The shortest cycle through each holder that is in any, unless an earlier one has named that holder. */
export function cyclesIn(edges: readonly WaitEdge[]): WaitEdge[][] {
  const outgoing = new Map<string, WaitEdge[]>(edges.map(({ from }) => [from.holder.node, []]));
  for (const edge of edges) outgoing.get(edge.from.holder.node)!.push(edge);
  const cycles: WaitEdge[][] = [];
  const named = new Set<string>();
  for (const start of outgoing.keys()) {
    if (named.has(start)) continue;
    const reachedBy = new Map<string, WaitEdge>();
    for (const reached = [start]; reached.length > 0 && !reachedBy.has(start);) {
      for (const edge of outgoing.get(reached.shift()!) ?? []) {
        const { node } = edge.to.holder;
        if (!reachedBy.has(node)) reached.push(node);
        reachedBy.set(node, reachedBy.get(node) ?? edge);
      }
    }
    const cycle: WaitEdge[] = [];
    for (
      let edge = reachedBy.get(start);
      edge && edge !== cycle[0];
      edge = reachedBy.get(edge.from.holder.node)
    )
      cycle.push(edge);
    for (const { from } of cycle) named.add(from.holder.node);
    if (cycle.length > 0) cycles.push(cycle.reverse());
  }
  return cycles;
}
