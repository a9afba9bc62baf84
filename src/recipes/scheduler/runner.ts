/**
 * One process's part in one schedule.
 *
 * Safety: a run holds the name's lock, picks its tick from the state that it reads under the lock, and records that
 * tick as finished before it lets go. That record only ever moves forward, so writing it twice, or late, is harmless.
 *
 * Nobody holds the lock between ticks, so the death of an idle process delays nothing. The process that ran the last
 * tick goes for the next on time. The others go a little later, and by then mostly find that there is no need.
 */
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { Wait } from '../../client/wait.js';
import { withWatcher } from '../../client/watcher.js';
import { Cancellation } from '../../core/cancellation.js';
import { callersContext, detached } from '../../core/context.js';
import { fieldOf, quote } from '../../core/describe.js';
import { DestroyedError } from '../../core/errors.js';
import type { ExclusiveHold } from '../../core/hold.js';
import { FOREVER } from '../../core/limits.js';
import { noop } from '../../core/undo.js';
import { MUTEX } from '../../format/contender-name.js';
import { lockRule } from '../../format/rules.js';
import { runLockPath, type StoredSchedule } from '../../format/schedule.js';
import { watching } from '../../observables/watching.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { discard, throwIfLost } from '../../synchronizer/hold/grant.js';
import { FencedHold } from '../../synchronizer/hold/hold.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import { Line } from '../../synchronizer/line/line.js';
import { napOf, readClock } from '../ensemble-time.js';
import { lend } from '../lent-hold.js';
import { tell, warnOf } from '../report.js';
import { amend } from './amend.js';
import { begun, finished, nextTick, tickToRun } from './ticks.js';

/** One run of a schedule's function. */
export interface ScheduledRun {
  /** The tick that it is for, by the ensemble's clock. A rerun has the same. */
  readonly scheduledAt: Date;
  /** Aborts when the hold is lost, and when the name is unscheduled. */
  readonly signal: AbortSignal;
  /** For `ifHeld` and for its fencing token. It ends with the run. */
  readonly hold: ExclusiveHold;
}

export interface Task {
  readonly name: string;
  readonly fn: (run: ScheduledRun) => unknown;
  readonly onError: ((error: unknown, run: ScheduledRun) => unknown) | undefined;
}

/** How late a process that did not run the last tick may be, at most and as a share of the gap between ticks. */
const STAND_BY = { longestMs: 250, share: 0.25 };
/** After the server has refused something, as at a quota. */
const RETRY_MS = { first: 1000, longest: 60_000 };
const RUN = 'scheduled run';

export class Runner {
  readonly #site: Site;
  readonly #incarnation: Incarnation<StoredSchedule>;
  readonly #task: Task;
  readonly #line: Line;
  readonly #inContext = callersContext();
  /** No tick starts after this. */
  readonly #stop = new Cancellation();
  /** Cancelled when the schedule is seen to have been destroyed. */
  readonly #unscheduled = new Cancellation();
  readonly #done: Promise<void>;
  #running: { readonly grant: LineGrant; readonly body: Promise<unknown> } | undefined;
  #lastRun: number | undefined;
  #retryMs = RETRY_MS.first;

  /** Takes part from now on. `site` is the scheduler's. */
  constructor(site: Site, incarnation: Incarnation<StoredSchedule>, task: Task) {
    this.#site = site;
    this.#incarnation = incarnation;
    this.#task = task;
    const path = runLockPath(site.path, task.name);
    this.#line = new Line<unknown>(site, { family: MUTEX.family, rule: lockRule }, { fair: true, path });
    this.#done = detached(() => this.#takePart());
  }

  async withdraw(): Promise<void> {
    this.#stop.cancel();
    const running = this.#running;
    const around = Scope.current()?.around(RUN) ?? [];
    if (around.some(({ owner }) => owner === running?.grant)) return;
    await running?.body;
    await this.#site.runtime.whileReachable(this.#done);
  }

  async #takePart(): Promise<void> {
    const { runtime } = this.#site;
    const stop = this.#stop;
    const undos = [runtime.drain.begun, runtime.ended].map((end) => end.onCancel(() => stop.cancel()));
    while (!stop.cancelled) {
      try {
        await this.#follow();
      } catch (error) {
        if (stop.cancelled || error instanceof DestroyedError) break;
        await this.#stall(error);
      }
    }
    for (const undo of undos) undo();
  }

  async #stall(error: unknown): Promise<void> {
    warnOf(this.#site, 'SCHEDULE_STALLED', `${quote(this.#task.name)} will try again after`, error);
    await this.#site.runtime.platform.sleep(this.#retryMs, this.#stop);
    this.#retryMs = Math.min(2 * this.#retryMs, RETRY_MS.longest);
  }

  /** Plans anew at each change of the state, and on each new link. A run that has begun goes on regardless. */
  async #follow(): Promise<void> {
    const { runtime } = this.#site;
    let plan = new Wait(this.#site, FOREVER);
    let schedule: StoredSchedule | undefined;
    const broken = new Cancellation();
    const stopListening = this.#stop.onCancel(() => plan.leave(REPLAN));
    const watch = watching(runtime, async (watcher) => {
      schedule = (await this.#incarnation.read(watcher)).state;
      plan.leave(REPLAN);
    }).subscribe({
      error: (error: unknown) => {
        if (error instanceof DestroyedError) this.#unscheduled.cancel(error);
        broken.cancel(error);
        plan.leave(error);
      },
    });
    try {
      while (!this.#stop.cancelled) {
        broken.throwIfCancelled();
        try {
          if (schedule) await this.#awaitTick(schedule, plan);
          await new Promise((resolve) => plan.onLeave(resolve));
        } catch (error) {
          if (error !== REPLAN) throw error;
        }
        plan.finish();
        plan = new Wait(this.#site, FOREVER);
      }
    } finally {
      plan.finish();
      stopListening();
      watch.unsubscribe();
    }
  }

  /** Returns once the state has moved on from `schedule`. */
  async #awaitTick(schedule: StoredSchedule, wait: Wait): Promise<void> {
    const { platform } = this.#site.runtime;
    const tick = nextTick(schedule);
    const { last = tick } = schedule;
    const standsBy = last !== this.#lastRun;
    const lateMs = Math.min(STAND_BY.longestMs, STAND_BY.share * (tick - last));
    const atMs = tick + (standsBy ? (lateMs * (1 + platform.random())) / 2 : 0);
    for (let hasMoved = false; !hasMoved;) {
      const leftMs = atMs - (await readClock(this.#incarnation, wait));
      if (leftMs > 0) await wait.park((stop) => platform.sleep(napOf(leftMs), stop));
      else if (standsBy) await this.#untilUnlocked(wait);
      wait.throwIfLeft();
      if (leftMs <= 0) hasMoved = await this.#contend(tick, wait);
    }
  }

  /** Outside the line, since one who died in it would hold up the next tick. */
  #untilUnlocked(wait: Wait): Promise<void> {
    const inSession = (session: Session): Promise<void> =>
      withWatcher(session, async (watcher) => {
        while ((await wait.read(this.#line.view(watcher))).contenders.length > 0)
          await wait.park((stop) => watcher.next(stop));
      });
    return wait.inSession(inSession);
  }

  /** Gives whether `expected` is no longer the next tick. */
  async #contend(expected: number, wait: Wait): Promise<boolean> {
    const { drain } = this.#site.runtime;
    const incarnation = this.#incarnation;
    const grant = await this.#line.acquire(MUTEX, wait);
    drain.enter();
    try {
      // The lock's own write has gone ahead of this read, so it sees what the last holder wrote.
      const { state } = await wait.read(wait.inSession((session) => incarnation.read(session)));
      if (nextTick(state) !== expected) return true;
      const nowMs = await readClock(incarnation, wait);
      const tick = tickToRun(state, nowMs);
      if (tick > nowMs) return false;
      if (tick > expected) await amend(this.#incarnation, (schedule) => begun(schedule, tick));
      const hasFinished = !this.#stop.cancelled && (await this.#run(tick, grant));
      return hasFinished || tick > expected;
    } finally {
      await discard(grant);
      drain.leave();
    }
  }

  /** Gives whether the tick has finished. It has not if the hold was lost before the function settled. */
  async #run(tick: number, grant: LineGrant): Promise<boolean> {
    const { runtime } = this.#site;
    this.#unscheduled.throwIfCancelled();
    const hold = lend(grant);
    const run = { scheduledAt: new Date(tick), signal: hold.signal, hold };
    const stopListening = this.#unscheduled.onCancel((reason) => FencedHold.abort(hold, reason));
    let settled = noop;
    const record = (): Promise<void> => amend(this.#incarnation, (schedule) => finished(schedule, tick));
    let recording: Promise<void> | undefined;
    this.#running = { grant, body: new Promise<void>((resolve) => (settled = resolve)) };
    const body = async (): Promise<void> => {
      try {
        await this.#task.fn(run);
      } catch (error) {
        // Node's own functions throw an `AbortError`, with the signal's reason as its cause.
        const heeded = hold.signal.aborted && [error, fieldOf(error, 'cause')].includes(hold.signal.reason);
        if (!heeded) this.#report(error, run);
      }
      await hold.release();
      settled();
      throwIfLost(grant);
      // Inside the body, so that a `close()` gives this write its moment too.
      await (recording = record());
    };
    const holding = { hold, grant, release: () => hold.release() };
    try {
      await this.#inContext(() =>
        runHeld(runtime, body, () => Promise.resolve({ ...holding, scope: new Scope(grant, RUN) })),
      );
    } catch (error) {
      if (!recording && !runtime.ended.cancelled && hold.signal.aborted) this.#report(error, run);
    } finally {
      stopListening();
      settled();
      this.#running = undefined;
    }
    if (!recording) return false;
    // The lock is kept while the server refuses the record, since whoever had it next would run the tick again.
    for (; ; recording = record()) {
      try {
        await recording;
        break;
      } catch (error) {
        if (this.#stop.cancelled || error instanceof DestroyedError) throw error;
        await this.#stall(error);
      }
    }
    this.#lastRun = tick;
    this.#retryMs = RETRY_MS.first;
    return true;
  }

  #report(error: unknown, run: ScheduledRun): void {
    const { name, onError } = this.#task;
    if (onError) this.#inContext(() => tell(this.#site, () => onError(error, run)));
    else warnOf(this.#site, 'TICK_FAILED', `a run of ${quote(name)} failed`, error);
  }
}

const REPLAN = Symbol('the schedule may have changed');
