/** The checks of one lock, election or leased semaphore. */
import { groupBy, only, succeeded } from './history.js';
import type { Operation, Violation } from './history.js';
import { Sizes } from './sizes.js';
import { isPausedAt, permitsAt, type Tenancy } from './tenancies.js';

export function* checkTokens(tenancies: readonly Tenancy[]): Iterable<Violation> {
  const fenced = tenancies.filter(({ token }) => token !== undefined);
  for (const [i, { hold, token }] of fenced.entries()) {
    const before = fenced[i - 1];
    if (before && BigInt(token!) <= BigInt(before.token!))
      yield { check: 'tokens', message: `${hold} got ${token} after ${before.hold} got ${before.token}` };
  }
}

/** Each grant, with the holds that it found in force. No signal can abort in a process that is paused. */
function* grants(tenancies: readonly Tenancy[], until: 'validUntil' | 'trustedUntil') {
  let others: Tenancy[] = [];
  for (const granted of tenancies) {
    others = others.filter((other) => other[until] > granted.start);
    const isExcused = (other: Tenancy) => until === 'trustedUntil' && isPausedAt(other, granted.atMs);
    yield { granted, others: others.filter((other) => !isExcused(other)) };
    others.push(granted);
  }
}

export function* checkAdmissions(
  tenancies: readonly Tenancy[],
  operations: readonly Operation[],
  until: 'validUntil' | 'trustedUntil',
): Iterable<Violation> {
  const busySince = busyPeriods(operations.filter(({ op }) => op === 'acquire' || op === 'drainPermits'));
  const sizes = new Sizes(operations);
  const name = (check: string) => (until === 'validUntil' ? check : 'signal');
  for (const { granted, others } of grants(tenancies, until)) {
    if (granted.mode === 'permits') {
      const holders = [...others, granted];
      const held = holders.reduce((sum, holder) => sum + permitsAt(holder, granted.start), 0);
      const since = Math.min(...holders.map(({ call }) => busySince.get(call)!));
      const size = sizes.largest(since, granted.start);
      if (held > size) {
        const names = holders.map(({ hold }) => hold).join(', ');
        yield { check: name('permits'), message: `${names} hold ${held} of ${size} permits` };
      }
      continue;
    }
    // One call holds both sides of a read-write lock while it downgrades.
    const rival = others.find(
      ({ call, mode }) => call !== granted.call && (mode === 'exclusive' || granted.mode === 'exclusive'),
    );
    if (rival)
      yield { check: name('exclusion'), message: `${granted.hold} was granted during ${rival.hold}` };
  }
}

/**
 * Since when each call's client has been waiting or holding without a break. A lowered size evicts nobody,
 * and a client may hand permits on, so any size since then may be the one that admitted the call.
 */
function busyPeriods(acquires: readonly Operation[]): Map<string, number> {
  const since = new Map<string, number>();
  for (const calls of groupBy(acquires, ({ who }) => who).values()) {
    let [from, to] = [-1, -1];
    for (const { call, start, end } of calls) {
      if (start > to) from = start;
      to = Math.max(to, end);
      since.set(call, from);
    }
  }
  return since;
}

/** A waiter whose link was steady must not time out if a whole `signalAll` fell within its wait. */
export function* checkSignals(operations: readonly Operation[]): Iterable<Violation> {
  const signals = only(operations, 'signalAll').filter(succeeded);
  for (const { call, output, start, startMs, timeoutMs } of only(operations, 'awaitSignal')) {
    if (output !== 'timedOut') continue;
    const missed = signals.find((signal) => signal.start > start && signal.endMs < startMs + timeoutMs);
    if (missed) yield { check: 'conditions', message: `${call} missed the signal of ${missed.call}` };
  }
}
