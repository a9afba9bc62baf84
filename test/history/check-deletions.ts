/** What is left of a hold's promises when someone outside deletes its node. */
import type { Entry, Placed, Violation } from './history.js';
import type { Tenancy } from './tenancies.js';

type Deletions = readonly Placed<'deleted'>[];

const deletionOf = ({ node }: Tenancy, deletions: Deletions) => deletions.find((each) => each.node === node);

/** A hold excludes nobody once its node has been deleted under it. All others are as they were. */
export function untilDeleted(tenancies: readonly Tenancy[], deletions: Deletions): Tenancy[] {
  return tenancies.flatMap((tenancy) => {
    const deletion = deletionOf(tenancy, deletions);
    if (!deletion?.held) return [tenancy];
    if (deletion.place < tenancy.start) return [];
    const validUntil = Math.min(tenancy.validUntil, deletion.place);
    return [{ ...tenancy, validUntil, trustedUntil: Math.min(tenancy.trustedUntil, deletion.place) }];
  });
}

/** A holder is told within a session timeout of running, and a waiter is never granted on a node that has gone. */
export function* checkDeletions(
  tenancies: readonly Tenancy[],
  deletions: Deletions,
  history: readonly Entry[],
  sessionTimeoutMs: number,
): Iterable<Violation> {
  const wrong = (message: string) => ({ check: 'deletions', message });
  const timeAt = (place: number) => history[Math.min(place, history.length - 1)]!.atMs;
  for (const tenancy of tenancies) {
    const deletion = deletionOf(tenancy, deletions);
    if (!deletion) continue;
    if (!deletion.held) yield wrong(`${tenancy.hold} was granted on a node that was deleted as it waited`);
    const [fromMs, toMs] = [timeAt(Math.max(deletion.place, tenancy.start)), timeAt(tenancy.trustedUntil)];
    const untoldMs = tenancy.pauses.reduce(
      (ms, { atMs, untilMs }) => ms - Math.max(0, Math.min(toMs, untilMs) - Math.max(fromMs, atMs)),
      toMs - fromMs,
    );
    if (untoldMs > sessionTimeoutMs)
      yield wrong(`${tenancy.hold} went on for ${untoldMs} ms without its node`);
  }
}
