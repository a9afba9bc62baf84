/** One call of `work`: one shift after another, until it is stopped. */
import PQueue from 'p-queue';
import { Wait } from '../../client/wait.js';
import { Cancellation, onAbort } from '../../core/cancellation.js';
import { callersContext, detached } from '../../core/context.js';
import { ClosedError } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import { noop } from '../../core/undo.js';
import { tell } from '../report.js';
import type { Job, Work } from './attempt.js';
import { Presence } from './presence.js';
import { Shift, type Crew } from './shift.js';
import type { Store } from './store.js';

export interface Orders<In, Out> extends Omit<Work<In, Out>, 'stop' | 'inContext' | 'report'> {
  readonly concurrency: number;
  readonly signal: AbortSignal | undefined;
  readonly onError: ((error: unknown, job: Job) => unknown) | undefined;
}

const STOPPED = Symbol('the work was stopped');

export async function work<In, Out>(store: Store, orders: Orders<In, Out>): Promise<void> {
  const { site } = store;
  const { drain, ended } = site.runtime;
  const { concurrency, signal, onError } = orders;
  ended.throwIfCancelled();
  const stop = new Cancellation();
  const inContext = callersContext();
  const failures: unknown[] = [];
  const crew: Crew<In, Out> = {
    ...orders,
    store,
    stop,
    inContext,
    slots: new PQueue({ concurrency }),
    report(error, job) {
      // A job that `close()` has cut short has not failed.
      if (onError && !ended.cancelled) inContext(() => tell(site, () => onError(error, job)));
    },
    fail(error) {
      if (!(error instanceof ClosedError) && error !== STOPPED) failures.push(error);
      stop.cancel();
    },
  };
  const wait = new Wait(site, FOREVER);
  const undos = [
    stop.onCancel(() => wait.leave(STOPPED)),
    signal ? onAbort(signal, () => stop.cancel()) : noop,
    drain.begun.onCancel(() => stop.cancel()),
    ended.onCancel((reason) => crew.fail(reason)),
  ];
  const shifts = async (): Promise<never> => {
    wait.throwIfLeft();
    const incarnation = await store.cell.attach(wait);
    for (;;) await wait.inSession((session) => new Shift(crew, new Presence(incarnation, session)).run());
  };
  await detached(shifts).catch((error: unknown) => crew.fail(error));
  await crew.slots.onIdle();
  for (const undo of undos) undo();
  wait.finish();
  if (failures.length > 0) throw failures[0];
}
