/** Judges a history. It knows nothing of how the library works, and reports only what no correct run can show. */
import { checkBarrier, checkCounter } from './check-counts.js';
import { checkDeletions, untilDeleted } from './check-deletions.js';
import { checkDestroy } from './check-destroy.js';
import { checkJob, checkTicks } from './check-executors.js';
import { checkAdmissions, checkSignals, checkTokens } from './check-holds.js';
import { checkQueue } from './check-queue.js';
import { checkStalls, type Promptness } from './check-stalls.js';
import { checkTopic } from './check-topic.js';
import { checkFairness, checkTries } from './check-turns.js';
import { entriesOf, groupBy, operationsOf, steadinessOf, succeeded } from './history.js';
import type { Entry, Operation, Violation } from './history.js';
import { checkSizes } from './sizes.js';
import { tenanciesOf } from './tenancies.js';

export interface Assumptions {
  /** The history has every pause and death, and no other timer was late. So a running holder's signal must abort before the next grant. */
  punctual: boolean;
  sessionTimeoutMs: number;
  /** The history has a `removed` entry for each item that the server has removed. */
  seesRemovals?: boolean;
  /** Given where the network's delays are known. */
  promptness?: Promptness;
}

export function check(history: readonly Entry[], assumptions: Assumptions): Violation[] {
  const { punctual, promptness, sessionTimeoutMs, seesRemovals } = assumptions;
  const operations = operationsOf(history);
  const pathOf = new Map(operations.map(({ call, path }) => [call, path]));
  const tenancies = groupBy(tenanciesOf(history), ({ call }) => pathOf.get(call)!);
  const actions = history.filter(({ kind }) => kind === 'action');
  const [queued, deletions] = [entriesOf(history, 'queued'), entriesOf(history, 'deleted')];
  const receipts = groupBy(entriesOf(history, 'received'), ({ call }) => pathOf.get(call)!);
  const removals = seesRemovals ? entriesOf(history, 'removed') : undefined;
  const killed = new Set(history.filter(({ kind }) => kind === 'killed').map(({ who }) => who));
  const healed = history.findIndex(({ kind }) => kind === 'healed');
  const isSteady = steadinessOf(history);
  const violations: Violation[] = history.flatMap((entry) =>
    entry.kind === 'defect' ? [{ check: entry.check, message: `${entry.who}: ${entry.message}` }] : [],
  );
  for (const [path, calls] of groupBy(operations, (operation) => operation.path)) {
    const granted = tenancies.get(path) ?? [];
    const holds = untilDeleted(granted, deletions);
    const found = [
      ...checkAdmissions(holds, calls, 'validUntil'),
      ...(punctual ? checkAdmissions(holds, calls, 'trustedUntil') : []),
      ...checkTokens(holds),
      ...checkDeletions(granted, deletions, history, sessionTimeoutMs),
      ...checkFairness(calls, { granted, holds, queued, deletions, isSteady }),
      ...checkTries(calls, isSteady),
      ...checkSizes(calls),
      ...checkDestroy(calls),
      ...checkSignals(calls),
      ...checkCounter(calls),
      ...checkBarrier(calls, actions),
      ...checkQueue(calls, { receipts: receipts.get(path) ?? [], removals, isSteady }),
      ...checkTopic(calls),
      ...checkJob(calls, holds),
      ...checkTicks(calls, holds),
      ...checkProgress(calls, killed, healed),
    ];
    for (const { check, message } of found) violations.push({ check, message: `${path}: ${message}` });
  }
  return promptness ? [...violations, ...checkStalls(history, promptness)] : violations;
}

/** Every call of a live process returns, and one that starts after the last fault succeeds. */
function* checkProgress(
  operations: readonly Operation[],
  killed: ReadonlySet<string>,
  healed: number,
): Iterable<Violation> {
  const stuck = operations.filter(({ who, end }) => end === Infinity && !killed.has(who));
  for (const { call, op } of stuck) yield { check: 'progress', message: `${call} (${op}) never returned` };
  if (healed >= 0 && !operations.some((operation) => operation.start > healed && succeeded(operation)))
    yield { check: 'progress', message: 'nothing succeeded after the faults ended' };
}

export function formatViolations(violations: readonly Violation[]): string {
  return violations.map(({ check, message }) => `[${check}] ${message}`).join('\n');
}
