/** Judges a history. It knows nothing of how the library works, and reports only what no correct run can show. */
import { checkBarrier, checkCounter } from './check-counts.js';
import { checkAdmissions, checkSignals, checkTokens, tenanciesOf } from './check-holds.js';
import { checkQueue, checkTopic } from './check-messages.js';
import { checkStalls, type Promptness } from './check-stalls.js';
import { groupBy, operationsOf, succeeded } from './history.js';
import type { Entry, Operation, Violation } from './history.js';

export interface Assumptions {
  /** No process was paused or killed and no timer was late, so a signal must abort before the next grant. */
  punctual: boolean;
  /** Given where the network's delays are known. */
  promptness?: Promptness;
}

export function check(history: readonly Entry[], { punctual, promptness }: Assumptions): Violation[] {
  const operations = operationsOf(history);
  const pathOf = new Map(operations.map(({ call, path }) => [call, path]));
  const tenancies = groupBy(tenanciesOf(history), ({ call }) => pathOf.get(call)!);
  const actions = history.filter(({ kind }) => kind === 'action');
  const violations: Violation[] = history.flatMap((entry) =>
    entry.kind === 'defect' ? [{ check: entry.check, message: `${entry.who}: ${entry.message}` }] : [],
  );
  for (const [path, calls] of groupBy(operations, (operation) => operation.path)) {
    const holds = tenancies.get(path) ?? [];
    const found = [
      ...checkAdmissions(holds, calls, 'validUntil'),
      ...(punctual ? checkAdmissions(holds, calls, 'trustedUntil') : []),
      ...checkTokens(holds),
      ...checkSignals(calls),
      ...checkCounter(calls),
      ...checkBarrier(calls, actions),
      ...checkQueue(calls),
      ...checkTopic(calls),
      ...checkProgress(calls, history),
    ];
    for (const { check, message } of found) violations.push({ check, message: `${path}: ${message}` });
  }
  return promptness ? [...violations, ...checkStalls(history, promptness)] : violations;
}

/** Every call of a live process returns, and one that starts after the last fault succeeds. */
function* checkProgress(operations: readonly Operation[], history: readonly Entry[]): Iterable<Violation> {
  const killed = new Set(history.filter(({ kind }) => kind === 'killed').map(({ who }) => who));
  const stuck = operations.filter(({ who, end }) => end === Infinity && !killed.has(who));
  for (const { call, op } of stuck) yield { check: 'progress', message: `${call} (${op}) never returned` };
  const healed = history.findIndex(({ kind }) => kind === 'healed');
  if (healed >= 0 && !operations.some((operation) => operation.start > healed && succeeded(operation)))
    yield { check: 'progress', message: 'nothing succeeded after the faults ended' };
}

export function formatViolations(violations: readonly Violation[]): string {
  return violations.map(({ check, message }) => `[${check}] ${message}`).join('\n');
}
