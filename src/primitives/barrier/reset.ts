/** `CyclicBarrier.reset`, which must not cut into a running action unless that action calls it. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Reader } from '../../core/reader.js';
import { calling, trying, type Wait } from '../../client/wait.js';
import { firstMatch } from '../../observables/first-match.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { turnAway, type Generations } from '../../format/barrier.js';
import { readStanding } from './nodes.js';

/** The barrier whose action is making the current call. The path is cleared for what outlives the action. */
const actionOf = new AsyncLocalStorage<{ path: string | undefined }>();

export async function runAction(path: string, action: () => unknown): Promise<void> {
  const mark: { path: string | undefined } = { path };
  try {
    await actionOf.run(mark, action);
  } finally {
    mark.path = undefined;
  }
}

export async function reset(cell: Cell<Generations>): Promise<void> {
  const { site } = cell;
  while (!(await calling(site, (wait) => tryReset(cell, wait)))) {
    // An action may take any time. Starting over now and then lets a long outage end the call.
    await trying(site, { timeoutMs: site.runtime.session.timeoutMs }, (wait) =>
      wait.park((stop) =>
        firstMatch(cell.stream('acting', readIsActing, false), (isActing) => !isActing, stop),
      ),
    );
  }
}

/** Gives false if an action is running. */
async function tryReset(cell: Cell<Generations>, wait: Wait): Promise<boolean> {
  const isFromAction = actionOf.getStore()?.path === cell.site.path;
  const incarnation = await cell.attach(wait);
  const {
    state: seen,
    arrivals,
    isBroken,
  } = await wait.query((session) => readStanding(incarnation, session));
  const mayInterrupt = seen.phase === 'tripping' && (isFromAction || isBroken);
  return cell.update((state) => {
    if (state.phase === 'tripping' && !(mayInterrupt && state.first === seen.first)) return { result: false };
    return { result: true, state: turnAway(state, arrivals, 'open') };
  }, wait);
}

async function readIsActing(incarnation: Incarnation<Generations>, reader: Reader): Promise<boolean> {
  const { state, isBroken } = await readStanding(incarnation, reader);
  return state.phase === 'tripping' && !isBroken;
}
