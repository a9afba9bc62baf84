/** The checks of one queue. Every item is unique. */
import { groupBy, mayHaveHappened, only, succeeded, wasRefused } from './history.js';
import type { Operation, Placed, Steadiness, Violation } from './history.js';

export interface QueueEvidence {
  readonly receipts: readonly Placed<'received'>[];
  /** `undefined` where the server cannot be seen. */
  readonly removals: readonly Placed<'removed'>[] | undefined;
  readonly isSteady: Steadiness;
}

export function* checkQueue(operations: readonly Operation[], evidence: QueueEvidence): Iterable<Violation> {
  for (const message of checkItems(operations, evidence)) yield { check: 'queue', message };
  for (const message of checkOrder(operations, evidence)) yield { check: 'order', message };
}

/** Each item that was put is taken once. */
function* checkItems(operations: readonly Operation[], evidence: QueueEvidence): Iterable<string> {
  const puts = new Map(only(operations, 'put').map((put) => [put.item, put]));
  const [takes, drains] = [only(operations, 'take'), only(operations, 'drain').filter(succeeded)];
  const takenBy = new Map<string, string>();
  for (const { call, output, end } of [...takes.filter(succeeded), ...drains]) {
    for (const item of [output].flat() as string[]) {
      const put = puts.get(item);
      if (!put || !mayHaveHappened(put) || put.start > end) yield `${call} took ${item}, never put`;
      if (takenBy.has(item)) yield `${call} and ${takenBy.get(item)} both took ${item}`;
      takenBy.set(item, call);
    }
  }
  if (drains.length === 0) return;
  const unsettled = takes.filter(({ outcome }) => outcome === 'unknown');
  for (const [item, put] of puts)
    if (succeeded(put) && !takenBy.has(item) && !unsettled.some((take) => wentWith(item, take, evidence)))
      yield `${item} vanished`;
}

/**
 * Whether a take of unknown outcome accounts for an item that is missing. Its error must carry that very item, unless
 * its work on it was done or its process died with it in hand. A plain take sends no removal once its caller has left.
 */
function wentWith(item: string, take: Operation<'take'>, { receipts, removals }: QueueEvidence): boolean {
  const inHand = receipts.findLast(({ call }) => call === take.call)?.item;
  if (item !== (take.works || take.end === Infinity ? inHand : take.output)) return false;
  if (!removals) return true;
  const removal = removals.findLast((each) => each.item === item);
  return removal?.who === take.who && (take.works === true || removal.sentAtMs <= take.endMs);
}

/**
 * No take passes over an item that was put before its own, and no try comes back empty past one. An item that was
 * returned is at the front again, so it counts unless some take may have had it at the time.
 */
function* checkOrder(
  operations: readonly Operation[],
  { receipts, isSteady }: QueueEvidence,
): Iterable<string> {
  const puts = new Map(only(operations, 'put').map((put) => [put.item, put]));
  const takes = new Map(
    operations.filter(({ op }) => op === 'take' || op === 'drain').map((take) => [take.call, take]),
  );
  const byItem = groupBy(receipts, ({ item }) => item);
  const receivers = new Set(receipts.map(({ call }) => call));
  const isEmptyTry = (take: Operation) => take.op === 'take' && take.isTry && wasRefused(take);
  // These may have claimed an item unseen, and may have left the claim behind.
  const doubtful = [...takes.values()].filter(
    (take) =>
      !isSteady(take) ||
      take.outcome === 'unknown' ||
      !(receivers.has(take.call) || succeeded(take) || isEmptyTry(take)),
  );

  /** An item that was put before `putBefore`, and was there for `take` all the way to `until`. */
  const passedOver = (take: Operation, until: number, putBefore: number): string | undefined => {
    const hadIt = ({ call, place }: Placed<'received'>) => {
      const other = takes.get(call)!;
      return other === take
        ? place < until
        : other.start < until && (succeeded(other) || other.end > take.start);
    };
    for (const [item, put] of puts) {
      if (!succeeded(put) || put.end > putBefore || byItem.get(item)?.some(hadIt)) continue;
      if (!doubtful.some(({ start, end }) => start < until && end > put.start)) return item;
    }
    return undefined;
  };

  for (const { call, item, place } of receipts) {
    const older = passedOver(takes.get(call)!, place, puts.get(item)?.start ?? -1);
    if (older) yield `${call} got ${item} while ${older} was waiting`;
  }
  for (const take of [...takes.values()].filter(isEmptyTry)) {
    const waiting = passedOver(take, take.end, take.start);
    if (waiting) yield `${take.call} got nothing while ${waiting} was waiting`;
  }
}
