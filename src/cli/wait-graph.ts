/** The waits that holders publish, as the edges of a graph in which a cycle is a deadlock. */
import type { Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import { isRefusal, MismatchError } from '../core/errors.js';
import { noop } from '../core/undo.js';
import { readStandings, type Standing } from './standing.js';
import { UNREADABLE } from './walk.js';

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
 * Reads the locks at these paths, and those that their holders wait for, and so on. `onHidden` hears of each that
 * is outside the chroot or may not be read. A wait for such a lock gives no edge.
 *
 * A caller that is not admitted waits for every holder: directly, or behind a writer that does.
 */
export async function readWaitEdges(
  runtime: Runtime,
  session: Session,
  paths: readonly string[],
  onHidden: (path: string, why: string) => void = noop,
): Promise<WaitEdge[]> {
  const { chroot } = runtime.settings;
  const reached = new Set(paths.map((path) => chroot + path));
  const locks = new Map<string, { path: string; holder: Standing }[]>();
  const read = async (path: string): Promise<void> => {
    const line = await readStandings({ runtime, path }, session).catch((error: unknown) => {
      if (isRefusal(error, 'NO_AUTH')) onHidden(path, UNREADABLE);
      // Nobody is granted anything in a line that makes no sense.
      else if (!(error instanceof MismatchError)) throw error;
    });
    if (line?.family !== 'ReentrantLock' && line?.family !== 'ReadWriteLock') return;
    const holds = line.holders.map((holder) => ({ path, holder }));
    locks.set(chroot + path, holds);
    const further: string[] = [];
    for (const { path: next } of line.holders.flatMap(({ waitsFor }) => waitsFor)) {
      if (reached.has(next)) continue;
      reached.add(next);
      if (next.startsWith(`${chroot}/`)) further.push(next.slice(chroot.length));
      else onHidden(next, 'it is outside the chroot');
    }
    await Promise.all(further.map(read));
  };
  await Promise.all(paths.map(read));
  return [...reached]
    .flatMap((path) => locks.get(path) ?? [])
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
